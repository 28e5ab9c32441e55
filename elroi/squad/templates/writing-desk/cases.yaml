- prompt: Write a 100-word email that tells customers about two hours of downtime on Sunday.
  criteria: It invents no start time and no cause.
  checks:
    - contains: Sunday
    - max_words: 130
