"""Finds the cheapest model for each agent of a squad, and writes it to the squad's file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import ClassVar

from elroi.errors import InputError
from elroi.experiments import designer, testing
from elroi.experiments.grading import Grade
from elroi.experiments.searches import control
from elroi.experiments.searches.lab import Lab
from elroi.experiments.searches.model_search import Choice, Measure, ModelSearch, Tried, fewest_cases
from elroi.experiments.searches.optimize_result import OptimizeResult, TriedChoice
from elroi.experiments.searches.search import Plan, Search, Workload, source_of
from elroi.models.client import ModelClient
from elroi.models.interface import Usage
from elroi.service.jobs import Keys
from elroi.squad.cases import Case
from elroi.squad.library.saving import ConflictError, save_edit
from elroi.squad.library.versions import Version
from elroi.squad.loader import load_squad
from elroi.squad.schema import Squad
from elroi.text import units
from elroi.trace.experiment import Design
from elroi.trace.outcome import final_answer
from elroi.trace.totals import add_up
from elroi.trace.trace import Call, Trace

DEFAULT_MAX_DROP = 5.0

# Measured on the simulation of `benchmarks/optimize.py`.
_CASES_SCREENED = 0.55
_CONFIRMING_RUNS = 2.6
_SHARE_OF_A_RUN = 0.6


class Optimizing(Search[OptimizeResult]):
    kind: ClassVar = "optimize"
    result: ClassVar = OptimizeResult

    candidates: dict[str, str]
    """From each name as it was given to the model that answers."""
    rates: dict[str, tuple[float, float]]
    """Dollars for a token in and a token out, of each model whose price is known."""
    max_drop: float
    remarks: tuple[str, ...] = ()

    @property
    def models(self) -> Sequence[str]:
        return list(self.candidates.values())

    def workload(self, design: Design, cases: Sequence[Case]) -> Workload:
        choices = self._choices(design)
        runs = len(cases) * (1 + _CASES_SCREENED * choices + _CONFIRMING_RUNS)
        return Workload(round(runs) if choices else 0, _SHARE_OF_A_RUN)

    def run(self, lab: Lab) -> OptimizeResult:
        trials = _Trials(self, lab)
        if self._choices(lab.design):
            trials.carry_out()
        return trials.findings()

    def price(self, calls: Iterable[Call], model: str | None = None) -> float:
        """Return what some calls cost, or would on another model.

        No discount for a cached prompt counts: a search repeats its prompts, and production does not.
        """
        total = 0.0
        for call in calls:
            (rate_in, rate_out), used = self.rates.get(model or call.model, (0, 0)), add_up([call])
            total += used.input_tokens * rate_in + used.output_tokens * rate_out
        return total

    def _choices(self, design: Design) -> int:
        """Return how many pairs of an agent and a model could be cheaper, before any token is counted."""
        variant = design.variants[0]
        squad, count = variant.squad, 0
        for agent in squad.members:
            asked = (squad.model_of(agent), agent.planning_model)
            own = [self.rates[variant.routing[name]] for name in asked if name in variant.routing]
            others = (self.rates[model] for model in self.models)
            count += sum(any(new[0] < old[0] or new[1] < old[1] for old in own) for new in others)
        return count


class _Trials:
    """Runs and grades the choices that the search asks for, and reports how it stands."""

    def __init__(self, settings: Optimizing, lab: Lab) -> None:
        self._settings, self._lab = settings, lab
        self._squad = lab.design.variants[0].squad
        self._search = ModelSearch(self._measure, len(lab.cases), settings.max_drop)
        self._present: list[Trace] = []
        self._agents: list[str] = []
        self._share_done = 0.0

    def carry_out(self) -> None:
        self._lab.report("Running the squad as it is", 0, self.findings())
        self._present = self._lab.map(self._lab.run, self._lab.cases)
        if all(final_answer(trace) is None for trace in self._present):
            failure = next((trace.failure.message for trace in self._present if trace.failure), "")
            raise InputError(f"The squad as it is answers none of its cases, so mend that first. {failure}")
        options = self._options()
        self._agents = list(options)
        self._search.run(options)

    def findings(self) -> OptimizeResult:
        tried = [self._described(each) for each in self._search.tried if each.measures]
        last = next((each for each in reversed(tried) if each.fresh), None)
        confirmed = last if last and last.verdict == "confirmed" else None
        present = {agent.id: self._squad.model_of(agent) for agent in self._squad.agents}
        return OptimizeResult(
            models=present | (confirmed.changes if confirmed else {}),
            confirmed=confirmed is not None,
            saving=confirmed.saving if confirmed else 0,
            present=present,
            max_drop=self._settings.max_drop,
            confirmation=last,
            tried=tried,
            remarks=list(self._settings.remarks),
        )

    def _options(self) -> dict[str, list[str]]:
        """Return each agent's cheaper models for the tokens that it used, the cheapest and the last agent first."""
        calls: dict[str, list[Call]] = defaultdict(list)
        places: dict[str, list[float]] = defaultdict(list)
        for trace in self._present:
            own = [call for call in trace.calls.values() if call.kind != "judge" and not call.reused]
            for call in own:
                calls[call.execution.agent.id].append(call)
            for place, agent in enumerate(dict.fromkeys(call.execution.agent.id for call in own)):
                places[agent].append(place)
        options, settings = {}, self._settings
        for agent in sorted(places, key=lambda agent: fmean(places[agent]), reverse=True):
            prices = {
                name: settings.price(calls[agent], model) for name, model in settings.candidates.items()
            }
            now = settings.price(calls[agent])
            options[agent] = sorted((name for name in prices if prices[name] < now), key=prices.__getitem__)
        return options

    def _measure(self, choice: Choice, cases: Sequence[int], trial: int) -> list[Measure]:
        lab = self._lab
        self._report()
        models = {agent: self._settings.candidates[name] for agent, name in choice.items()}

        def measured(index: int) -> Measure:
            case, parent = lab.cases[index], None if trial else self._present[index]
            trace = (
                parent if parent and not choice else lab.run(case, models=models, repeat=trial, reuse=parent)
            )
            grade = lab.grade(trace, case, scoring="final" if lab.design.judge else "if_asked")
            return Measure(_score(grade, trace), self._settings.price(_paid_for(trace, parent)))

        return lab.map(measured, cases)

    def _report(self) -> None:
        now = self._search.tried[-1] if self._search.tried else self._search.present
        if now.fresh:
            doing, share = "Confirming on fresh runs", 0.7 + 0.1 * now.trials
        elif now.choice:
            agent, model = list(now.choice.items())[-1]
            doing = f"Trying {model} for {self._squad.agent(agent).name}"
            share = 0.15 + 0.55 * self._agents.index(agent) / len(self._agents)
        else:
            doing, share = "Scoring the squad as it is", 0.1
        self._share_done = max(self._share_done, share)
        self._lab.report(doing, self._share_done, self.findings())

    def _described(self, tried: Tried) -> TriedChoice:
        """Return a choice's figures. One that ran on some of the cases is placed by how it differed on those."""
        present, difference, saving = self._search.present, tried.difference, tried.saving()
        scores, mean = present.scores.values(), difference.mean
        return TriedChoice(
            changes={a.id: tried.choice[a.id] for a in self._squad.agents if a.id in tried.choice},
            verdict=tried.verdict,
            fresh=tried.fresh,
            cases=difference.cases,
            trials=tried.trials,
            score=None if mean is None or not scores else min(100, max(0, fmean(scores) + mean)),
            mean=mean,
            interval=difference.interval if tried.choice else None,
            cost=present.cost() * (1 - saving),
            saving=saving,
        )


