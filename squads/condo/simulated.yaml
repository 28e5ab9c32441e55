# What the simulator says when no model is configured. The first entry that matches a call wins, and a
# call that matches none gets a generic reply. Each entry waits for the whole text of the steps before it
# (&name marks a text and *name repeats it), so an edit or a fork changes what follows.

# Who was born on the opening day? The Researcher gets one name wrong, and the answer repeats it.
- agent: manager
  kind: plan
  when: [&famous "Was anyone famous born on the day my condo opened?"]
  reply: |-
    {"steps": [
      {"id": "s1", "agent": "caretaker", "instruction": "Give the date on which the condo opened.", "depends_on": []},
      {"id": "s2", "agent": "researcher", "instruction": "List famous people born on the same day and month as the opening.", "depends_on": ["s1"]},
      {"id": "s3", "agent": "writer", "instruction": "Write a short, friendly reply with the names that were found.", "depends_on": ["s2"]}
    ]}

- agent: caretaker
  when:
    - Give the date on which the condo opened.
    - is called Miami Gardens.
    - The condo opened on 12 March 2014.
  reply: &date The Miami Gardens condo opened on 12 March 2014.

# The tutorial's sentence, and no other, brings the right list. Any other persona needs a real model.
- agent: researcher
  when: [*famous, *date, "Before I answer, I check every birth date."]
  reply: &checked_list |-
    I checked every birth date. Born on 12 March:
    - Jack Kerouac, writer (12 March 1922)
    - Liza Minnelli, actress and singer (12 March 1946)

    I left out anyone born on another day.

- agent: researcher
  when: [*famous, *date, List famous people born on the same day and month as the opening.]
  reply: &wrong_list |-
    Famous people born on 12 March:
    - Jack Kerouac, writer (1922)
    - Liza Minnelli, actress and singer (1946)
    - Albert Einstein, physicist (1879)

    Those are the best-known names.

- agent: writer
  when: [*wrong_list, &write "Write a short, friendly reply with the names that were found."]
  reply: &wrong_text >-
    Your condo shares its birthday with fine company! Also born on 12 March were the writer
    Jack Kerouac, the actress and singer Liza Minnelli and the physicist Albert Einstein.

- agent: writer
  when: [*checked_list, *write]
  reply: &right_text >-
    Your condo shares its birthday with fine company! Also born on 12 March were the writer
    Jack Kerouac and the actress and singer Liza Minnelli.

# The wrong list with just the wrong line deleted.
- agent: writer
  when:
    - |-
      Famous people born on 12 March:
      - Jack Kerouac, writer (1922)
      - Liza Minnelli, actress and singer (1946)

      Those are the best-known names.
    - *write
  reply: *right_text

- agent: manager
  kind: answer
  when: [*date, *wrong_text]
  reply: &wrong_answer >-
    Yes! Miami Gardens opened on 12 March 2014, and 12 March is the birthday of the writer
    Jack Kerouac, the actress and singer Liza Minnelli and the physicist Albert Einstein.

- agent: manager
  kind: answer
  when: [*date, *right_text]
  reply: &right_answer >-
    Yes! Miami Gardens opened on 12 March 2014, and 12 March is the birthday of the writer
    Jack Kerouac and the actress and singer Liza Minnelli.

# The judge sees only what the steps said, so the wrong name gets past it.
- agent: manager
  kind: judge
  when: [*wrong_answer]
  reply: '{"feedback": "Friendly and direct. The date and the three names come from the steps.", "score": 85}'

- agent: manager
  kind: judge
  when: [*right_answer]
  reply: '{"feedback": "Friendly and direct. The date and the two names come from the steps.", "score": 90}'

# How many residents? One step is enough.
- agent: manager
  kind: plan
  when: [&how_many "How many residents does my condo have?"]
  reply: |-
    {"steps": [
      {"id": "s1", "agent": "caretaker", "instruction": "Give the number of residents.", "depends_on": []}
    ]}

- agent: caretaker
  when: [Give the number of residents., is called Miami Gardens., "It has 1,000 residents."]
  reply: &residents Miami Gardens has 1,000 residents.

- agent: manager
  kind: answer
  when: [*how_many, *residents]
  reply: &residents_answer Your condo, Miami Gardens, has 1,000 residents.

- agent: manager
  kind: judge
  when: [*residents_answer]
  reply: '{"feedback": "Answers in one sentence, with the number that the step gave.", "score": 95}'

# An invitation to the anniversary party.
- agent: manager
  kind: plan
  when: [&party Write an invitation to the condo's anniversary party.]
  reply: |-
    {"steps": [
      {"id": "s1", "agent": "caretaker", "instruction": "Give the date on which the condo opened.", "depends_on": []},
      {"id": "s2", "agent": "writer", "instruction": "Draft the invitation, and leave the time and place blank.", "depends_on": ["s1"]}
    ]}

- agent: writer
  when: [*party, *date, "Draft the invitation, and leave the time and place blank."]
  reply: &invitation |-
    Dear neighbour,

    On 12 March Miami Gardens turns another year older, and the party needs you.
    Come and celebrate the home that we have shared since 2014! See you at [time], in [place].

- {agent: manager, kind: answer, when: [*party, *invitation], reply: *invitation}

- agent: manager
  kind: judge
  when: [*party, *invitation]
  reply: '{"feedback": "A warm invitation, with the right date. It makes up no time or place.", "score": 92}'
