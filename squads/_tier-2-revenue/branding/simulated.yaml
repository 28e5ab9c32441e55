# What the simulator says when no model is configured. The first entry that matches a call wins.

# A new brand. Name and voice both build on the positioning, so they run together.
- agent: diretora
  kind: plan
  when: [&marmitas Crie o nome e o posicionamento de uma marca de marmitas saudáveis por assinatura]
  reply:
    steps:
      - {id: s1, agent: posicionamento, instruction: &posicionar Escolha o público e a diferença da marca., depends_on: []}
      - {id: s2, agent: nomes, instruction: &nomear Proponha três nomes e recomende um., depends_on: [s1]}
      - {id: s3, agent: voz, instruction: &resumir Resuma o tom de voz e crie uma assinatura., depends_on: [s1]}

- agent: posicionamento
  when: [*marmitas, *posicionar]
  reply: &comida_de_casa |-
    - **Para quem (suposição):** quem trabalha fora, quer comer melhor e não se identifica com dieta.
    - **O que usa hoje:** aplicativo de entrega, decidido com fome.
    - **Diferença:** comida de casa, equilibrada, com a semana resolvida de uma vez.
    - **Não quer ser:** marca de academia.

- agent: nomes
  when: [*comida_de_casa, *nomear]
  reply: &tres_nomes |-
    1. **Panela em Dia** (evocativo): une comida de casa e rotina em ordem. É um pouco longo.
    2. **Almoço da Semana** (descritivo): explica-se sozinho, mas é difícil de proteger e exclui o jantar.
    3. **Marmi** (inventado): é curto, mas nada diz sobre a diferença.

    Recomendo Panela em Dia. Falta a busca no INPI, de domínio e de perfis.

- agent: voz
  when: [*comida_de_casa, *resumir]
  reply: &voz_caseira |-
    Caseira sem ser infantil, prática sem ser fria, saudável sem dar sermão.
    Diz "Hoje tem feijão fresquinho" e evita "Coma sem culpa".
    Assinatura: **Comida de casa, semana resolvida.**

- agent: diretora
  kind: answer
  when: [*tres_nomes, *voz_caseira]
  reply: &marca |-
    ### Panela em Dia
    *Comida de casa, semana resolvida.*

    **Posicionamento:** para quem trabalha fora e quer comer melhor sem fazer dieta, a assinatura que troca
    o pedido de última hora por comida de casa a semana inteira.

    **Por que esse nome:** junta o afeto da panela e o alívio de estar em dia, longe do vocabulário de academia.

    **Voz:** caseira, prática e sem sermão.

    **Falta validar:** o público é uma suposição, e o nome precisa de busca no INPI, de domínio e de perfis.

- agent: diretora
  kind: judge
  when: [*marca]
  reply: {feedback: "Escolhe um público, liga o nome à estratégia e diz o que falta validar.", score: 90}

# A tone of voice.
- agent: diretora
  kind: plan
  when: [&financas Defina o tom de voz de um aplicativo de finanças para autônomos]
  reply:
    steps:
      - {id: s1, agent: posicionamento, instruction: *posicionar, depends_on: []}
      - {id: s2, agent: voz, instruction: &definir Defina três traços de voz com exemplos do que dizer e do que evitar., depends_on: [s1]}

- agent: posicionamento
  when: [*financas, *posicionar]
  reply: &renda_variavel |-
    - **Para quem (suposição):** quem tem renda variável e mistura a conta pessoal com a do trabalho.
    - **O que usa hoje:** o extrato e a memória.
    - **Diferença:** mostra quanto dá para gastar mesmo sem salário fixo.
    - **Não quer ser:** gerente de banco nem guru de riqueza.

- agent: voz
  when: [*renda_variavel, *definir]
  reply: &tracos |-
    A marca fala como uma colega de profissão que entende de contas.

    | Traço | Diga | Evite |
    |---|---|---|
    | Clara, sem ser simplória | "Tirando os impostos, sobram R$ 2.400." | "Seu resultado líquido foi apurado." |
    | Parceira, sem dar bronca | "O mês veio mais fraco. Vamos ver o que pode esperar?" | "Você estourou o orçamento de novo!" |
    | Franca, sem alarmar | "Seu Pix não foi enviado. O dinheiro continua na conta." | "Ops! Algo deu errado." |

    Quanto pior a notícia, menos graça e mais informação.

- {agent: diretora, kind: answer, when: [*tracos], reply: *tracos}

- agent: diretora
  kind: judge
  when: [*tracos]
  reply: {feedback: "Traços com limites claros e exemplos reais. Poderia dizer que o público é suposto.", score: 84}
