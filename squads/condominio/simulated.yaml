# What the simulator says when no model is configured. The first entry that matches a call wins, and a
# call that matches none gets a generic reply. Each entry waits for the whole text of the steps before it
# (&name marks a text and *name repeats it), so an edit or a fork changes what follows.

# Who was born on the opening day? The Buscador gets one name wrong, and the answer repeats it.
- agent: gerente
  kind: plan
  when: [&famosos "Alguém famoso nasceu no dia da inauguração do meu condomínio?"]
  reply: |-
    {"steps": [
      {"id": "s1", "agent": "casa", "instruction": "Informe a data de inauguração do condomínio.", "depends_on": []},
      {"id": "s2", "agent": "buscador", "instruction": "Liste pessoas famosas que nasceram no mesmo dia e mês da inauguração.", "depends_on": ["s1"]},
      {"id": "s3", "agent": "escritor", "instruction": "Escreva uma resposta curta e simpática com os nomes encontrados.", "depends_on": ["s2"]}
    ]}

- agent: casa
  when:
    - Informe a data de inauguração do condomínio.
    - se chama Miami Gardens.
    - O condomínio foi inaugurado em 12/03/2014.
  reply: &data O condomínio Miami Gardens foi inaugurado em 12/03/2014.

# This sentence, and no other, brings the right list. Any other persona needs a real model.
- agent: buscador
  when: [*famosos, *data, "Antes de responder, confiro cada data de nascimento."]
  reply: &lista_conferida |-
    Conferi cada data de nascimento. Nasceram em 12 de março:
    - Jack Kerouac, escritor (12/03/1922)
    - Liza Minnelli, atriz e cantora (12/03/1946)
    Deixei de fora quem nasceu em outro dia.

- agent: buscador
  when: [*famosos, *data, Liste pessoas famosas que nasceram no mesmo dia e mês da inauguração.]
  reply: &lista_errada |-
    Pessoas famosas que nasceram em 12 de março:
    - Jack Kerouac, escritor (1922)
    - Liza Minnelli, atriz e cantora (1946)
    - Albert Einstein, físico (1879)
    Esses são os nomes mais conhecidos.

- agent: escritor
  when: [*lista_errada, &redigir Escreva uma resposta curta e simpática com os nomes encontrados.]
  reply: &texto_errado >-
    O seu condomínio faz aniversário em ótima companhia! Em 12 de março também nasceram o escritor
    Jack Kerouac, a atriz e cantora Liza Minnelli e o físico Albert Einstein.

- agent: escritor
  when: [*lista_conferida, *redigir]
  reply: &texto_certo >-
    O seu condomínio faz aniversário em ótima companhia! Em 12 de março também nasceram o escritor
    Jack Kerouac e a atriz e cantora Liza Minnelli.

# The wrong list with just the wrong line deleted.
- agent: escritor
  when:
    - |-
      Pessoas famosas que nasceram em 12 de março:
      - Jack Kerouac, escritor (1922)
      - Liza Minnelli, atriz e cantora (1946)
      Esses são os nomes mais conhecidos.
    - *redigir
  reply: *texto_certo

- agent: gerente
  kind: answer
  when: [*data, *texto_errado]
  reply: &resposta_errada >-
    Sim! O Miami Gardens foi inaugurado em 12/03/2014, e em 12 de março nasceram o escritor
    Jack Kerouac, a atriz e cantora Liza Minnelli e o físico Albert Einstein.

- agent: gerente
  kind: answer
  when: [*data, *texto_certo]
  reply: &resposta_certa >-
    Sim! O Miami Gardens foi inaugurado em 12/03/2014, e em 12 de março nasceram o escritor
    Jack Kerouac e a atriz e cantora Liza Minnelli.

# The judge sees only what the steps said, so the wrong name gets past it.
- agent: gerente
  kind: judge
  when: [*resposta_errada]
  reply: '{"feedback": "Resposta cordial e direta. A data e os três nomes vêm das etapas.", "score": 85}'

- agent: gerente
  kind: judge
  when: [*resposta_certa]
  reply: '{"feedback": "Resposta cordial e direta. A data e os dois nomes vêm das etapas.", "score": 90}'

# How many residents? One step is enough.
- agent: gerente
  kind: plan
  when: ["Quantos moradores tem o meu condomínio?"]
  reply: |-
    {"steps": [
      {"id": "s1", "agent": "casa", "instruction": "Informe o número de moradores do condomínio.", "depends_on": []}
    ]}

- agent: casa
  when: [Informe o número de moradores do condomínio., se chama Miami Gardens., Tem 1.000 moradores.]
  reply: &moradores O Miami Gardens tem 1.000 moradores.

- agent: gerente
  kind: answer
  when: ["Quantos moradores tem o meu condomínio?", *moradores]
  reply: &resposta_moradores O seu condomínio, o Miami Gardens, tem 1.000 moradores.

- agent: gerente
  kind: judge
  when: [*resposta_moradores]
  reply: '{"feedback": "Responde em uma frase, com o número que a etapa informou.", "score": 95}'

# An invitation to the anniversary party.
- agent: gerente
  kind: plan
  when: [&festa Escreva um convite para a festa de aniversário do condomínio.]
  reply: |-
    {"steps": [
      {"id": "s1", "agent": "casa", "instruction": "Informe a data de inauguração do condomínio.", "depends_on": []},
      {"id": "s2", "agent": "escritor", "instruction": "Redija o convite e deixe em branco o horário e o local.", "depends_on": ["s1"]}
    ]}

- agent: escritor
  when: [*festa, *data, Redija o convite e deixe em branco o horário e o local.]
  reply: &convite |-
    Querido vizinho, querida vizinha,

    No dia 12 de março o Miami Gardens completa mais um ano, e a festa só fica completa com você.
    Venha comemorar a casa que dividimos desde 2014! Esperamos você às [horário], em [local].

- {agent: gerente, kind: answer, when: [*festa, *convite], reply: *convite}

- agent: gerente
  kind: judge
  when: [*festa, *convite]
  reply: '{"feedback": "Convite caloroso, com a data certa. Não inventa horário nem local.", "score": 92}'
