"""Turns what a user wants compared into a fair design with its likely cost, or refuses it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from elroi.engine.routing import asked_models, require_prices
from elroi.errors import InputError, SettingsError
from elroi.models.client import ModelClient, open_models
from elroi.models.interface import Usage, estimate_tokens, is_simulated
from elroi.service.case_files import mean_tokens
from elroi.service.jobs import Keys
from elroi.service.runs import agent_id
from elroi.squad.cases import Case
from elroi.squad.knowledge import entries_of
from elroi.squad.library.versions import Version, keep_version, versions_of
from elroi.squad.schema import QualityGate, Squad
from elroi.squad.variables import apply_variables, fill_variables
from elroi.store.database import open_database
from elroi.store.queue import queue_is_on
from elroi.store.workers import list_workers
from elroi.text import excerpt, units, well_formed
from elroi.text.units import listed
from elroi.trace.experiment import Design, Kind, Variant, needs_judge
from elroi.trace.spec import EVERY_AGENT, RunSpec

MAX_VARIANTS = 8
MAX_TRIALS = 100
_GUIDANCE_TOKENS = 150
_REPLY_TOKENS = 300
_VERDICT_TOKENS = 80
_PASSAGES_TOKENS = 1500


@dataclass(frozen=True)
class Contestant:
    """A variant as it is asked for."""

    name: str
    squad: Squad
    models: Mapping[str, str] = field(default_factory=dict)


def as_it_is(squad: Squad, models: Mapping[str, str] | None = None) -> Contestant:
    chosen = {a if a == EVERY_AGENT else agent_id(squad, a): m.strip() for a, m in (models or {}).items()}
    return Contestant(squad.name, squad, chosen)


def with_model(squad: Squad, model: str, agent: str = EVERY_AGENT) -> Contestant:
    return with_models(squad, {agent: model})


def with_models(squad: Squad, models: Mapping[str, str]) -> Contestant:
    """Return the variant in which these agents have these models. `*` stands for every other agent."""
    chosen = as_it_is(squad, models).models
    name = ", ".join(model if agent == EVERY_AGENT else f"{agent}={model}" for agent, model in chosen.items())
    return Contestant(name, squad, chosen)


def saved_version(versions: Sequence[Version], number: int) -> Contestant:
    for version in versions:
        if version.number == number:
            return Contestant(f"Version {number}", version.load())
    known = ", ".join(str(version.number) for version in versions[:20])
    cure = f"Its versions are {known}." if known else "Versions are kept once a squad is saved or run."
    raise InputError(f"The squad has no saved version {number}. {cure}")


def lead_alone(contestant: Contestant) -> Contestant:
    """The same lead on the same model, with nobody to delegate to."""
    squad = contestant.squad
    lead = squad.agent(squad.lead)
    if not squad.head.is_manager:
        raise InputError(f"{lead.name} has no subagents, so it works alone already. Leave that baseline out.")
    unplanned = {"plan": (), "answer_from": None}
    solo = {"subagents": (), "model": squad.model_of(lead), "planning_model": None}
    alone = lead.model_copy(update=solo | unplanned)
    models = {agent: model for agent, model in contestant.models.items() if agent in (EVERY_AGENT, lead.id)}
    return Contestant("Lead alone", squad.model_copy(update={"agents": (alone,), **unplanned}), models)


def variants_of(
    squad: Squad,
    path: Path | None,
    *,
    models: Sequence[Mapping[str, str]] = (),
    versions: Sequence[int] = (),
    against: Sequence[Squad] = (),
) -> list[Contestant]:
    """Return a variant for each choice of models, saved version of the squad at `path`, and other squad."""
    saved = []
    if versions and path:
        keep_version(squad)
        saved = versions_of(path.resolve().parent if path.is_file() else path.resolve())
    return [
        *(with_models(squad, choice) for choice in models),
        *(saved_version(saved, number) for number in versions),
        *map(as_it_is, against),
    ]


def needs_own_place(variants: Sequence[Contestant], *, with_lead_alone: bool) -> bool:
    """Whether the squad as it is must take part: a change means nothing without what it changes."""
    return not any(EVERY_AGENT in each.models for each in variants) or len(variants) + with_lead_alone < 2


def line_up(
    squad: Squad, variants: Sequence[Contestant], *, as_is: bool, with_lead_alone: bool
) -> list[Contestant]:
    """The variants, after the baselines that go with them."""
    own = as_is or needs_own_place(variants, with_lead_alone=with_lead_alone)
    found = [as_it_is(squad), *variants] if own else list(variants)
    return [lead_alone(found[0]), *found] if with_lead_alone else found


def design(
    squad: Squad,
    contestants: Sequence[Contestant],
    cases: Sequence[Case],
    model_client: ModelClient,
    *,
    kind: Kind = "experiment",
    trials: int = 1,
    judge: str | None = None,
    variables: Mapping[str, str] | None = None,
    name: str = "",
    cases_file: str = "",
    subset: str = "",
    max_drop: float | None = None,
) -> Design:
    """Return an experiment's design. Each variant runs as it is, and is graded by the gate of `squad`."""
    if kind != "test" and not 2 <= len(contestants) <= MAX_VARIANTS:
        raise InputError(
            f"A comparison takes from 2 to {MAX_VARIANTS} variants, and this has {len(contestants)}."
        )
    if not cases:
        raise InputError("There are no cases to run. Add at least one.")
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"The number of trials must be from 1 to {MAX_TRIALS}.")
    values = dict(variables or {})
    elsewhere = {name for each in contestants for name in each.squad.variables} - set(squad.variables)
    apply_variables(squad, {name: value for name, value in values.items() if name not in elsewhere})

    own = fill_variables(squad, values).quality_gate
    gate, grader = own or QualityGate(min_axioma_score=0), ""
    if kind != "test" or own or any(map(needs_judge, cases)):
        grader = model_client.resolve(gate.judge if judge is None else judge)
    names = _distinct([excerpt(each.name, 80) for each in contestants])
    notes: list[str] = []
    variants = tuple(
        _with_gate(_variant(title, each, values, model_client), judge, model_client, notes)
        for title, each in zip(names, contestants, strict=True)
    )
    planned = Design(
        kind=kind,
        name=checked_name(name) if name.strip() else _title(kind, squad, names, cases),
        variants=variants,
        trials=trials,
        judge=grader,
        minimum=gate.min_axioma_score,
        variables=values,
        simulated=any(is_simulated(model) for variant in variants for model in variant.routing.values()),
        graded_after=True,
        criteria=gate.criteria,
        checks=gate.checks,
        cases_file=well_formed(cases_file),
        subset=well_formed(subset),
        max_drop=checked_drop(max_drop),
        notes=tuple(dict.fromkeys(notes)),
    )
    for model in models_of(planned):
        require_same_world(planned, model)
    return planned


