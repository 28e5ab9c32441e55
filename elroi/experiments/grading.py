"""Grades a run that has ended against a case. The run itself never sees what the case expects."""

from dataclasses import dataclass, field
from typing import Literal

from elroi.engine.budget import Budget
from elroi.engine.contexts import judge_context
from elroi.engine.gate.checks import failed_checks
from elroi.engine.parsers.verdicts import Verdict, read_verdict
from elroi.errors import ElroiError, InputError
from elroi.experiments.conclusion import low_score
from elroi.models.client import ModelClient
from elroi.models.interface import OUTAGES, is_simulated
from elroi.service import side_runs
from elroi.squad.cases import Case
from elroi.squad.schema import Check, QualityGate, Squad
from elroi.trace.events import Failure
from elroi.trace.experiment import Outcome, criteria_for, needs_judge, pass_mark
from elroi.trace.outcome import final_attempt, first_attempt, why_unanswered
from elroi.trace.totals import Totals, add_up
from elroi.trace.trace import Attempt, Trace

Scoring = Literal["final", "both", "if_asked", "free", "gate"]
"""Which answers get a score.

`final`: the one that stands for the run. `both`: the first too. `if_asked`: the final one, where the case has
`expected` or `criteria`. `free`: those that need no call. `gate`: the run's own scores, whatever it was asked.
"""


class GradingStopped(ElroiError):
    """A spending cap or a stop came before the verdict. Grading the run again takes it up from there."""


class NoVerdict(ElroiError):
    """The grader failed, or gave no usable score."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass(frozen=True)
class Grader:
    """The model that scores answers, and what it holds every answer to beside a case's own demands."""

    model: str
    """A resolved name."""
    client: ModelClient
    criteria: str = ""
    checks: tuple[Check, ...] = ()
    minimum: float = 0
    experiment: str | None = None
    """The experiment in whose spending its calls count."""
    budget: Budget | None = None
    """A cap that its calls share. With none, each is held to the limits of the run's squad."""
    again: bool = False
    """It gives a second opinion, so no earlier verdict stands in for its own."""

    @classmethod
    def of(
        cls,
        squad: Squad,
        client: ModelClient,
        judge: str | None = None,
        *,
        experiment: str | None = None,
        budget: Budget | None = None,
    ) -> "Grader":
        """Return the grader of a squad with its placeholders filled: its gate's judge, or else `judge`."""
        gate = squad.quality_gate or QualityGate(min_axioma_score=0)
        model = client.resolve(gate.judge if judge is None else judge)
        return cls(model, client, gate.criteria, gate.checks, gate.min_axioma_score, experiment, budget)


@dataclass(frozen=True)
class Grade:
    outcome: Outcome
    reason: str
    """Why it did not pass."""
    score: float | None
    first_score: float | None
    feedback: str
    faults: tuple[str, ...]
    """The checks that failed, in words."""
    failure: Failure | None
    """The run's, or else the grader's."""
    spent: Totals
    """By the grader, now or when the same grade was first asked for."""
    scripted: bool = False
    """The verdict is."""

    @property
    def passed(self) -> bool:
        return self.outcome == "passed"


async def grade(
    trace: Trace, case: Case, grader: Grader, *, scoring: Scoring = "final", repeat: int = 0
) -> Grade:
    """Return how a run that has ended did on a case. Await it on the runs' loop.

    Asking again costs nothing, also after a crash; another `repeat` is a new, independent verdict. A grader that
    fails gives the outcome `outage` or `error`. Raises `GradingStopped` at the cap.
    """
    final, failure = final_attempt(trace), None
    first = first_attempt(trace) or final
    faults = await _faults(final, case, grader) if final else ()
    scorer = Scorer(case, grader, repeat)
    verdicts: dict[Attempt | None, Verdict | None] = {}
    try:
        for attempt in filter(None, dict.fromkeys((final, first))):
            if scoring == "gate" or (scoring == "if_asked" and not needs_judge(case)):
                verdicts[attempt] = _gates_verdict(attempt)
            elif scoring == "both" or (attempt is final and scoring != "free"):
                verdicts[attempt] = await scorer.verdict(attempt)
            else:
                verdicts[attempt] = scorer.known(attempt)
    except NoVerdict as error:
        failure = error.failure
    verdict, earliest = verdicts.get(final), verdicts.get(first)
    score = verdict.score if verdict else None
    outcome, reason = _outcome(trace, faults, score, pass_mark(grader.minimum, case), failure)
    return Grade(
        outcome,
        reason,
        score,
        earliest.score if earliest else None,
        verdict.feedback if verdict else "",
        faults,
        failure if failure and reason.startswith(_NO_VERDICT) else trace.failure,
        scorer.spent,
        scorer.scripted,
    )