def _score(grade: Grade, trace: Trace) -> float | None:
    """Return a run's score: 0 for an error or a failed check, so that neither can hide, and 100 for checks alone."""
    if grade.faults:
        return 0
    if grade.outcome in ("error", "outage"):
        return 0 if trace.failure else None
    return 100 * grade.passed if grade.score is None else grade.score


def _paid_for(trace: Trace, parent: Trace | None) -> list[Call]:
    """Return a run's own calls, and those of its parent that it reused."""
    reused = {call.reused_from for call in trace.calls.values()}
    inherited = [c for c in parent.calls.values() if f"{parent.run_id}/{c.key}" in reused] if parent else []
    return [*trace.calls.values(), *(inherited if parent is not trace else ())]


def plan_optimize(
    squad: Squad,
    cases: Sequence[Case],
    models: Sequence[str],
    *,
    max_drop: float = DEFAULT_MAX_DROP,
    cases_file: str = "",
    judge: str | None = None,
    variables: Mapping[str, str] | None = None,
    keys: Keys = None,
) -> Plan[OptimizeResult]:
    """Return the search for a squad's cheapest models. Raises, before anything is spent, where it cannot work."""
    designer.checked_drop(max_drop)
    if not (names := [name.strip() for name in models if name.strip()]):
        raise InputError("Name the models to choose from, such as fast and strong, or PROVIDER/MODEL.")
    client = designer.planning_client(keys)
    design = testing.plan_test(
        squad, cases, cases_file=cases_file, judge=judge, variables=variables, keys=keys
    ).design
    if judge is not None:
        design = design.model_copy(update={"judge": client.resolve(judge)})
        designer.require_same_world(design, design.judge)
    first_names = {client.resolve(name): name for name in reversed(names)}
    candidates = {name: model for model, name in reversed(first_names.items())}
    for model in candidates.values():
        designer.require_same_world(design, model)
    rates = _rates(design, candidates.values(), client)
    graded = [case for case in cases if design.judge or case.checks]
    if not graded:
        raise InputError(
            "Nothing here tells a good answer from a poor one, so any model would do. Give the cases `expected`, "
            "`criteria` or `checks`, or turn the squad's quality gate on."
        )
    remarks = list(design.notes)
    if len(graded) < len(cases):
        remarks.append(
            f"Left out: {units.plural(len(cases) - len(graded), 'case')} with nothing to judge by."
        )
    if len(graded) < (fewest := fewest_cases(max_drop)):
        remarks.append(
            f"With {units.plural(len(graded), 'case')}, even a model that is just as good cannot be confirmed "
            f"within {max_drop:g} points. That takes at least {fewest:,}: add cases, or allow a larger drop."
        )
    if unpriced := [model for model in design.variants[0].gate_routing.values() if model not in rates]:
        remarks.append(
            f"There is no price for the judge, {unpriced[0]}, so costs and savings are the agents' alone."
        )
    search = Optimizing(
        candidates=candidates, rates=rates, max_drop=max_drop, remarks=tuple(remarks), source=source_of(squad)
    )
    return Plan(search, design, graded)