def checked_name(name: str) -> str:
    if not name.strip():
        raise InputError("The name is empty. Write something in it.")
    return excerpt(well_formed(name), 160)


def checked_drop(points: float | None) -> float | None:
    if points is not None and not 0 < points <= 100:
        raise InputError("The allowed drop must be a number of points, above 0 and at most 100.")
    return points


def models_of(planned: Design) -> list[str]:
    """Every model that it may call, resolved."""
    models = (model for variant in planned.variants for model in variant.routing.values())
    gates = (model for variant in planned.variants for model in variant.gate_routing.values())
    return list(dict.fromkeys(filter(None, (*models, *gates, planned.judge))))


def require_same_world(planned: Design, model: str) -> None:
    if is_simulated(model) != planned.simulated:
        other = next(each for each in models_of(planned) if is_simulated(each) == planned.simulated)
        simulated, real = (other, model) if planned.simulated else (model, other)
        raise InputError(
            f"{simulated} is simulated and {real} is real, and the two never mix in one figure. "
            "Make the variants and the judge all real, or all simulated/NAME."
        )


def require_same_models(planned: Design, model_client: ModelClient) -> None:
    """Raise if an alias or a key has changed, so that another model's runs would go under a variant's name."""
    routes = [pair for variant in planned.variants for pair in variant.all_routing.items()]
    for asked, before in (*routes, *([(planned.judge, planned.judge)] if planned.judge else [])):
        if (now := model_client.resolve(asked)) != before:
            raise InputError(
                f"When this experiment began, {asked} stood for {before}; now it stands for {now}. "
                "Put the keys and aliases back as they were, or start a new experiment."
            )