@dataclass
class Scorer:
    """Scores the answers of one run against one case, each wording once."""

    case: Case
    grader: Grader
    repeat: int = 0
    _verdicts: dict[str, Verdict] = field(default_factory=dict)
    _sides: list[Trace] = field(default_factory=list)

    @property
    def spent(self) -> Totals:
        return add_up(call for side in self._sides for call in side.calls.values())

    @property
    def scripted(self) -> bool:
        return any(side.scripted for side in self._sides)

    def known(self, attempt: Attempt) -> Verdict | None:
        """Return a verdict that needs no call: the gate's to the very same question, or one on the same words."""
        trace, judged = attempt.execution.trace, attempt.verdict
        gate, call = trace.squad.quality_gate, trace.calls.get(judged.call or "") if judged else None
        if gate and call and not (self.repeat or self.grader.again):
            asked = (call.model, gate.criteria.strip(), trace.spec.expected)
            if asked == (self.grader.model, self._criteria.strip(), self.case.expected):
                return _gates_verdict(attempt)
        return self._verdicts.get(_words(attempt))

    async def verdict(self, attempt: Attempt) -> Verdict:
        """Return the grader's verdict on an attempt's answer. Raises `NoVerdict` or `GradingStopped`."""
        if verdict := self.known(attempt):
            return verdict
        about, grader = attempt.execution.trace, self.grader
        if about.routing and about.simulated != is_simulated(grader.model):
            worlds = ("real", "simulated") if not about.simulated else ("simulated", "real")
            raise InputError(
                f"Run {about.run_id[:8]} is {worlds[0]} and {grader.model} is {worlds[1]}, and the two never mix "
                "in one figure. Choose another judge."
            )
        purpose: Literal["rejudge", "grading"] = "rejudge" if grader.again else "grading"
        spec = side_runs.side_spec(
            purpose, grader.model, about, attempt.execution.agent, experiment=grader.experiment
        )
        segments = judge_context(attempt, criteria=self._criteria, expected=self.case.expected)
        once = f"{attempt.number}/{self.repeat}"
        side = await side_runs.ask_for_verdict(spec, segments, grader.client, grader.budget, once=once)
        self._sides.append(side)
        if side.status != "accepted":
            if side.failure is None or side.failure.kind == "limit":
                raise GradingStopped(why_unanswered(side))
            raise NoVerdict(side.failure)
        verdict = self._verdicts[_words(attempt)] = read_verdict(side.root.output or "")
        return verdict

    @property
    def _criteria(self) -> str:
        return criteria_for(self.grader.criteria, self.case)


_NO_VERDICT = "The judge gave no verdict."


def _words(attempt: Attempt) -> str:
    return attempt.answer.output if attempt.answer else ""


def _gates_verdict(attempt: Attempt) -> Verdict | None:
    judged = attempt.verdict
    return Verdict(judged.score, judged.feedback) if judged and judged.score is not None else None


async def _faults(attempt: Attempt, case: Case, grader: Grader) -> tuple[str, ...]:
    gate = attempt.execution.trace.squad.quality_gate
    applied = gate.checks if gate and attempt.verdict else ()
    faults = list(attempt.verdict.failed_checks) if attempt.verdict else []
    faults += await failed_checks([c for c in grader.checks if c not in applied], _words(attempt), attempt)
    faults += await failed_checks(case.checks, _words(attempt), attempt, all_attempts=True)
    return tuple(dict.fromkeys(faults))


def _outcome(
    trace: Trace, faults: tuple[str, ...], score: float | None, mark: float, ungraded: Failure | None
) -> tuple[Outcome, str]:
    failure, last = trace.failure, trace.root.last
    if failure and failure.kind in OUTAGES:
        return "outage", failure.message
    # A step that an enforced gate rejects ends the run as an error: there is no answer to call poor.
    if trace.status != "accepted" and not (failure and last and last.outcome == "rejected"):
        return "error", failure.message if failure else why_unanswered(trace) or "The run has not ended."
    if ungraded:
        return "outage" if ungraded.kind in OUTAGES else "error", f"{_NO_VERDICT} {ungraded.message}"
    if faults:
        return "rejected", " ".join(faults)
    if score is not None and score < mark:
        return "rejected", low_score(score, mark)
    if failure:
        return "rejected", f"The squad's own quality gate rejected it. {why_unanswered(trace)}"
    return "passed", ""
