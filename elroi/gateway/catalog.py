"""The squads on offer, found by id and never shown with their paths, and each as a tool for other programs."""

import hashlib
import os
import re
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from elroi.errors import InputError, NotFoundError
from elroi.gateway.replies import RefusalError
from elroi.models.interface import strict_object
from elroi.squad.library.lookup import Entry, Library
from elroi.squad.schema import Part, Squad
from elroi.text import excerpt, unaccented
from elroi.trace.envelope import Envelope
from elroi.yamlio.problems import SquadError

SIMULATED_LABEL = "[SIMULATED: no model wrote this]\n\n"
SCRIPTED_LABEL = "[SCRIPTED: this run has replies from the squad's simulated.yaml]\n\n"
INPUT_DESCRIPTION = "The whole request for the squad, with all that it needs to know."

# What the model providers accept of a tool.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_LONGEST_DESCRIPTION = 1024


@dataclass(frozen=True)
class SquadCatalog:
    library: Library

    def squad(self, squad_id: str) -> Squad:
        try:
            entry = self.library.find(squad_id)
        except NotFoundError as error:
            message = str(error).replace(f" in {self.library.folder}", " on this gateway")
            raise RefusalError(404, "squad_not_found", message) from None
        except InputError as error:
            raise RefusalError(422, "squad_invalid", self._without_paths(error)) from None
        if entry.squad is None:
            raise RefusalError(422, "squad_invalid", f"The squad {entry.id} cannot run. {self.fault(entry)}")
        return entry.squad

    def fault(self, entry: Entry) -> str:
        return self._without_paths(SquadError(entry.problems))

    def _without_paths(self, error: InputError) -> str:
        folder = self.library.folder
        return str(error).replace(f"{folder}{os.sep}", "").replace(str(folder), folder.name)


class ToolDefinition(Part):
    name: str = Field(description="The squad's id, where that is a valid name for a tool.")
    description: str
    parameters: dict[str, Any] = Field(description="The JSON Schema of the tool's arguments.")
    squad_id: str = Field(description="The `{squad}` of the route that runs it.")


def tool_definition(squad: Squad) -> ToolDefinition:
    purpose = squad.description or squad.agent(squad.lead).summary
    return ToolDefinition(
        name=tool_name(squad.id),
        description=excerpt(f"Ask the squad {squad.name}. {purpose}", _LONGEST_DESCRIPTION),
        parameters=strict_object(input={"type": "string", "description": INPUT_DESCRIPTION}),
        squad_id=squad.id,
    )


def tool_name(squad_id: str) -> str:
    """Return a squad's name as a tool. An id that is respelled gains a digest, so that two never share one."""
    if _NAME.fullmatch(squad_id):
        return squad_id
    plain = "-".join(re.findall(r"[a-z0-9_]+", unaccented(squad_id)))[:57] or "squad"
    return f"{plain}-{hashlib.sha256(squad_id.encode()).hexdigest()[:6]}"


def answer_text(envelope: Envelope) -> str:
    """The accepted answer, for a reader who sees the text alone and so must find the label in it."""
    output = envelope.result.output if envelope.result else ""
    return SIMULATED_LABEL * envelope.simulated + SCRIPTED_LABEL * envelope.scripted + output


def failure_label(envelope: Envelope) -> str:
    """Return what follows the reason that a simulated run gave no answer, which may quote a scripted verdict."""
    scripted = ", with scripted replies" * envelope.scripted
    return f" (This run was simulated{scripted}.)" * envelope.simulated


def unlabelled(text: str) -> str:
    """Return an answer that a client sends back, without the labels that `answer_text` gave it."""
    return text.removeprefix(SIMULATED_LABEL).removeprefix(SCRIPTED_LABEL)
