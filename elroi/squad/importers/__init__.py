"""Reads squads that were written for other tools: AIOS, folders of Markdown agents, and CrewAI."""

from elroi.squad.importers.conversion import Conversion, Format
from elroi.squad.importers.detection import detect
from elroi.squad.importers.importing import convert, import_squad

__all__ = ["Conversion", "Format", "convert", "detect", "import_squad"]
