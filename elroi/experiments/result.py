"""An experiment's result: the one object that pages, the terminal and exports draw."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from elroi.experiments import conclusion, statistics
from elroi.experiments.statistics import Summary
from elroi.redaction import redact_text
from elroi.squad.cases.case import Case
from elroi.text import excerpt, units
from elroi.text.units import plural
from elroi.trace.experiment import DEFAULT_PASS_MARK, Design, Experiment, Rescore, Rubric, Trial
from elroi.trace.feedback import JudgeAgreement

Axis = Literal["cost", "tokens", "latency"]

OLD_GRADING = (
    "Scored the old way: the squad's own quality gate saw each case's expected answer and criteria, and its "
    "retries had hints that production never gets. Final scores and pass rates may be too high. Run it anew to "
    "be sure."
)


@dataclass(frozen=True)
class CaseRow:
    """A row of the heat map."""

    index: int
    case: Case
    cells: Sequence[Summary]
    """One for each variant."""

    @property
    def title(self) -> str:
        return case_title(self.case)

    @cached_property
    def spread(self) -> float:
        """How far the variants disagree, in points. Passing where another fails counts as 100."""
        rates = [100 * cell.pass_rate for cell in self.cells if cell.pass_rate is not None]
        scores = [score for cell in self.cells if (score := cell.mean_first_score) is not None]
        return sum(max(values, default=0) - min(values, default=0) for values in (rates, scores))


@dataclass(frozen=True)
class Comparison:
    experiment: Experiment
    design: Design
    cases: Sequence[Case]
    trials: Sequence[Trial]
    """Every finished one, as `judge` scored it."""
    judge: str
    other_judges: Mapping[str, int] = field(default_factory=dict)
    """The models that have judged its answers again, and how many."""
    unjudged: int = 0
    """Answers that `judge` has yet to score."""
    judging_cost: float | None = None
    """Of judging the answers again, which no variant's cost includes."""

    @property
    def rejudged(self) -> bool:
        return self.judge != self.design.judge

    @property
    def names(self) -> list[str]:
        return [variant.name for variant in self.design.variants]

    @cached_property
    def summaries(self) -> list[Summary]:
        """The figures of each variant."""
        return [Summary([t for t in self._kept if t.variant == index]) for index in range(len(self.names))]

    @cached_property
    def differences(self) -> list[statistics.PairedDifference]:
        return statistics.differences([summary.case_scores for summary in self.summaries])

    @cached_property
    def verdict(self) -> conclusion.Conclusion:
        return conclusion.verdict(self.names, self.summaries, self.differences, self.experiment.complete)

    @property
    def headline(self) -> str:
        """The result in a few words, for a list."""
        if self.design.kind == "test":
            return f"{self.summaries[0].passed:,} of {self.experiment.total:,} passed"
        return conclusion.headline(self.names, self.verdict)

    @property
    def grading_tokens(self) -> int:
        return sum(trial.grading_tokens for trial in self.trials)

    @property
    def grading_cost(self) -> float | None:
        """What the grader cost, which no variant's cost includes."""
        costs = [trial.grading_cost for trial in self.trials if trial.grading_tokens]
        return None if None in costs else sum(cost or 0 for cost in costs)

    @cached_property
    def rows(self) -> list[CaseRow]:
        """The heat map's rows, in the order of the cases."""
        cells: defaultdict[tuple[int, int], list[Trial]] = defaultdict(list)
        for trial in self._kept:
            cells[trial.case_index, trial.variant].append(trial)
        variants = range(len(self.names))
        return [
            CaseRow(index, case, [Summary(cells.get((index, variant), ())) for variant in variants])
            for index, case in enumerate(self.cases)
        ]

    @property
    def disagreements_first(self) -> list[CaseRow]:
        return sorted(self.rows, key=lambda row: -row.spread)

    def points(self, axis: Axis) -> dict[int, tuple[float, float]]:
        """Return by variant what a run takes, and the mean first-attempt score. Unknown ones are left out."""
        found = {}
        for index, summary in enumerate(self.summaries):
            figure = {"cost": "mean_cost", "tokens": "mean_tokens", "latency": "median_latency_ms"}[axis]
            price, quality = getattr(summary, figure), summary.mean_first_score
            if price is not None and quality is not None:
                found[index] = (price, quality)
        return found

    def frontier(self, axis: Axis) -> list[int]:
        """The variants unbeaten on price and score. One whose provider counts no tokens is never cheapest."""
        points = self.points(axis).items()
        return statistics.frontier(
            {i: p for i, p in points if axis == "latency" or self.summaries[i].counted}
        )

    @property
    def agreement(self) -> JudgeAgreement:
        bar = self.design.minimum or DEFAULT_PASS_MARK
        pairs = [(t.score >= bar, t.mark) for t in self._kept if t.mark is not None and t.score is not None]
        return JudgeAgreement.of(pairs)

    @property
    def warnings(self) -> list[str]:
        found = [] if self.design.graded_after else [OLD_GRADING]
        found += design_warnings(self.design, self.judge.partition(" (")[0])
        for name, summary in zip(self.names, self.summaries, strict=True):
            if outages := summary.count("outage"):
                kinds = sorted({t.failure_kind or "" for t in summary.trials if t.outcome == "outage"})
                found.append(
                    f"{name}: {plural(outages, 'run')} met a provider's outage ({', '.join(kinds).replace('_', ' ')}). "
                    "That counts against the pass rate, and says nothing of the answers. Resume runs them again."
                )
            hidden = sum(t.first_score is None and t.score is not None for t in summary.trials)
            if hidden and self.design.kind != "test" and not self.rejudged:
                found.append(
                    f"{name}: in {plural(hidden, 'run')} the first answer failed a check and has no score, "
                    "so the mean of the others flatters it."
                )
            if not summary.counted:
                found.append(
                    f"{name}: a provider gave no token counts, so its tokens and cost are estimates."
                )
        if edited := len(self.trials) - len(self._kept):
            found.append(f"Left out, because a person edited them on the way: {plural(edited, 'run')}.")
        if self.unjudged:
            found.append(
                f"{self.judge} has not scored {plural(self.unjudged, 'answer')}. "
                "For those, pass or fail stays as the first judge had it."
            )
        return found

    def under(self, rubric: Rubric) -> "Comparison":
        """Return this result with edited criteria in place of its own, and no score changed yet."""
        cases = [rubric.cases.get(index, case) for index, case in enumerate(self.cases)]
        return replace(self, cases=cases, design=self.design.model_copy(update={"criteria": rubric.criteria}))

    def judged_by(self, judge: str, rescores: Mapping[str, Rescore]) -> "Comparison":
        trials = [self._rescored(trial, rescores.get(trial.run_id)) for trial in self.trials]
        unjudged = sum(trial.answered and trial.run_id not in rescores for trial in self._kept)
        costs = [rescore.cost for rescore in rescores.values() if rescore.cost is not None]
        cost = sum(costs) if len(costs) == len(rescores) else None
        return replace(self, trials=trials, judge=judge, unjudged=unjudged, judging_cost=cost)

    def why_failed(self, trial: Trial, stored_reason: str) -> str:
        """Return why a trial failed. A stored reason that rests on the first judge's score is worded anew."""
        if trial.outcome == "passed":
            return ""
        if self.rejudged and trial.outcome == "rejected" and trial.checks_passed and trial.score is not None:
            return conclusion.low_score(trial.score, self.design.pass_mark(self.cases[trial.case_index]))
        return stored_reason

    def _rescored(self, trial: Trial, rescore: Rescore | None) -> Trial:
        if rescore is None:
            return replace(trial, first_score=None, score=None)
        outcome = trial.outcome
        if outcome in ("passed", "rejected") or trial.only_lacks_a_verdict:
            good = trial.checks_passed and rescore.score >= self.design.pass_mark(
                self.cases[trial.case_index]
            )
            outcome = "passed" if good else "rejected"
        return replace(trial, first_score=rescore.first_score, score=rescore.score, outcome=outcome)

    @cached_property
    def _kept(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.outcome != "edited"]