def remarks_of(plan: Plan[OptimizeResult]) -> Sequence[str]:
    """Return what a user should know before a search starts."""
    return plan.search.remarks if isinstance(plan.search, Optimizing) else ()


def _rates(design: Design, candidates: Iterable[str], client: ModelClient) -> dict[str, tuple[float, float]]:
    if design.simulated:
        raise InputError(
            "Simulated models have no price, so none is cheaper than another. Set a provider's key, and choose "
            "among real models."
        )
    variant = design.variants[0]
    needed = list(dict.fromkeys((*candidates, *variant.routing.values())))
    if unpriced := [model for model in needed if not client.priced(model)]:
        raise InputError(
            f"There is no price for {units.listed(unpriced)}, so Elroi cannot tell which choice is cheaper. Give it "
            f"in config.yaml, in dollars for a million tokens: prices: {{{unpriced[0]}: {{input: 1, output: 4}}}}"
        )

    def rate(model: str, tokens_in: int, tokens_out: int) -> float:
        return (client.cost(model, Usage(input_tokens=tokens_in, output_tokens=tokens_out)) or 0) / 1000

    priced = filter(client.priced, (*needed, *variant.gate_routing.values()))
    return {model: (rate(model, 1000, 0), rate(model, 0, 1000)) for model in priced}


def is_applied(result: OptimizeResult, squad: Squad) -> bool:
    """Whether a squad has the models that were confirmed."""
    own = {agent.id: (agent.model, agent.planning_model) for agent in squad.agents}
    return result.confirmed and all(own.get(agent) == (name, None) for agent, name in result.changes.items())


def is_outdated(result: OptimizeResult, squad: Squad) -> bool:
    """Whether a squad is no longer the one that was searched."""
    return control.design_of(result.id).variants[0].squad_version != squad.version


def apply_models(result: OptimizeResult, squad: Squad) -> Version | None:
    """Write the confirmed models to a squad's file, as a new version. With none to write, nothing happens."""
    from elroi.squad.form_edits import set_agent_field

    def edit(text: str) -> str:
        for agent, model in result.changes.items():
            # The model that was confirmed wrote a manager's plans too.
            text = set_agent_field(
                set_agent_field(text, agent, "model", model), agent, "planning_model", None
            )
        return text

    if not result.confirmed or is_applied(result, squad):
        return None
    if is_outdated(result, squad):
        raise ConflictError(
            f"{squad.name} has changed since this search, so its models were not written. Search again."
        )
    return save_edit(squad, edit, f"Cheaper models for {units.listed(list(result.changes))}")


def apply_if_confirmed(result: OptimizeResult, file: Path) -> OptimizeResult:
    """Save a confirmed result to a squad's file, and return it marked as applied."""
    if not result.confirmed:
        return result
    version = apply_models(result, load_squad(file))
    return result.model_copy(update={"applied": True, "version": version and version.number})