def _variant(
    name: str,
    contestant: Contestant,
    values: Mapping[str, str],
    model_client: ModelClient,
) -> Variant:
    squad = fill_variables(contestant.squad, values)
    if not all(contestant.models.values()):
        raise InputError("A model's name is empty. Write fast, strong or PROVIDER/MODEL.")
    spec = RunSpec(
        squad=squad.model_copy(update={"quality_gate": None}), prompt="", models=dict(contestant.models)
    )
    routing = {asked: model_client.resolve(asked) for asked in asked_models(spec)}
    require_prices(squad.limits, routing.values(), model_client)
    return Variant(
        name=name,
        squad=squad,
        squad_version=contestant.squad.version,
        models=spec.models,
        routing=routing,
    )


def _with_gate(variant: Variant, judge: str | None, model_client: ModelClient, notes: list[str]) -> Variant:
    """Return a variant with its gate's judge resolved. `judge` stands in only for one that cannot take part."""
    gate = variant.squad.quality_gate
    if gate is None:
        return variant
    try:
        model = model_client.resolve(gate.judge)
    except InputError:
        if judge is None:
            raise
        model = ""
    fits = model and is_simulated(model) == any(map(is_simulated, variant.routing.values()))
    if fits or judge is None:
        return variant.model_copy(update={"gate_routing": {gate.judge: model}})
    model = model_client.resolve(judge)
    notes.append(
        f"The squad's own judge, {gate.judge}, cannot take part here, so its quality gate uses {model}."
    )
    squad = variant.squad.model_copy(update={"quality_gate": gate.model_copy(update={"judge": model})})
    return variant.model_copy(update={"squad": squad, "gate_routing": {model: model}})


