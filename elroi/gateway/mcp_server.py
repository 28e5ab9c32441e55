"""Serves each squad as an MCP tool."""

import asyncio
import itertools
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from elroi.errors import ElroiError, InputError, RunError
from elroi.gateway.catalog import answer_text, failure_label, tool_definition, tool_name
from elroi.redaction import redact_error
from elroi.service.control import run_until_cancelled
from elroi.service.runs import start
from elroi.squad.library.lookup import Library
from elroi.squad.loader import usable
from elroi.squad.schema import Squad
from elroi.text import excerpt, well_formed
from elroi.trace.envelope import Envelope
from elroi.trace.events import Event
from elroi.trace.report import accepted_envelope
from elroi.trace.trace import Trace

Narrator = Callable[[Trace, Event], str | None]
"""Gives an event's line of progress, if it deserves one."""

# Clients give up on a call that is silent for a minute or so.
_SILENCE_SECONDS = 10.0


class SquadTools:
    def __init__(self, library: Library, narrator: Narrator) -> None:
        self._library, self._narrator = library, narrator
        self.server: Server[Any] = Server(
            "elroi", version=version("elroi"), on_list_tools=self._list, on_call_tool=self._call
        )

    async def serve(self) -> None:
        async with stdio_server() as (reader, writer):
            await self.server.run(reader, writer, self.server.create_initialization_options())

    async def _list(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        entries = await asyncio.to_thread(self._library.entries)
        return types.ListToolsResult(tools=[_tool(entry.squad) for entry in entries if entry.squad])

    async def _call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            squad = await asyncio.to_thread(self._squad, params.name)
            envelope = accepted_envelope(await self._run(context, squad, _input(params.arguments or {})))
        except RunError as error:
            return _result(f"{error}{failure_label(error.envelope)}", error.envelope, is_error=True)
        except ElroiError as error:
            return _result(redact_error(str(error)), None, is_error=True)
        return _result(answer_text(envelope), envelope)

    def _squad(self, name: str) -> Squad:
        for entry in self._library.entries():
            if tool_name(entry.id) == name:
                return usable(entry.inspection)
        raise MCPError(types.INVALID_PARAMS, f"There is no tool {excerpt(name)}. List the tools again.")

    async def _run(self, context: ServerRequestContext[Any], squad: Squad, prompt: str) -> Trace:
        loop = asyncio.get_running_loop()
        lines: asyncio.Queue[str | None] = asyncio.Queue()

        def watch(trace: Trace, event: Event) -> None:
            if line := self._narrator(trace, event):
                loop.call_soon_threadsafe(lines.put_nowait, line)

        reporting = asyncio.create_task(_report(context, lines))
        try:
            trace = await run_until_cancelled(lambda: start(squad, prompt, origin="mcp", watch=watch))
            lines.put_nowait(None)
            await reporting
            return trace
        finally:
            reporting.cancel()


async def _report(context: ServerRequestContext[Any], lines: asyncio.Queue[str | None]) -> None:
    """Send each line as progress, with no total: how much is left is not known until the gate accepts."""
    for count in itertools.count(1):
        try:
            line = await asyncio.wait_for(lines.get(), _SILENCE_SECONDS)
        except TimeoutError:
            line = "Still at work"
        if line is None:
            return
        await context.session.report_progress(count, message=well_formed(redact_error(line.strip())))


def _tool(squad: Squad) -> types.Tool:
    definition = tool_definition(squad)
    return types.Tool(
        name=definition.name,
        title=squad.name,
        description=definition.description,
        input_schema=definition.parameters,
        output_schema=Envelope.model_json_schema(mode="serialization"),
    )


def _input(arguments: dict[str, Any]) -> str:
    text = arguments.get("input")
    if not isinstance(text, str) or len(arguments) > 1:
        raise InputError('This tool takes one argument, the request as text. Send {"input": "…"}.')
    return text


def _result(text: str, envelope: Envelope | None, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=well_formed(text))],
        structured_content=envelope.model_dump(mode="json") if envelope else None,
        is_error=is_error,
    )
