"""Plans, schedules, answers, judges and retries, and emits an event for everything it does."""
