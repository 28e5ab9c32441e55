"""Serves squads to other programs: over HTTP, and over MCP."""
