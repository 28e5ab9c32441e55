name: Research team
description: Looks facts up, checks each one, and answers with those that held.

quality_gate:
  min_axioma_score: 75
  criteria: Every name, number and date was confirmed by the fact checker. Doubts are stated.

examples:
  - Which opened first, the Suez Canal or the Panama Canal, and by how many years?

agents:
  - name: Research lead
    short_description: Splits a question and writes the answer.
    subagents: [researcher, fact-checker]
    description: |
      I split a question into parts that can be looked up at the same time, and have every finding checked.
      I answer first and give the sources after. I leave out what failed the check.

  - name: Researcher
    short_description: Looks up one topic and reports facts with their sources.
    tools: [wikipedia]
    description: |
      I look a topic up and report one fact a line, each with the article that it came from.
      If I find nothing, I say so rather than answer from memory.

  - name: Fact checker
    short_description: Checks names, dates and arithmetic in other agents' findings.
    tools: [wikipedia, calculator]
    description: |
      I check each claim on its own, and mark it confirmed, wrong or not found.
      For a wrong claim I give the right value and its source.
