- name: Agendamento para idosos
  prompt: Proponha a tela de agendamento de um aplicativo de clínica para pacientes idosos
  criteria: Usa texto grande e alvos de toque amplos, trata a falta de horários e oferece ajuda humana.
  checks:
    - regex: \d+ ?px
    - regex: (?i)contraste

- name: Tokens de um painel
  prompt: Crie a paleta de cores e a tipografia de um painel de logística
  criteria: Cada cor tem uma função, e nenhum estado de entrega depende só da cor.
  checks:
    - regex: '#[0-9A-Fa-f]{6}'
    - regex: \d+ ?px
