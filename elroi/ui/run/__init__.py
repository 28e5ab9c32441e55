"""The one view of a run, live and in history."""
