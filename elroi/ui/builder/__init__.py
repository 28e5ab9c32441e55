"""The Squads page: an editor, a form, a chart, a preview, trial runs and history, around one draft."""
