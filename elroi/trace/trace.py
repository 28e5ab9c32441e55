"""A run as its events describe it: executions hold attempts, and attempts hold steps and calls.

`fold` builds it. The engine, the live view, history, replay and export all read this same picture.
Every `started` and `ended` is in the run's working milliseconds (`Event.t`).
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from elroi.documents.passages import Passage
from elroi.errors import NotFoundError
from elroi.models.interface import CallKind, ToolCall, Usage, is_simulated
from elroi.squad.schema import Agent, Limits, Squad
from elroi.trace import events
from elroi.trace.events import AttemptOutcome, BreakerStatus, Failure, HoldPoint, NotRun, RunStatus
from elroi.trace.plan import PlanStep
from elroi.trace.segments import Segment
from elroi.trace.spec import RunSpec, Unrecorded

ROOT = "e0"
LIVE: frozenset[str] = frozenset({"queued", "running"})

StepStatus = Literal[
    "waiting", "running", "paused", "done", "failed", "skipped", "discarded", "cancelled", "interrupted"
]
CallStatus = Literal["running", "done", "failed", "cancelled", "interrupted"]


@dataclass(eq=False, repr=False, slots=True)
class ToolUse:
    key: str
    call: Call
    request: ToolCall
    started: float
    ended: float | None = None
    result: str | None = None
    """None while it runs, and if the run was stopped meanwhile."""
    is_error: bool = False
    cut: bool = False
    reused: bool = False
    repeats: tuple[str, ...] = ()
    passages: tuple[Passage, ...] | None = None
    """What a search of the agent's documents found. None for any other tool."""
    not_run: NotRun | None = None

    @property
    def approved_by(self) -> str | None:
        """Where a person approved it, if one did so in this run."""
        decisions = (each.decision for each in self.call.approvals.values() if each.use is self)
        return next((decision.by for decision in decisions if decision and decision.approved), None)


@dataclass(eq=False, repr=False, slots=True)
class Approval:
    """A call to a tool that waits, or waited, for a person to approve or deny it."""

    call: Call
    index: int
    arguments: str
    since: float
    until: float | None = None
    decision: events.ApprovalDecided | None = None

    @property
    def key(self) -> str:
        return f"{self.call.key}.t{self.index + 1}"

    @property
    def tool(self) -> str:
        return self.call.tool_calls[self.index].name

    @property
    def use(self) -> ToolUse | None:
        return self.call.tools.get(self.index)


@dataclass(eq=False, repr=False, slots=True)
class Call:
    """One request to a model, with its transport retries."""

    key: str
    attempt: Attempt
    kind: CallKind
    model: str
    segments: tuple[Segment, ...]
    fingerprint: str
    reused_from: str | None
    started: float
    ended: float | None = None
    status: CallStatus = "running"
    request: dict[str, Any] | None = None
    """The body as it was last sent."""
    output: str = ""
    """Grows while the reply streams."""
    reasoning: str = ""
    usage: Usage | None = None
    """Of the last try; `retries` hold the others'. A reused call has none."""
    cost: float | None = None
    first_token_ms: float | None = None
    finish_reason: str = ""
    cut_off: bool = False
    tool_calls: tuple[ToolCall, ...] = ()
    raw: dict[str, Any] | None = None
    provider_state: Any = None
    failure: Failure | None = None
    unrecorded: tuple[Unrecorded, ...] = ()
    unusable: str = ""
    """Why this plan or verdict could not be used."""
    retries: list[events.CallRetried] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tools: dict[int, ToolUse] = field(default_factory=dict)
    approvals: dict[int, Approval] = field(default_factory=dict)
    """Both by position in `tool_calls`."""

    @property
    def execution(self) -> Execution:
        return self.attempt.execution

    @property
    def reused(self) -> bool:
        return self.reused_from is not None

    @property
    def simulated(self) -> bool:
        return is_simulated(self.model)

    @property
    def scripted(self) -> bool:
        """Whether the simulator took the reply from the squad's `simulated.yaml`."""
        return any(sent and sent.get("scripted") for sent in (self.raw, self.request)) and self.simulated

    @property
    def latency_ms(self) -> float | None:
        return None if self.ended is None else self.ended - self.started


