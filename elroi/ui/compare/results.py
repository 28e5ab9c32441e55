"""One experiment, while it runs and afterwards."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from elroi.errors import NotFoundError
from elroi.experiments import queries
from elroi.experiments.no_worse import no_worse, with_max_drop
from elroi.experiments.reports import tables
from elroi.experiments.result import Comparison
from elroi.render import elements
from elroi.render.html import tag
from elroi.render.palette import Tone
from elroi.text import units
from elroi.text.units import percent
from elroi.trace.experiment import Experiment
from elroi.ui import actions, components, live, pickers, visitors
from elroi.ui.compare import controls, figures, listing, score_tables, side_by_side
from elroi.ui.run import address

_PROGRESS_SECONDS = 1.0
_TONES: dict[bool | None, Tone] = {True: "good", False: "bad", None: "neutral"}
_INTERRUPTED = "The process that ran it is gone. Resume goes on from here, and repeats no finished run."


def draw(name: str, failures: Callable[[Comparison], None]) -> None:
    """Draw an experiment. `failures` draws the section on those, under its results."""
    try:
        result = load(listing.find(name))
    except NotFoundError:
        components.empty_state("There is no such experiment", "It may have been deleted.", icon="search_off")
        if actions.button("See the stored ones", key="compare.stored", by="anyone"):
            address.replace(view="history")
        return
    experiment = result.experiment
    case = 0 if experiment.kind == "quick" else address.number("case", len(result.cases))
    _header(result, in_case=case is not None and experiment.kind != "quick")
    state(result)
    if case is not None:
        side_by_side.draw(result, case)
    else:
        _follow(result)
        failures(result)


def state(result: Comparison) -> None:
    """Draw how an experiment stands: its progress or why it halted, and whose scores are shown."""
    experiment = result.experiment
    controls.catch_up(experiment)
    with st.container():
        actions.show_refusal(controls.PROBLEM)
        if note := experiment.note or (_INTERRUPTED if experiment.status == "interrupted" else ""):
            components.notice(note, "bad" if experiment.status in ("failed", "halted") else "warn")
        if experiment.live:
            actions.fragment(_progress, run_every=_PROGRESS_SECONDS)(experiment)
        _choose_judge(result)


def load(name: str) -> Comparison:
    """Return an experiment with the scores of the judge that the address names."""
    try:
        result = queries.load(name, st.query_params.get("judge"))
    except NotFoundError:
        # A judge that has only just begun has no scores to show yet.
        result = queries.load(name)
    return with_max_drop(result, st.session_state.get(_drop_key(result)))


def _drop_key(result: Comparison) -> str:
    return f"compare.asked_drop.{result.experiment.id}"


def _header(result: Comparison, *, in_case: bool) -> None:
    experiment, design = result.experiment, result.design
    counts = ((len(result.names), "variant"), (len(result.cases), "case"), (design.trials, "trial"))
    facts = [experiment.cases_file] * bool(experiment.cases_file)
    facts += [" × ".join(units.plural(*count) for count in counts), f"judged by {result.judge or 'nobody'}"]
    facts += [f"judge's cost {units.cost(result.grading_cost)}"] * bool(
        result.grading_tokens and not design.simulated
    )
    facts += [f"judging again cost {units.cost(result.judging_cost)}"] * (result.judging_cost is not None)
    with st.container(horizontal=True, vertical_alignment="center", key="cmp-header"):
        if actions.button(
            "Results" if in_case else "Back",
            icon=":material/arrow_back:",
            key="compare.back",
            by="anyone",
            state=(experiment.id, in_case),
        ):
            if in_case:
                address.replace(experiment=experiment.id, judge=st.query_params.get("judge"))
            address.replace(view=None if experiment.kind == "quick" else "history")
        components.html(
            tag(
                "div.cmp-title",
                tag("h1", experiment.name),
                tag("div.el-row", listing.status_html(experiment), elements.muted(" · ".join(facts))),
                data_experiment_status=experiment.status,
            )
        )
        controls.draw(result)


def _progress(before: Experiment) -> None:
    progress = queries.progress(before.id)
    if progress.experiment.status != before.status:
        st.rerun()
    words = "Stopping…" if progress.experiment.stopping else progress.sentence
    live.html(
        tag(
            "div.cmp-progress",
            tag(
                "div",
                tag("i", style=f"width:{progress.done / max(1, progress.total):.1%}"),
                role="progressbar",
                aria_label="Runs finished",
                aria_valuenow=progress.done,
                aria_valuemin="0",
                aria_valuemax=progress.total,
            ),
            tag("span", words),
        ),
        key="compare.progress",
    )


def _choose_judge(result: Comparison) -> None:
    if result.other_judges:
        pickers.select(
            "Scores by",
            {result.design.judge: result.design.judge or "Checks alone"}
            | {j: j for j in result.other_judges},
            key="compare.scores_by",
            value=result.judge,
            on_change=lambda judge: st.query_params.update(judge=judge),
            width=340,
        )


def _follow(first: Comparison) -> None:
    # A large result takes longer to read, so it is read less often.
    unseen, seconds = [first], 1.5 + first.experiment.total / 2000

    def tick() -> None:
        _overview(unseen.pop() if unseen else load(first.experiment.id))

    actions.fragment(tick, run_every=seconds if first.experiment.live else None)()


def _overview(result: Comparison) -> None:
    several, table = len(result.names) > 1, partial(score_tables.table_html, names=result.names)
    tone: Tone = "accent" if result.verdict.call in ("better", "worse") else "neutral"
    pieces = [tag("div.cmp-verdict", elements.notice(result.verdict.sentence, tone))] * several
    pieces += (elements.notice(each.sentence, _TONES[each.holds]) for each in no_worse(result))
    pieces += (elements.notice(warning, "warn") for warning in result.warnings)
    pieces.append(table(tables.variants_table(result), kind="variants"))
    live.html(tag("div.cmp-stack", pieces), key="compare.summary")
    if several and len(result.cases) > 1:
        label = components.label(f"Allowed drop from {result.names[0]}, points")
        tip = "Asks whether each variant is no worse than the first by more than this."
        hint = f"{result.design.max_drop:g}" if result.design.max_drop else "Such as 5"
        pickers.optional_number(
            label, 0.5, 100.0, step=1.0, placeholder=hint, key=_drop_key(result), help=tip, width=420
        )
    with st.container():
        if several and not result.experiment.live:
            figures.draw(result)
    score_tables.heat_map(result)
    pieces = []
    if len(result.names) > 2:
        note = (
            "First-attempt scores, paired by case. An interval is for its pair alone; p allows for all pairs."
        )
        pieces += [
            elements.heading("Differences", note),
            table(tables.differences_table(result), kind="pairs"),
        ]
    if result.judge and (result.agreement.marked or visitors.may("owner")):
        pieces += [
            elements.heading("Can you trust the judge?"),
            tag("div", _agreement(result)),
        ]
    live.html(tag("div.cmp-stack", pieces), key="compare.details")


def _agreement(result: Comparison) -> str:
    agreement = result.agreement
    if not agreement.marked:
        return "Open a cell and mark its answers good or bad, to see how often the judge agrees with you."
    return (
        f"{result.judge} agrees with you on {agreement.agreed:,} of {units.plural(agreement.marked, 'marked answer')} "
        f"({percent(agreement.agreed / agreement.marked)}). It passed {agreement.too_kind:,} that you found bad, "
        f"and failed {agreement.too_harsh:,} that you found good."
    )
