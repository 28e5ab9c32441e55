"""Converts a foreign squad, in memory or into a native squad's folder."""

from pathlib import Path

from elroi.errors import InputError
from elroi.squad.importers.aios import read_aios
from elroi.squad.importers.conversion import Conversion
from elroi.squad.importers.crewai import read_crewai
from elroi.squad.importers.detection import locate
from elroi.squad.importers.markdown import read_markdown
from elroi.squad.problems import Problem, SquadError


def convert(path: Path) -> Conversion:
    """Read a squad for which `detect` gives a format. What is wrong with it is in `problems`."""
    layout = locate(path)
    if layout is None:
        raise InputError(
            f"{path} is not a squad that Elroi can import. Give the folder of an AIOS squad (a manifest and "
            "agents/*.md), of Markdown agents with front matter, or of a CrewAI crew (agents.yaml)."
        )
    conversion = Conversion(layout.format, layout.folder)
    try:
        if layout.format == "aios":
            read_aios(layout.source, next(iter(layout.files), None), conversion)
        elif layout.format == "crewai":
            read_crewai(layout.source, layout.files, conversion)
        else:
            read_markdown(layout.source, layout.files[0], conversion)
    except SquadError as error:
        conversion.data = {}
        conversion.problems += error.problems
    except OSError as error:
        conversion.data = {}
        message = f"Cannot read it: {error.strerror}."
        conversion.problems.append(Problem("error", str(error.filename or path), None, message))
    for link in sorted(layout.source.outside):
        message = "Left out: this link leads to nothing inside the squad's folder. Copy its target here."
        conversion.warn(link, None, message)
    conversion.report = list(dict.fromkeys(conversion.report))
    return conversion


def import_squad(source: Path, dest: Path) -> Conversion:
    raise NotImplementedError
