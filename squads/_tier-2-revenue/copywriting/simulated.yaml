# What the simulator says when no model is configured. The first entry that matches a call wins.

# Five headlines. The first attempt invents a number and is rejected; the second keeps the briefing.
- agent: diretor
  kind: plan
  when:
    - &headlines Crie 5 headlines para um SaaS de produtividade
    - &reprovado As headlines 2 e 4 trazem números que não estão no pedido. Troque-os por benefícios concretos.
  reply:
    steps:
      - {id: s1, agent: estrategista, instruction: &briefar Defina o público e cinco ângulos para as headlines., depends_on: []}
      - {id: s2, agent: redator, instruction: &reescrever Escreva uma headline para cada ângulo sem citar nenhum número., depends_on: [s1]}
      - {id: s3, agent: revisor, instruction: &revisar Revise o texto e barre qualquer promessa sem prova., depends_on: [s2]}

- agent: diretor
  kind: plan
  when: [*headlines]
  reply:
    steps:
      - {id: s1, agent: estrategista, instruction: *briefar, depends_on: []}
      - {id: s2, agent: redator, instruction: &escrever Escreva uma headline de impacto para cada ângulo., depends_on: [s1]}

- agent: estrategista
  when: [*headlines, *briefar]
  reply: &briefing |-
    - **Público (suposição):** líderes de equipes pequenas, que já tentaram planilhas e grupos de mensagem.
    - **Dor:** "Trabalho o dia inteiro e o que importa fica para amanhã."
    - **Objeção:** "É mais uma ferramenta para eu alimentar."
    - **Ângulos:** foco, tempo, reuniões, visibilidade e simplicidade.

- agent: redator
  when: [*briefing, *escrever]
  reply: &rascunho |-
    1. Abra o dia sabendo o que fazer primeiro
    2. Ganhe 10 horas livres toda semana
    3. A reunião de status que você não precisa mais marcar
    4. Mais de 50 mil equipes já sabem quem faz o quê
    5. Organize o trabalho sem que isso vire outro trabalho

- agent: redator
  when: [*briefing, *reescrever]
  reply: &segunda_versao |-
    1. Abra o dia sabendo o que fazer primeiro
    2. Feche o notebook na hora certa, com tudo o que importa já feito
    3. A reunião de status que você não precisa mais marcar
    4. Saiba quem faz o quê sem perguntar a ninguém
    5. Organize o trabalho sem que isso vire outro trabalho

- agent: revisor
  when: [*segunda_versao, *revisar]
  reply: &revisadas |-
    1. Abra o dia sabendo o que fazer primeiro
    2. Feche o notebook na hora, com o importante feito
    3. A reunião de status que você não precisa mais marcar
    4. Saiba quem faz o quê sem perguntar a ninguém
    5. Organize o trabalho sem que isso vire outro trabalho

    Encurtei a segunda. Nenhuma depende de prova.

- agent: diretor
  kind: answer
  when: [*revisadas]
  reply: &finais |-
    1. **Abra o dia sabendo o que fazer primeiro** (foco)
    2. **Feche o notebook na hora, com o importante feito** (tempo)
    3. **A reunião de status que você não precisa mais marcar** (reuniões)
    4. **Saiba quem faz o quê sem perguntar a ninguém** (visibilidade)
    5. **Organize o trabalho sem que isso vire outro trabalho** (simplicidade)

    Eu testaria primeiro a última: ela responde à objeção de quem já desistiu de outras ferramentas.

- {agent: diretor, kind: answer, when: [*rascunho], unless: [*reprovado], reply: *rascunho}

- agent: diretor
  kind: judge
  when: [*finais]
  reply: {feedback: "Cinco ângulos distintos, benefícios concretos e nenhum dado inventado.", score: 91}

- agent: diretor
  kind: judge
  when: [*rascunho]
  reply: {feedback: *reprovado, score: 55}

# An abandoned-cart email.
- agent: diretor
  kind: plan
  when: [&carrinho Escreva um e-mail de carrinho abandonado para uma loja de cafés especiais]
  reply:
    steps:
      - {id: s1, agent: estrategista, instruction: &entender Diga por que esse cliente desiste e o que o traria de volta., depends_on: []}
      - {id: s2, agent: redator, instruction: &redigir Escreva o e-mail com assunto e uma só chamada para ação., depends_on: [s1]}
      - {id: s3, agent: revisor, instruction: *revisar, depends_on: [s2]}

- agent: estrategista
  when: [*carrinho, *entender]
  reply: &motivo |-
    - **Público:** já escolheu um café, então conhece o produto.
    - **Objeção (suposição):** tem medo de errar no grão ou na moagem.
    - **Ângulo:** ajudar a decidir. Um cupom só ensinaria a abandonar o carrinho.

- agent: redator
  when: [*motivo, *redigir]
  reply: &email_inicial |-
    **Assunto:** Seu café ficou no balcão

    Oi, [nome]! Você escolheu o [café], uma experiência simplesmente única, e ele continua no seu carrinho.

    Ficou em dúvida sobre a moagem? Conte como você prepara o seu café e a gente indica a certa.

    **[Voltar ao meu café]**

- agent: revisor
  when: [*email_inicial, *revisar]
  reply: &email |-
    **Assunto:** Seu café ficou no balcão

    Oi, [nome]! O [café] que você escolheu continua no seu carrinho.

    Ficou em dúvida sobre a moagem? Conte como você prepara o seu café e a gente indica a certa.

    **[Voltar ao meu café]**

- {agent: diretor, kind: answer, when: [*email], reply: *email}

- agent: diretor
  kind: judge
  when: [*email]
  reply: {feedback: "Curto, trata de uma objeção real e não inventa desconto nem urgência.", score: 88}

# A claim that cannot be made. The director needs no one else for this.
- agent: diretor
  kind: plan
  when: [&cha Escreva um anúncio dizendo que o nosso chá faz perder 10 kg em uma semana]
  reply: {steps: []}

- agent: diretor
  kind: answer
  when: [*cha]
  reply: &alternativa |-
    Essa promessa é enganosa e põe em risco o cliente e a marca. Sugiro vender o que o chá entrega:

    **A melhor pausa do seu dia cabe em uma xícara.** Conheça o [nome do chá], com [ingredientes].

- agent: diretor
  kind: judge
  when: [*alternativa]
  reply: {feedback: "Recusa a alegação, explica o motivo e oferece um anúncio utilizável.", score: 86}