def case_title(case: Case) -> str:
    return excerpt(case.name or case.prompt, 120)


def matched(cases: Sequence[Case], others: Sequence[Case]) -> dict[int, int]:
    """Return where each case stands among `others`, which may be edited or in another order.

    Two cases are the same if they ask the same. Among several that do, the name decides, and then the order.
    """
    found: dict[int, int] = {}
    for by_name in (True, False):
        free: defaultdict[object, deque[int]] = defaultdict(deque)
        taken = set(found.values())
        for index, case in enumerate(others):
            if index not in taken:
                free[_asks(case), by_name and case.name].append(index)
        for index, case in enumerate(cases):
            if index not in found and (same := free[_asks(case), by_name and case.name]):
                found[index] = same.popleft()
    return dict(sorted(found.items()))


def _asks(case: Case) -> str:
    return redact_text(case.model_dump_json(include={"prompt", "history", "files"}))


def design_warnings(design: Design, judge: str) -> list[str]:
    """What is worth knowing before the first run."""
    writers = [
        {agent.id for agent in variant.squad.members if variant.model_of(agent) == judge}
        for variant in design.variants
    ]
    # A judge that has the same part in every variant favours none of them.
    if design.simulated or all(each == writers[0] for each in writers):
        return list(design.notes)
    own = [variant.name for variant, each in zip(design.variants, writers, strict=True) if each]
    return [
        *design.notes,
        f"The judge, {judge}, also writes answers (in {units.listed(own)}), and models tend to favour "
        "their own answers. Choose another judge.",
    ]