def _distinct(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def _title(kind: Kind, squad: Squad, names: Sequence[str], cases: Sequence[Case]) -> str:
    about = {"test": "test", "quick": excerpt(cases[0].prompt), "experiment": " vs ".join(names)}[kind]
    return excerpt(f"{squad.name}: {about}", 160)


_STAND_IN_KEY = "worker"


def planning_client(keys: Keys = None) -> ModelClient:
    """Return a client that resolves names as whoever makes the calls will. With the queue on, it must not call."""
    if not queue_is_on():
        return open_models(keys)
    own, alive = open_models(), [worker for worker in list_workers(open_database()) if worker.alive]
    if own.simulated and not alive:
        raise SettingsError(
            "No worker is alive, so Elroi cannot tell which models will answer. Start one with `elroi worker`."
        )
    served = {name for worker in alive for name in worker.providers.split(", ")}
    variables = (each.key_variable for each in own.providers if each.name in served)
    return open_models({variable: _STAND_IN_KEY for variable in variables if variable})


@dataclass(frozen=True)
class Estimate:
    runs: int
    run_costs: Sequence[float] | None
    """Of one run of each variant, in dollars, if its first answer is accepted. None where a price is unknown."""
    worst: float | None
    """Of the whole, if every run uses all of its attempts."""
    unpriced: Sequence[str]
    simulated: bool

    @property
    def cost(self) -> float | None:
        return fmean(self.run_costs) * self.runs if self.run_costs else None

    @property
    def sentence(self) -> str:
        runs = units.plural(self.runs, "run")
        if self.simulated:
            return f"{runs}, all simulated: no model is called."
        if self.cost is None or self.worst is None:
            return f"{runs}. The cost is unknown, since there is no price for {listed(self.unpriced)}."
        worst = (
            f", or {units.cost(self.worst)} if every attempt is used" if self.worst > self.cost * 1.01 else ""
        )
        return f"{runs}, at roughly {units.cost(self.cost)}{worst}."


def estimate(design: Design, cases: Sequence[Case], model_client: ModelClient) -> Estimate:
    """Return an experiment's likely cost, supposing that each agent is called once and writes a few paragraphs."""
    each = len(cases) * design.trials
    runs = each * len(design.variants)
    unpriced = (
        [] if design.simulated else [model for model in models_of(design) if not model_client.priced(model)]
    )
    if design.simulated or unpriced:
        return Estimate(runs, None, None, unpriced, design.simulated)
    prompt = round(fmean(estimate_tokens(case.prompt + _earlier(case)) for case in cases))
    files = mean_tokens(cases)
    reference = round(fmean(estimate_tokens(case.expected + case.criteria) for case in cases))

    def price(model: str, tokens_in: int, tokens_out: int) -> float:
        return model_client.cost(model, Usage(input_tokens=tokens_in, output_tokens=tokens_out)) or 0

    costs, worst = [], 0.0
    for variant in design.variants:
        gate = variant.squad.quality_gate
        shown = (
            prompt + reference + estimate_tokens(design.criteria) + _REPLY_TOKENS * len(variant.squad.members)
        )
        shown += files * any(agent.files for agent in variant.squad.members)
        share = fmean(_needs_grader(design, variant, case) for case in cases)
        grading = share and share * price(design.judge, _GUIDANCE_TOKENS + shown, _VERDICT_TOKENS)
        costs.append(sum(price(*call) for call in _calls(variant, prompt, files)) + grading)
        worst += costs[-1] * each * (gate.max_attempts if gate and gate.min_axioma_score else 1)
    return Estimate(runs, costs, worst, [], False)


def _earlier(case: Case) -> str:
    return "".join(turn.user + turn.assistant for turn in case.history)


def _needs_grader(design: Design, variant: Variant, case: Case) -> bool:
    """Whether a run of this case takes a call after it, where its own gate has not asked the same already."""
    if not design.graded_after or needs_judge(case) or design.kind == "test":
        return design.graded_after and needs_judge(case)
    gate = variant.squad.quality_gate
    return gate is None or (variant.gate_routing[gate.judge], gate.criteria) != (
        design.judge,
        design.criteria,
    )


def _calls(variant: Variant, prompt: int, files: int) -> Iterator[tuple[str, int, int]]:
    """Yield the model, and the tokens in and out, of each call of one attempt."""
    squad = variant.squad
    spec, gate = RunSpec(squad=squad, prompt="", models=variant.models), squad.quality_gate
    fixed = Counter(step.agent for plan in (squad.plan, *(a.plan for a in squad.members)) for step in plan)
    for agent in (each for each in squad.members for _ in range(fixed[each.id] or 1)):
        limit = agent.options.get("max_tokens")
        reply = min(limit, _REPLY_TOKENS) if isinstance(limit, int) and limit > 0 else _REPLY_TOKENS
        context = _GUIDANCE_TOKENS + estimate_tokens(agent.description) + prompt + files * agent.files
        passages = _PASSAGES_TOKENS * bool(entries_of(squad, agent))
        outputs = _REPLY_TOKENS * (len(agent.subagents) or (agent.id != squad.lead or bool(squad.plan)))
        if agent.is_manager and not agent.plan:
            roster = sum(estimate_tokens(squad.agent(other).summary) for other in agent.subagents)
            yield variant.routing[spec.model_for(agent, planning=True)], context + roster, reply
        if not agent.answer_from:
            yield variant.routing[spec.model_for(agent)], context + passages + outputs, reply
        if gate and (agent.id == squad.lead or gate.steps != "skip"):
            shown = prompt + estimate_tokens(gate.criteria) + passages + outputs + reply
            shown += files * any(each.files for each in squad.members)
            yield variant.gate_routing.get(gate.judge, gate.judge), _GUIDANCE_TOKENS + shown, _VERDICT_TOKENS
