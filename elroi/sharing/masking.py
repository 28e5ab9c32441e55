"""Takes out of a log what must not leave with it: keys always, and personas and contexts when asked."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from elroi.redaction import MASK, redact_text
from elroi.squad.schema import Agent
from elroi.store.packing import Joined
from elroi.trace import events
from elroi.trace.attachments import Attachment
from elroi.trace.fold import fold
from elroi.trace.spec import RunSpec

LEFT_OUT = "[left out]"

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
# A shorter one is as likely to be a coincidence as a quotation.
_SHORTEST_QUOTATION = 12
# Of a longer sentence, a start of this length is a quotation too.
_OPENING = 60
_PROSE = frozenset({"output", "text", "instruction", "feedback", "message", "reason", "note", "arguments"})


def without_keys(log: Sequence[events.Event]) -> list[events.Event]:
    return _masked(log, lambda field, text: redact_text(text), MASK)


def without_contexts(log: Sequence[events.Event]) -> list[events.Event]:
    """Return a log with only the request, the plans, the replies, the verdicts and the figures."""
    received = not fold(log[:1]).orchestrated
    kept = [_bare(event, received) for event in log if not _is_unscripted_request(event)]
    kept = [event.model_copy(update={"seq": seq}) for seq, event in enumerate(kept, 1)]
    quoted = quoted_sentences(fold(log[:1]).squad.agents, _said(log))
    return _masked(kept, lambda field, text: unquoted(text, quoted) if field in _PROSE else text, LEFT_OUT)


def quoted_sentences(agents: Iterable[Agent], said: Iterable[str]) -> list[str]:
    """The sentences of the personas that are repeated word for word, longest first."""
    everything = "\n".join(said)
    personas = (text for agent in agents for text in (agent.description, agent.short_description))
    sentences = {s.strip(" #*->\t\r") for text in personas for s in _SENTENCE_END.split(text)}
    found = {
        _shared_start(sentence, everything[match.start() : match.start() + len(sentence)])
        for sentence in sentences | {" ".join(sentence.split()) for sentence in sentences}
        if len(sentence) >= _SHORTEST_QUOTATION and sentence[:_OPENING] in everything
        for match in re.finditer(re.escape(sentence[:_OPENING]), everything)
    }
    return sorted(found, key=lambda sentence: (-len(sentence), sentence))


def _shared_start(one: str, other: str) -> str:
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return other[: next(differences, len(other))]


def unquoted(text: str, quoted: Sequence[str]) -> str:
    for sentence in quoted:
        text = text.replace(sentence, LEFT_OUT)
    return text


def _is_unscripted_request(event: events.Event) -> bool:
    return isinstance(event, events.CallSent) and event.body.get("scripted") is not True


def _bare(event: events.Event, received: bool) -> events.Event:
    changes: dict[str, Any] = {}
    match event:
        case events.RunCreated():
            changes = {"spec": _bare_spec(event.spec)}
        case events.CallStarted():
            changes = {"segments": (), "fingerprint": ""}
        case events.CallSent():
            changes = {"body": {"scripted": True}}
        case events.StepOpened() if received:
            # Its instruction is a message of its context.
            changes = {"step": event.step.model_copy(update={"instruction": ""})}
        case events.CallEnded() if received:
            unrecorded = tuple({"context": None} | dict.fromkeys(event.unrecorded))
            changes = {"reasoning": "", "unrecorded": unrecorded}
        case events.AttemptStarted():
            changes = {"feedback": ()}
        case events.CallStreamed():
            changes = {"reasoning": ""}
        case events.CallEnded():
            label = (
                {"simulated": True, "scripted": True} if (event.raw or {}).get("scripted") is True else None
            )
            changes = {"reasoning": "", "raw": label, "provider_state": None}
        case events.ToolEnded():
            changes = {"result": LEFT_OUT, "passages": None}
        case events.ApprovalDecided(result=str()):
            changes = {"result": LEFT_OUT}
    return event.model_copy(update=changes)


def _bare_spec(spec: RunSpec) -> RunSpec:
    squad, gate, conversation = spec.squad, spec.squad.quality_gate, spec.conversation
    agents = tuple(a.model_copy(update={"description": "", "short_description": ""}) for a in squad.agents)
    gate = gate and gate.model_copy(update={"criteria": "", "checks": ()})
    return spec.model_copy(
        update={
            "squad": squad.model_copy(
                update={"agents": agents, "quality_gate": gate, "script": (), "documents": {}}
            ),
            "conversation": conversation and conversation.model_copy(update={"turns": ()}),
            "unattended": spec.unattended and spec.unattended.model_copy(update={"tool_results": {}}),
            "files": tuple(Attachment(name=LEFT_OUT, earlier=file.earlier) for file in spec.files),
            "variables": {},
            "expected": "",
            "question": None,
            "fork": spec.fork and spec.fork.model_copy(update={"passage": None}),
            "received": spec.received and spec.received.model_copy(update={"lookups": ()}),
            "stripped": True,
        }
    )


def _said(log: Sequence[events.Event]) -> Iterator[str]:
    yield from _streams(log).values()
    for event in log:
        if isinstance(event, events.CallEnded):
            yield from (event.output, *(call.arguments for call in event.tool_calls))
        if failure := getattr(event, "failure", None):
            yield failure.message


def _streams(log: Iterable[events.Event]) -> dict[tuple[str, str], str]:
    pieces: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for event in log:
        if isinstance(event, events.CallStreamed):
            pieces[event.call, "text"].append(event.text)
            pieces[event.call, "reasoning"].append(event.reasoning)
    return {key: "".join(texts) for key, texts in pieces.items()}


def _masked(log: Sequence[events.Event], mask: Callable[[str, str], str], mark: str) -> list[events.Event]:
    # One text stands in the context of every later call.
    mask = cache(mask)

    def value(field: str, item: Any) -> Any:
        if isinstance(item, str):
            return mask(field, item)
        if isinstance(item, Joined):
            return Joined(value(field, item.pieces))
        if isinstance(item, dict):
            return {name: value(name, each) for name, each in item.items()}
        return [value(field, each) for each in item] if isinstance(item, list | tuple) else item

    # A secret can straddle two batches of a stream. Such a reply is kept whole, and no longer streams.
    split = {call for (call, _), text in _streams(log).items() if mask("text", text) != text}
    split |= {e.call for e in log if isinstance(e, events.CallEnded) and mark in e.output + e.reasoning}
    silent = {"text": "", "reasoning": ""}
    whole = (
        e.model_copy(update=silent) if isinstance(e, events.CallStreamed) and e.call in split else e
        for e in log
    )
    return [events.parse_event(value("", events.dump_event(event))) for event in whole]
