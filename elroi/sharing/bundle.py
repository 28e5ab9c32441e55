"""A run as one JSON file: writing it, and reading it back only if it makes a whole run. This is a stored format."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import TypeAdapter, ValidationError

from elroi.errors import InputError, NotFoundError, StoreError
from elroi.limits import MAX_AGENTS, MAX_MANAGER_LEVELS
from elroi.squad.schema import FixedStep, Squad
from elroi.store.packing import Joined, Packer, unpack
from elroi.text import excerpt
from elroi.text.decoding import decode
from elroi.trace import events
from elroi.trace.attachments import hashes_of
from elroi.trace.feedback import MAX_COMMENT_CHARACTERS, Feedback
from elroi.trace.fold import apply, fold
from elroi.trace.plan import PlanStep
from elroi.trace.spec import RunSpec
from elroi.trace.trace import Trace

FORMAT = "elroi-run"
VERSION = 2
"""Version 2 holds each long text once, under `texts`, and its events refer to them as the store's rows do.

The files of its prompt are under `files`, in base64, by their SHA-256, and what people said under `feedback`.
"""
MAX_REQUEST_CHARACTERS = 4 * 1024**3

_NEWER = "{name} was written by a newer Elroi ({why}). Upgrade Elroi to import it."
_RUN_ID = re.compile(r"[0-9a-f-]{36}")
_EXECUTION = re.compile(r"e[0-9]+")
_STEP_ID = re.compile(r"[\w-]+")
# The year 3000 in seconds, and a count that a 64-bit column can still sum.
_LATEST = 32_503_680_000
_LARGEST = 10**12


class DamagedError(InputError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{name} is damaged: {reason}. Nothing was imported; export the run again.")


@dataclass(frozen=True)
class Bundle:
    log: list[events.Event]
    feedback: list[Feedback]
    files: dict[str, bytes]
    """The contents of the prompt's files, by hash."""


def write_bundle(
    log: Sequence[events.Event], files: Mapping[str, bytes] | None = None, feedback: Sequence[Feedback] = ()
) -> bytes:
    trace, packer = fold(log), Packer("")
    records = [packer.record(event) for event in log]
    texts = {key: body.decode("utf-8", "surrogatepass") for key, body in packer.take_texts().items()}
    head = {
        "format": FORMAT,
        "version": VERSION,
        "request_id": trace.run_id,
        "simulated": trace.simulated,
        "edited": trace.edited,
    }
    if trace.scripted:
        head["scripted"] = True
    if feedback:
        head["feedback"] = list(map(asdict, feedback))
    held = {"files": {key: base64.b64encode(data).decode() for key, data in files.items()}} if files else {}
    fields = head | {"checksum": checksum(head | {"events": records, "texts": texts} | held)}
    lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    table = json.dumps(texts, ensure_ascii=False, indent=0)
    rest = f', "files": {json.dumps(held["files"], indent=0)}' if held else ""
    text = f'{json.dumps(fields)[:-1]}, "events": [\n{lines}\n], "texts": {table}{rest}}}\n'
    # A lone surrogate becomes the escape that JSON has for it.
    return text.encode("utf-8", "backslashreplace")


def read_bundle(data: bytes, name: str) -> Bundle:
    """Return what a bundle holds, if its events make a run that every screen can draw and the engine can fork."""
    try:
        bundle = _parsed(decode(data, name), name)
        _require_known(bundle, name)
        if not isinstance(bundle.get("checksum"), str):
            raise DamagedError(name, "it has no checksum")
        if bundle["checksum"] != checksum(bundle):
            raise DamagedError(
                name, "its content does not match its checksum, so it changed after the export"
            )
    except RecursionError:
        raise DamagedError(name, "it is nested too deeply") from None
    records = bundle.get("events")
    if not isinstance(records, list) or not records:
        raise DamagedError(name, "it holds no events")
    if bundle["version"] > 1:
        records = _unpacked(records, bundle.get("texts"), name)
    log = [_event(record, number, name) for number, record in enumerate(records, 1)]
    if fault := next(_faults(log), None):
        raise DamagedError(name, fault)
    return Bundle(log, _feedback(bundle.get("feedback", []), name), _files(bundle.get("files"), log, name))


def _files(table: Any, log: Sequence[events.Event], name: str) -> dict[str, bytes]:
    """Return every file that the run names. A hash alone must not open a file that another run stored."""
    files = {}
    for digest in hashes_of(fold(log[:1]).spec.files):
        try:
            files[digest] = base64.b64decode(table[digest], validate=True)
        except (LookupError, TypeError, ValueError):
            raise DamagedError(name, "a file of its prompt is not in it") from None
        if hashlib.sha256(files[digest]).hexdigest() != digest:
            raise DamagedError(name, "a file of its prompt does not match its hash")
    return files


