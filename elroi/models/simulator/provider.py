"""Stands in for a model: the squad's scripted reply where one fits, or else an improvised one."""

import asyncio
import json
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from elroi.models.interface import (
    Brief,
    Listener,
    ModelError,
    ModelRequest,
    Reply,
    ToolCall,
    Usage,
    estimate_tokens,
)
from elroi.models.reasoning import Splitter
from elroi.models.simulator.replies import generate_reply
from elroi.squad.schema import ScriptedReply
from elroi.text import json_values

_MOST_PIECES = 24


@dataclass(frozen=True)
class Simulator:
    """The provider `simulated`."""

    pace: float

    def warm(self) -> None:
        """Do nothing, since there is nothing to import."""

    async def complete(self, request: ModelRequest, listener: Listener) -> Reply:
        return await _simulate(request, listener, self.pace)


async def _simulate(request: ModelRequest, listener: Listener, pace: float) -> Reply:
    if request.images and not (request.brief and request.brief.kind in ("plan", "judge")):
        listener.warn("The simulator cannot see images. Set a provider's key to have a model look at them.")
    context = "\n".join((request.system, *(message.text for message in request.messages)))
    entry = _scripted(request, request.brief, context) if request.brief else None
    # The request holds the mark too, for a reply that is still streaming or is stopped half way.
    listener.sending(_body(request) | ({"scripted": True} if entry else {}))
    content = entry.reply if entry else generate_reply(request)
    calls = (call,) if entry and (call := _tool_call(entry, request)) else ()

    limit = request.options.get("max_tokens")
    cut_off = isinstance(limit, int) and 0 < limit < estimate_tokens(content)
    if cut_off:
        content = content[: request.options["max_tokens"] * 4]
    splitter = Splitter(listener.text, listener.reasoning)
    pieces = _pieces(content)
    await asyncio.sleep(0.2 * pace)
    for piece in pieces:
        splitter.feed(piece)
        if pace:
            await asyncio.sleep(pace * min(0.9, 0.25 + len(content) / 1600) / len(pieces))
    splitter.finish()

    written = content + "".join(call.name + call.arguments for call in calls)
    usage = Usage(
        input_tokens=estimate_tokens(context), output_tokens=estimate_tokens(written), estimated=True
    )
    if not splitter.text.strip() and not cut_off and not calls:
        raise ModelError("The scripted reply is empty. Give it some text in simulated.yaml.", "empty", usage)
    finish = "length" if cut_off else "tool_calls" if calls else "stop"
    asked = {"tool_calls": [call.model_dump() for call in calls]} if calls else {}
    choice = {"message": {"role": "assistant", "content": content, **asked}, "finish_reason": finish}
    raw = {"model": request.model, "simulated": True, "scripted": entry is not None, "choices": [choice]}
    return Reply(splitter.text, usage, finish, cut_off, splitter.reasoning, calls, raw)


def _body(request: ModelRequest) -> dict[str, Any]:
    messages = [{"role": "system", "content": request.system}] if request.system else []
    messages += [{"role": message.role, "content": message.text} for message in request.messages]
    return {**request.options, "model": request.model, "messages": messages, "stream": True}


def _scripted(request: ModelRequest, brief: Brief, context: str) -> ScriptedReply | None:
    kind = brief.search or brief.kind
    entries = [
        entry
        for entry in brief.squad.script
        if (entry.kind == kind if entry.kind else kind in ("step", "answer"))
        and (
            entry.agent in (None, brief.agent.id) or brief.squad.find_agent(entry.agent or "") == brief.agent
        )
    ]
    # An earlier turn's words would set off that turn's replies again.
    seen = _comparable(context.replace(brief.history, "", 1)) if entries else ""
    for entry in entries:
        wanted = all(_comparable(text) in seen for text in entry.when)
        unwanted = any(_comparable(text) in seen for text in entry.unless)
        asked = not entry.request or any(_comparable(t) in _comparable(brief.request) for t in entry.request)
        if not wanted or unwanted or not asked:
            continue
        if _tool_call(entry, request) if entry.tool else not _is_stale(entry.reply, brief):
            return entry
    return None


def _tool_call(entry: ScriptedReply, request: ModelRequest) -> ToolCall | None:
    """Return the call that an entry scripts, unless its tool is not on offer or the call is already made."""
    name = next((t.name for t in request.tools if t.name.casefold() == (entry.tool or "").casefold()), None)
    arguments = json.dumps(entry.arguments, ensure_ascii=False)
    made = [(call.name, call.arguments) for message in request.messages for call in message.tool_calls]
    if name is None or not request.allow_tool_calls or (name, arguments) in made:
        return None
    return ToolCall(id=f"simulated_{len(made) + 1}", name=name, arguments=arguments)


def _is_stale(reply: str, brief: Brief) -> bool:
    """Whether an edit has outdated a scripted reply: prose where JSON is wanted, or a plan for a lost agent."""
    if brief.kind in ("step", "answer") and brief.agent.output_schema is not None and not brief.search:
        try:
            json_values.parse(reply)
        except ValueError:
            return True
    names = re.findall(r'"agent"\s*:\s*"([^"]*)"', reply) if brief.kind == "plan" else []
    agents = (brief.squad.find_agent(name) for name in names)
    return any(agent is None or agent.id not in brief.agent.subagents for agent in agents)


def _comparable(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _pieces(content: str) -> list[str]:
    words = re.findall(r"\S+\s*|\s+", content)
    size = len(words) // _MOST_PIECES + 1
    return ["".join(words[start : start + size]) for start in range(0, len(words), size)]
