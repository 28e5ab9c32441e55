"""A squad as a CrewAI tool. CrewAI cannot share Elroi's environment, so the tool calls the gateway.

elroi schema copywriting > copywriting.json

tool = ElroiSquadTool.from_definition("copywriting.json")
agent = Agent(role="Marketer", goal="Launch the product", backstory="…", tools=[tool])
"""

import asyncio
import json
import os
from pathlib import Path
from typing import Self

from crewai.tools import BaseTool
from crewai.tools.tool_failure import ToolFailure, ToolFailurePolicy
from elroi_gateway import CircuitOpenError, GatewayError, Run, answer_text


class ElroiSquadTool(BaseTool):
    """An open breaker ends the crew's work with a `ToolExecutionFailedError`.

    Its `record.failure.details["envelope"]` is the envelope. With `tool_failure_policy="warn"` the agent is
    told instead, and goes on.
    """

    squad_id: str
    tool_failure_policy: ToolFailurePolicy | None = ToolFailurePolicy.RAISE

    @classmethod
    def from_definition(cls, path: str | os.PathLike[str], **fields: object) -> Self:
        """`path` holds what `elroi schema SQUAD` printed. Other keywords go to `BaseTool`."""
        try:
            # From bytes, since PowerShell's `>` writes UTF-16.
            definition = json.loads(Path(path).read_bytes())
            given = {key: definition[key] for key in ("name", "description", "squad_id")}
            given["args_schema"] = {"title": "SquadRequest", **definition["parameters"]}
        except (ValueError, LookupError, TypeError):
            raise ValueError(
                f"{path} is not a tool definition. Write one with `elroi schema SQUAD`."
            ) from None
        return cls(**given | fields)

    def _run(self, input: str) -> str | ToolFailure:
        # CrewAI calls a tool that raises again, up to six times, and each call would be a new run.
        try:
            return answer_text(Run(self.squad_id, input).wait())
        except GatewayError as error:
            code = "circuit_open" if isinstance(error, CircuitOpenError) else "no_answer"
            return ToolFailure(message=str(error), code=code, details={"envelope": error.envelope})

    async def _arun(self, input: str) -> str | ToolFailure:
        return await asyncio.to_thread(self._run, input)
