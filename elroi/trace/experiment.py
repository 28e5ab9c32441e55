"""What is stored of an experiment: its design, which never changes, and the result of each trial."""

from dataclasses import dataclass
from typing import Literal
from uuid import UUID, uuid5

from pydantic import Field

from elroi.models.interface import OUTAGES, PERMANENT
from elroi.squad.cases.case import Case
from elroi.squad.schema import Agent, Check, Part, QualityGate, Squad
from elroi.trace.spec import RunSpec

FORMAT = 1
DEFAULT_PASS_MARK = 70.0

Kind = Literal["experiment", "quick", "test"]
Outcome = Literal["passed", "rejected", "error", "outage", "edited"]
"""`rejected` is a poor answer, `error` no answer through the squad's own fault, `outage` the provider's."""

Status = Literal["running", "judging", "done", "stopped", "capped", "halted", "failed", "interrupted"]

HALTING = OUTAGES & PERMANENT
"""The failures that every later run would meet too, until a person mends them."""
MENDABLE = OUTAGES | {"bad_request", "settings"}
"""The failures that a resumed experiment runs again."""


class Variant(Part):
    name: str
    squad: Squad
    """As it runs: with its placeholders filled, and with its own gate."""
    squad_version: str
    models: dict[str, str] = Field(default_factory=dict)
    """By agent id, over the squad's own. `*` stands for every agent."""
    routing: dict[str, str] = Field(default_factory=dict)
    """From each model that its agents ask for to the one that answers."""
    gate_routing: dict[str, str] = Field(default_factory=dict)
    """The same for its gate's judge."""

    @property
    def all_routing(self) -> dict[str, str]:
        return self.routing | self.gate_routing

    def model_of(self, agent: Agent) -> str | None:
        """The model that writes an agent's output."""
        return self.routing.get(RunSpec(squad=self.squad, prompt="", models=self.models).model_for(agent))


class Design(Part):
    format: int = FORMAT
    kind: Kind
    name: str
    variants: tuple[Variant, ...]
    trials: int
    judge: str
    """The grader, as a resolved name. Empty in a test where nothing is judged."""
    minimum: float
    """The lowest score that the named squad's gate accepts. 0 where that is off."""
    judges_all: bool = True
    """Read only where `graded_after` is false. If false, only the cases that ask for a judge get one."""
    variables: dict[str, str] = Field(default_factory=dict)
    simulated: bool
    graded_after: bool = False
    """False in what release 0.1.0 began. There a common gate did the grading, and saw what each case expected."""
    criteria: str = ""
    checks: tuple[Check, ...] = ()
    """Those of the named squad's gate, which every variant's answers are held to."""
    cases_file: str = ""
    subset: str = ""
    """Which of the file's cases it runs, in words. Empty for all of them."""
    tenant: str = "default"
    """Whose its runs are."""
    aside: bool = False
    """It served another test, as its baseline or its second runs, and says nothing of how the squad stands."""
    second_run_of: str = ""
    positions: tuple[int, ...] = ()
    """The id of the test whose doubtful cases it runs again, and where they stand among that one's."""
    max_drop: float | None = None
    """The question that it asks: is each variant no worse than the first by more than this many points?"""
    notes: tuple[str, ...] = ()
    """Where its runs could not be those of production."""

    @property
    def shared_criteria(self) -> str:
        gate = None if self.graded_after or self.criteria else self.variants[0].squad.quality_gate
        return gate.criteria if gate else self.criteria

    def pass_mark(self, case: Case) -> float:
        return pass_mark(self.minimum, case)

    def squad_for(self, variant: Variant, case: Case) -> Squad:
        """Return the squad that runs a case. An experiment ends the way that it began, so as not to mix two."""
        gate: QualityGate | None = variant.squad.quality_gate
        if self.graded_after:
            return variant.squad
        if gate is None or not (self.judges_all or needs_judge(case)):
            return variant.squad.model_copy(update={"quality_gate": None})
        gate = gate.model_copy(update={"criteria": criteria_for(gate.criteria, case)})
        return variant.squad.model_copy(update={"quality_gate": gate})


class Rubric(Part):
    """Edited criteria, by which stored answers were judged again."""

    model: str
    criteria: str
    cases: dict[int, Case] = Field(default_factory=dict)
    """The cases that differ from the experiment's, by position."""


def pass_mark(minimum: float, case: Case) -> float:
    """Return the score that passes a case. Its own criteria count even where the gate accepts anything."""
    return minimum or (DEFAULT_PASS_MARK if needs_judge(case) else 0)


def criteria_for(shared: str, case: Case) -> str:
    return "\n\n".join(text for text in (shared, case.criteria) if text.strip())


def needs_judge(case: Case) -> bool:
    return bool(case.criteria.strip() or case.expected.strip())


def trial_run_id(experiment_id: str, variant: int, case: int, repeat: int) -> str:
    """Return the id of a trial's one possible run, so that no crash can make it run twice."""
    return str(uuid5(UUID(experiment_id), f"{variant}/{case}/{repeat}"))


@dataclass(frozen=True, slots=True)
class Trial:
    """One finished run. `variant`, `case_index` and `repeat` count from 0."""

    run_id: str
    variant: int
    case_index: int
    repeat: int
    outcome: Outcome
    answered: bool
    checks_passed: bool
    first_score: float | None
    score: float | None
    attempts: int
    input_tokens: int
    output_tokens: int
    estimated: bool
    counted: bool
    """The provider counted every finished call. Only a call that was cut short may then be an estimate."""
    cost: float | None
    latency_ms: float | None
    failure_kind: str | None
    mark: bool | None = None
    """Whether a person found the answer good."""
    grading_tokens: int = 0
    grading_cost: float | None = None
    """What the grader took, which is no part of the run's own figures."""
    scripted: bool = False
    """A reply in its run, or any judge's verdict on it, is scripted."""

    @property
    def can_run_again(self) -> bool:
        """Whether a failure of the provider, or of the grader, kept it from a result."""
        ungraded = self.outcome == "error" and self.only_lacks_a_verdict
        return self.outcome != "edited" and (self.failure_kind in MENDABLE or ungraded)

    @property
    def only_lacks_a_verdict(self) -> bool:
        """Whether it has an answer, and failed because a judge could not score that."""
        failed = self.outcome in ("outage", "error") and self.failure_kind != "limit"
        return failed and self.answered and self.score is None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True, slots=True)
class TrialText:
    answer: str
    """The one that `Trial.score` is for, which may be a rejected one."""
    feedback: str
    reason: str
    """Why the trial did not pass."""


@dataclass(frozen=True, slots=True)
class Rescore:
    """What another judge made of a trial's stored answers."""

    run_id: str
    first_score: float | None
    score: float
    feedback: str
    cost: float | None


@dataclass(frozen=True)
class Experiment:
    """How an experiment stands now."""

    id: str
    created_at: float
    kind: Kind
    name: str
    simulated: bool
    total: int
    done: int
    concurrency: int
    max_cost: float | None
    status: Status
    note: str
    """Why its last stretch of work ended early."""
    judging: str | None
    stopping: bool
    seconds_left: float | None
    squad_id: str = ""
    cases_file: str = ""
    verdict: str | None = None
    """In a few words. None until a list has asked for it."""
    outages: int = 0
    """Finished runs that met a provider's failure, and can be run again."""
    scripted: bool = False
    """Any of its trials or runs is."""

    @property
    def live(self) -> bool:
        return self.status in ("running", "judging")

    @property
    def complete(self) -> bool:
        return self.done >= self.total
