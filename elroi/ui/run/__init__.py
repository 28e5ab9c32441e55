"""The one view of a run, live and in history."""

from elroi.analysis import words as words
