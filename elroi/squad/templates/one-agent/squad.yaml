name: One agent
description: A single assistant behind a quality gate. Add subagents when it needs help.

quality_gate:
  min_axioma_score: 70
  criteria: The answer does what was asked, and says so where it is unsure.

examples:
  - Explain in three sentences what a quality gate is for.

agents:
  - name: Assistant
    description: |
      I answer clearly and briefly. When I do not know something, I say so.