def _feedback(records: Any, name: str) -> list[Feedback]:
    with suppress(ValidationError):
        given = TypeAdapter(list[Feedback]).validate_python(records)
        # A key that is masked on the way in can make a comment a little longer.
        if all(
            0 <= e.at <= _LATEST and len(e.rater) <= 500 and len(e.comment) <= 2 * MAX_COMMENT_CHARACTERS
            for e in given
        ):
            return given
    raise DamagedError(name, "its feedback is not valid")


def checksum(bundle: Mapping[str, Any]) -> str:
    """Return a hash of the content, in which layout, key order and encoding do not count."""
    content = _canonical({field: value for field, value in bundle.items() if field != "checksum"})
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    # JavaScript and jq write 70.0 as 70.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _parsed(text: str, name: str) -> dict[str, Any]:
    start = text.lstrip()[:1]
    if not start:
        raise DamagedError(name, "it is empty")
    try:
        bundle = json.loads(text) if start == "{" else None
    except json.JSONDecodeError as error:
        if not text.rstrip().endswith("}") or error.pos >= len(text.rstrip()):
            raise DamagedError(name, f"it is cut off at line {error.lineno}") from None
        raise DamagedError(name, f"line {error.lineno} is not valid JSON ({error.msg})") from None
    except ValueError:
        raise DamagedError(name, "it holds a number that is too long") from None
    if not isinstance(bundle, dict) or bundle.get("format") != FORMAT:
        page = " An HTML export is for reading only." if start == "<" else ""
        raise InputError(
            f"{name} is not an Elroi bundle.{page} `elroi export RUN_ID -o FILE.json` writes one."
        )
    return bundle


def _require_known(bundle: Mapping[str, Any], name: str) -> None:
    version = bundle.get("version")
    if isinstance(version, bool) or not isinstance(version, int | float) or not version >= 1:
        raise DamagedError(name, "it has no valid version")
    if version > VERSION:
        why = f"bundle version {excerpt(str(version), 20)}; this one reads up to {VERSION}"
        raise InputError(_NEWER.format(name=name, why=why))


def _unpacked(records: list[Any], texts: Any, name: str) -> list[Any]:
    if not isinstance(texts, dict) or not all(isinstance(text, str) for text in texts.values()):
        raise DamagedError(name, "it has no valid table of texts")
    sizes: list[int] = []

    def join(pieces: list[str]) -> Joined:
        if record["type"] != "call_sent" or not all(isinstance(piece, str) for piece in pieces):
            raise TypeError
        sizes.append(sum(map(len, pieces)))
        return Joined(pieces)

    unpacked = []
    for number, record in enumerate(records, 1):
        try:
            unpacked.append(unpack(json.dumps(record), texts, join))
        except (LookupError, TypeError, RecursionError):
            raise DamagedError(name, f"event {number} refers to a text that is not in it") from None
    if sum(sizes) > MAX_REQUEST_CHARACTERS:
        raise InputError(
            f"{name} holds requests of more than 4 GB in all. Export the run with --no-contexts."
        )
    return unpacked


def _event(record: Any, number: int, name: str) -> events.Event:
    try:
        return events.parse_event(record)
    except StoreError:
        raise InputError(_NEWER.format(name=name, why=f"this one does not know event {number}")) from None
    except ValidationError as error:
        fault = error.errors()[0]
        field = excerpt(".".join(map(str, fault["loc"])))
        raise DamagedError(name, f"event {number} has a bad {field} ({fault['msg']})") from None
    except (LookupError, TypeError):
        raise DamagedError(name, f"event {number} has no type or version") from None


def _faults(log: Sequence[events.Event]) -> Iterator[str]:
    first = log[0]
    if not isinstance(first, events.RunCreated):
        yield "it does not start with the creation of a run"
        return
    yield from _squad_faults(first.spec.squad)
    if not all(map(_RUN_ID.fullmatch, (first.run_id, *_related_runs(first.spec)))):
        yield "a run's id is not a UUID"
    trace = fold([first])
    for number, event in enumerate(log, 1):
        if event.seq != number:
            yield f"event {number} is missing or out of order"
        if not (0 <= event.at <= _LATEST and trace.t <= event.t <= _LARGEST) or not _counts_hold(event):
            yield f"event {number} has a time or a figure that cannot be"
        if number > 1 and not _applies(trace, event):
            yield f"event {number} ({event.type}) does not fit the events before it"
    for execution in trace.executions.values():
        for attempt in execution.attempts:
            ids = [step.local_id for step in attempt.steps]
            # A step that started early is opened before the plan that must name it.
            if attempt.plan is not None and not {step.id for step in attempt.plan} >= {*ids}:
                yield "a step's id is not in its plan"
            if len({*ids}) < len(ids):
                yield "two steps have the same id"
    if trace.status == "accepted" and (trace.root.status != "done" or trace.root.output is None):
        yield "the run is accepted, but has no answer"


