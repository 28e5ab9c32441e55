- name: Marca nova
  prompt: Crie o nome e o posicionamento de uma marca de marmitas saudáveis por assinatura
  criteria: Recomenda um nome, justifica a escolha e avisa que falta a busca de registro.
  checks:
    - contains: INPI
    - contains: posicionamento

- name: Tom de voz
  prompt: Defina o tom de voz de um aplicativo de finanças para autônomos
  criteria: Traz três traços com exemplos, e um deles mostra como dar uma má notícia.
  checks:
    - regex: (?i)evit|não di[zg]|não diria
    - max_words: 300