@dataclass(eq=False, repr=False, slots=True)
class Attempt:
    """One pass through plan, steps, answer and gate."""

    execution: Execution
    number: int
    feedback: tuple[Segment, ...]
    started: float
    ended: float | None = None
    feedback_to: str | None = None
    plan: tuple[PlanStep, ...] | None = None
    plan_call: Call | None = None
    plan_edited: bool = False
    steps: list[Execution] = field(default_factory=list)
    """In plan order."""
    discarded: list[Execution] = field(default_factory=list)
    """Steps that started early, from a plan that then proved unusable."""
    calls: list[Call] = field(default_factory=list)
    refused: list[Call] = field(default_factory=list)
    """The unusable replies that count against this attempt."""
    answer: events.Answered | None = None
    verdict: events.Judged | None = None
    outcome: AttemptOutcome | None = None
    failure: Failure | None = None

    @property
    def score(self) -> float | None:
        return self.verdict.score if self.verdict else None

    @property
    def answering_step(self) -> Execution | None:
        """The step whose output stands as this attempt's answer, in a fixed plan."""
        return self.execution.trace.executions[self.answer.step] if self.answer and self.answer.step else None

    @property
    def author(self) -> Attempt:
        """The attempt in which the answer was written: this one, or that of a step under it."""
        step = self.answering_step
        return step.last.author if step and step.last else self

    @property
    def writer(self) -> Agent:
        """The agent who wrote the answer."""
        return self.author.execution.agent


@dataclass(eq=False, repr=False, slots=True)
class Hold:
    """A place where the run waits, or waited, for a person."""

    execution: Execution
    point: HoldPoint
    attempt: int
    since: float
    until: float | None = None


@dataclass(eq=False, repr=False, slots=True)
class Execution:
    """The run itself (the root), or one step. Each has an envelope."""

    trace: Trace
    key: str
    """Unique within the run, unlike `id`, which each attempt uses again."""
    request_id: str
    agent: Agent
    instruction: str
    at: float
    id: str = ""
    """`s2`, or `s2.s1` under a manager. Empty for the root."""
    within: Attempt | None = None
    depends_on: tuple[str, ...] = ()
    inputs: tuple[Execution, ...] = ()
    """The steps whose outputs it sees, in order."""
    early: bool = False
    status: StepStatus = "waiting"
    reason: str = ""
    """Why it was skipped or discarded."""
    unmet: bool = False
    """It was skipped by its `when`, and not for want of an input."""
    started: float | None = None
    ended: float | None = None
    fingerprint: str = ""
    source: str | None = None
    source_run: str | None = None
    attempts: list[Attempt] = field(default_factory=list)
    breaker: BreakerStatus = "closed"
    warnings: list[str] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    edits: set[str] = field(default_factory=set)
    """What a person changed: instruction, output, model."""
    model_override: str | None = None
    given: events.Edited | None = None
    """A person's output that the engine has yet to take up."""

    @property
    def is_root(self) -> bool:
        return self.within is None

    @property
    def is_bare_plan(self) -> bool:
        """Whether this is the root of a squad with its plan at the top, which has no manager behind it."""
        return self.is_root and bool(self.trace.squad.plan)

    @property
    def passes_answer_on(self) -> bool:
        """Whether a step's output is meant to stand as its own, so that it makes no call."""
        return self.is_bare_plan or bool(self.agent.answer_from)

    @property
    def parent(self) -> Execution | None:
        return self.within.execution if self.within else None

    @property
    def lineage(self) -> list[Execution]:
        """The executions from the root down to this one."""
        return [*self.within.execution.lineage, self] if self.within else [self]

    @property
    def local_id(self) -> str:
        return self.id.rpartition(".")[2]

    @property
    def run_attempt(self) -> int:
        """The attempt of the run that this step belongs to: the 1 of `s2@1`."""
        return next((e.within.number for e in self.lineage if e.within), max(1, len(self.attempts)))

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def answer(self) -> events.Answered | None:
        return self.attempts[-1].answer if self.attempts else None

    @property
    def output(self) -> str | None:
        """The latest output, which is an accepted one only if `status` is done."""
        return self.answer.output if self.answer else None

    @property
    def reused(self) -> bool:
        return bool(self.answer and self.answer.reused)

    @property
    def failure(self) -> Failure | None:
        return self.last.failure if self.last and self.status == "failed" else None

    @property
    def model(self) -> str:
        """The model that wrote its output, or else the one that would."""
        if self.answer and self.answer.call:
            return self.trace.calls[self.answer.call].model
        return self.trace.routing.get(self.asked_model(), self.asked_model())

    @property
    def latency_ms(self) -> float | None:
        """How long it has taken, or so far if it has not ended."""
        if self.started is None:
            return None
        end = self.trace.t if self.ended is None else self.ended
        # Other steps may work on while this one waits for a person.
        waits: list[Hold | Approval] = [hold for hold in self.holds if hold.point != "before"]
        asking = (call for attempt in self.attempts for call in attempt.calls if call.approvals)
        waits += (max(call.approvals.values(), key=lambda each: each.until or end) for call in asking)
        waited = sum((end if wait.until is None else wait.until) - wait.since for wait in waits)
        return end - self.started - (0 if self.is_root else waited)

    def asked_model(self, *, planning: bool = False) -> str:
        return self.model_override or self.trace.spec.model_for(self.agent, planning=planning)

    def walk(self) -> Iterator[Execution]:
        """This execution and all under it, of every attempt, in plan order."""
        yield self
        for attempt in self.attempts:
            for step in (*attempt.discarded, *attempt.steps):
                yield from step.walk()

    def all_calls(self) -> list[Call]:
        return [call for each in self.walk() for attempt in each.attempts for call in attempt.calls]


