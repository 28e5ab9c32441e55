# What the simulator says when no model is configured. The first entry that matches a call wins.

# A booking screen. Structure and look run together, and the review waits for both.
- agent: lider
  kind: plan
  when: [&clinica Proponha a tela de agendamento de um aplicativo de clínica para pacientes idosos]
  reply:
    steps:
      - {id: s1, agent: ux, instruction: &estruturar Descreva a estrutura da tela e os seus estados., depends_on: []}
      - {id: s2, agent: visual, instruction: &estilizar Defina as cores e a tipografia., depends_on: []}
      - {id: s3, agent: acessibilidade, instruction: &revisar Revise a proposta e corrija cada falha., depends_on: [s1, s2]}

- agent: ux
  when: [*clinica, *estruturar]
  reply: &estrutura |-
    1. Título: "Quando você quer vir?", com o nome do médico abaixo.
    2. Os três próximos horários, por extenso, em vez de um calendário.
    3. Botão principal: "Confirmar consulta".
    4. Sempre à vista: "Prefiro ligar para a clínica".

    Sem horários: "Avise-me quando abrir uma vaga". Em caso de erro, a escolha é mantida.

- agent: visual
  when: [*clinica, *estilizar]
  reply: &estilo |-
    - Fundo #FFFFFF, texto #1F2937, apoio #9CA3AF e ação #1D4ED8.
    - Atkinson Hyperlegible: título de 28 px e corpo de 20 px.
    - Botões de 56 px de altura, com 16 px entre eles. O horário escolhido fica azul.

- agent: acessibilidade
  when: [*estrutura, *estilo, *revisar]
  reply: &revisao |-
    - **Falha:** o texto de apoio tem contraste de 2,5:1. Troque por #4B5563 (7,6:1).
    - **Falha:** o horário escolhido muda só de cor. Acrescente um ícone e a palavra "Escolhido".
    - **Passa:** texto (14,7:1), botão (6,7:1) e alvos de toque.

- agent: lider
  kind: answer
  when: [*estrutura, *revisao]
  reply: &tela |-
    ### Tela "Quando você quer vir?"
    1. Título de 28 px, com o nome do médico abaixo.
    2. Os três próximos horários, por extenso. O selecionado ganha um ícone e a palavra "Escolhido".
    3. Botão principal: **Confirmar consulta**.
    4. Sempre à vista: "Prefiro ligar para a clínica".

    **Estados:** sem horários, "Avise-me quando abrir uma vaga"; em caso de erro, a escolha é mantida.

    **Visual:** Atkinson Hyperlegible de 20 px e botões de 56 px. Sobre branco, texto `#1F2937`,
    apoio `#4B5563` e ação `#1D4ED8`, todos com contraste acima de 6:1.

    **Teste com pacientes:** eles marcam a consulta sem ajuda?

- agent: lider
  kind: judge
  when: [*tela]
  reply: {feedback: "Uma ação principal, medidas definidas e as duas correções aplicadas.", score: 89}

# A palette and a type scale.
- agent: lider
  kind: plan
  when: [&painel Crie a paleta de cores e a tipografia de um painel de logística]
  reply:
    steps:
      - {id: s1, agent: visual, instruction: *estilizar, depends_on: []}
      - {id: s2, agent: acessibilidade, instruction: *revisar, depends_on: [s1]}

- agent: visual
  when: [*painel, *estilizar]
  reply: &tokens |-
    - Fundo #FFFFFF, texto #0F172A e ação #1D4ED8.
    - Estados: no prazo #15803D, em risco #F59E0B e atrasado #B91C1C.
    - Inter, com algarismos tabulares: 32 px em indicadores, 20 px em títulos e 14 px em tabelas.

- agent: acessibilidade
  when: [*tokens, *revisar]
  reply: &ajustes |-
    - **Falha:** o amarelo de "em risco" tem contraste de 2,1:1. Troque por #B45309 (5,0:1).
    - **Falha:** os estados diferem só pela cor. Use sempre ícone e rótulo.

- agent: lider
  kind: answer
  when: [*tokens, *ajustes]
  reply: &paleta |-
    | Função | Cor | Contraste sobre branco |
    |---|---|---|
    | Texto | `#0F172A` | 17,9:1 |
    | Ação | `#1D4ED8` | 6,7:1 |
    | ✓ No prazo | `#15803D` | 5,0:1 |
    | ▲ Em risco | `#B45309` | 5,0:1 |
    | ✕ Atrasado | `#B91C1C` | 6,5:1 |

    **Tipografia:** Inter, com algarismos tabulares: 32 px em indicadores, 20 px em títulos e 14 px em tabelas.

    Todo estado leva ícone e rótulo, para não depender da cor.

- agent: lider
  kind: judge
  when: [*paleta]
  reply: {feedback: "Tokens prontos para usar, com o contraste corrigido e estados que não dependem de cor.", score: 87}
