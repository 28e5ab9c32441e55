"""The Runs page, and the filters that Metrics shares with it."""
