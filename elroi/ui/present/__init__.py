"""Present mode: a squad at work, live or replayed, for people who do not read YAML."""