@dataclass(eq=False, repr=False, slots=True)
class Trace:
    run_id: str
    spec: RunSpec
    created_at: float
    status: RunStatus = "queued"
    failure: Failure | None = None
    routing: dict[str, str] = field(default_factory=dict)
    executions: dict[str, Execution] = field(default_factory=dict)
    calls: dict[str, Call] = field(default_factory=dict)
    """In the order in which they started."""
    edited: bool = False
    """A person changed a plan, an instruction, an output, a model or a persona on the way."""
    raised_limits: Limits | None = None
    stepping: bool = False
    starts: int = 0
    """How often work on it has begun: more than once if it was resumed, or taken over."""
    rested_t: float = 0
    """When it last came to rest, other than by being interrupted."""
    seq: int = 0
    t: float = 0
    at: float = 0
    """`seq`, `t` and `at` are those of the latest event."""

    @property
    def squad(self) -> Squad:
        return self.spec.squad

    @property
    def limits(self) -> Limits:
        return self.raised_limits or self.squad.limits

    @property
    def root(self) -> Execution:
        return self.executions[ROOT]

    @property
    def live(self) -> bool:
        return self.status in LIVE

    @property
    def orchestrated(self) -> bool:
        """Whether Elroi ran it. Another program's trace has no plan, gate, attempts or breaker to show."""
        return self.spec.received is None

    @property
    def gaps(self) -> str:
        """What the record lacks of its calls' contexts and replies, with the cure. Usually nothing."""
        return self.spec.received.gaps if self.spec.received else ""

    @property
    def simulated(self) -> bool:
        """Whether any of it is, or is going to be, simulated."""
        return any(map(is_simulated, (*self.routing.values(), *(c.model for c in self.calls.values()))))

    @property
    def scripted(self) -> bool:
        """Whether any of its replies is scripted."""
        return any(call.scripted for call in self.calls.values())

    @property
    def steps(self) -> list[Execution]:
        return list(self.root.walk())[1:]

    @property
    def holds(self) -> list[Hold]:
        """Where the run waits for a person now, in plan order."""
        return [hold for each in self.root.walk() for hold in each.holds if hold.until is None]

    @property
    def approvals(self) -> list[Approval]:
        """The calls to tools that wait for a person's decision now."""
        asked = (approval for call in self.calls.values() for approval in call.approvals.values())
        return [each for each in asked if each.decision is None] if self.status == "paused" else []

    @property
    def best_rejected(self) -> Attempt | None:
        """The rejected attempt with the highest score. `outcome` decides when it stands for the run."""
        rejected = [attempt for attempt in reversed(self.root.attempts) if attempt.outcome == "rejected"]
        return max(rejected, key=lambda a: -1 if a.score is None else a.score, default=None)

    def step(self, name: str) -> Execution:
        """Return a step by name: `s2` is the latest of that id, and `s2@1` that of attempt 1."""
        step_id, _, attempt = name.strip().partition("@")
        steps = [step for step in self.steps if all(e.status != "discarded" for e in step.lineage)]
        for step in reversed(steps):
            if step.id == step_id and attempt in ("", str(step.run_attempt)):
                return step
        several = len(self.root.attempts) > 1
        known = ", ".join(f"{s.id}@{s.run_attempt}" if several else s.id for s in steps)
        cure = f"Its steps are {known}." if known else "It has no steps."
        raise NotFoundError(f"Run {self.run_id[:8]} has no step {name}. {cure}")