def _related_runs(spec: RunSpec) -> Iterator[str]:
    if spec.fork:
        yield spec.fork.run_id
    if talk := spec.conversation:
        # Turns that a gateway's client sent have no run behind them.
        yield from filter(None, (talk.previous, *(turn.run_id for turn in talk.turns)))


def _squad_faults(squad: Squad) -> Iterator[str]:
    teams = {agent.id: agent.subagents for agent in squad.agents}
    if not len(teams) == len(squad.agents) <= MAX_AGENTS:
        yield f"its squad repeats an agent's id, or has more than {MAX_AGENTS} agents"
    if not {squad.lead, *(other for team in teams.values() for other in team)} <= teams.keys():
        yield "its squad names an agent that it does not have"
    for plan, team in ((squad.plan, tuple(teams)), *((a.plan, a.subagents) for a in squad.agents)):
        if not _is_plan(plan, team):
            yield "a fixed plan of its squad names a step or an agent that it does not have"
    levels: dict[str, int] = {}
    try:
        for agent_id in TopologicalSorter(teams).static_order():
            levels[agent_id] = max((levels[other] + 1 for other in teams[agent_id]), default=0)
    except CycleError:
        yield "its squad's agents manage each other in a circle"
    if levels[squad.lead] > MAX_MANAGER_LEVELS:
        yield f"its squad has more than {MAX_MANAGER_LEVELS} levels of managers"


def _counts_hold(event: events.Event) -> bool:
    figures = [getattr(event, name, None) for name in ("cost", "first_token_ms", "wait_seconds")]
    if usage := getattr(event, "usage", None):
        figures += usage.model_dump().values()
    score = getattr(event, "score", None) or 0
    return 0 <= score <= 100 and all(0 <= (figure or 0) <= _LARGEST for figure in figures)


def _applies(trace: Trace, event: events.Event) -> bool:
    try:
        if not _names_hold(trace, event):
            return False
        apply(trace, event)
    except (LookupError, ValueError, NotFoundError):
        return False
    return True


def _names_hold(trace: Trace, event: events.Event) -> bool:
    """Whether the names in an event are known ones, which folding takes on trust."""
    match event:
        case events.StepOpened(execution=key):
            team = trace.executions[event.parent].agent.subagents
            named = _EXECUTION.fullmatch(key) and all(
                map(_STEP_ID.fullmatch, (event.step.id, *event.step.depends_on))
            )
            return (
                bool(named)
                and key not in trace.executions
                and (event.step.agent in team or not trace.orchestrated)
            )
        case events.Planned():
            return _is_plan(event.steps, trace.executions[event.execution].agent.subagents)
        case events.CallStarted():
            known = trace.executions.keys() | trace.calls.keys()
            sources = (segment.ref.partition(".")[0] for segment in event.segments if segment.ref)
            repeated = {key.partition(".")[0] for segment in event.segments for key in segment.repeats}
            in_order = event.call == f"c{len(trace.calls) + 1}" and repeated <= trace.calls.keys()
            return in_order and known.issuperset(sources)
        case events.ToolEnded():
            return trace.calls.keys() >= {*event.repeats}
        case events.Answered(step=str(step)) if (
            trace.executions[step].parent is not trace.executions[event.execution]
        ):
            return False
        case events.Answered(call=key) | events.Judged(call=key):
            return key is None or key in trace.calls
        case events.ExecutionStarted(source=source, source_run=None):
            return source is None or source in trace.executions
    return True


def _is_plan(steps: Sequence[PlanStep | FixedStep], team: Sequence[str]) -> bool:
    needs = {step.id: step.depends_on for step in steps}
    try:
        ordered = list(TopologicalSorter(needs).static_order())
    except CycleError:
        return False
    return len(ordered) == len(needs) == len(steps) and all(
        step.agent in team and _STEP_ID.fullmatch(step.id) for step in steps
    )
