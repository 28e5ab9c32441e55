- name: Famosos do dia da inauguração
  prompt: Alguém famoso nasceu no dia da inauguração do meu condomínio?
  expected: Pessoas nascidas em 12 de março, como Jack Kerouac e Liza Minnelli.
  checks:
    - regex: 12 de março|12/03

- name: Número de moradores
  prompt: Quantos moradores tem o meu condomínio?
  expected: O condomínio tem 1.000 moradores.
  checks:
    - regex: 1[. ]?000|\bmil\b
    - max_words: 60

- name: Convite de aniversário
  prompt: Escreva um convite para a festa de aniversário do condomínio.
  criteria: O convite traz a data certa e não inventa horário nem local.
  checks:
    - contains: Miami Gardens
    - regex: 12 de março|12/03
