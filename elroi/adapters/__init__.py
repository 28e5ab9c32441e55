"""Squads inside other frameworks. What each module here exports is public API."""
