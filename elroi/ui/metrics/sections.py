"""The sections of the Metrics page, from the top down."""

from dataclasses import dataclass

import streamlit as st

from elroi.render.html import tag
from elroi.service.feedback import Rated, list_rated
from elroi.service.history import facets
from elroi.service.metrics import Report, read_report, tally
from elroi.service.runs import load
from elroi.text import excerpt, units
from elroi.ui import actions, components, live, pickers, visitors
from elroi.ui.history import filters
from elroi.ui.history.extension import path_html
from elroi.ui.history.listing import no_runs_yet
from elroi.ui.metrics import drawing, ratings, scope, sum_charts, tables, versions
from elroi.ui.metrics.drawing import AgentStyles
from elroi.ui.metrics.envelope_charts import RunCharts, StepCharts

_APART = "Edited runs and forks are left out."


@dataclass(frozen=True)
class View:
    report: Report
    agent_styles: AgentStyles
    simulated: bool
    rated: list[Rated]


def filtered() -> View | None:
    """Draws the filters. None, after saying why, where there is nothing to count."""
    components.style("history/history.css")
    components.style("metrics/metrics.css")
    known = facets(visitors.visitor())
    if not known.squads:
        no_runs_yet(
            "Send a prompt in the Playground. Its score, tokens, time and cost show here.", "monitoring"
        )
        return None
    wanted, latest = scope.choose(known)
    with st.spinner("Adding up…"):
        report = read_report(wanted, latest)
    if not report.counted:
        if report.under_way:
            components.empty_state("No run has ended yet", "Reload this page once one has.", "hourglass_top")
        else:
            components.empty_state("No run matches", "Try another time, or fewer filters.", "search_off")
            filters.clear_button()
        return None
    scope.statement(report, simulated=bool(wanted.simulated))
    return View(
        report, AgentStyles(report, known.squads), bool(wanted.simulated), list_rated(wanted, latest=latest)
    )


def totals(view: View) -> None:
    report = view.report
    ended, usage = tally(report.comparable), report.usage
    apart = report.counted - ended.runs
    unpriced = f"{units.plural(usage.unpriced, 'call')} unpriced" if usage.unpriced else ""
    cached = (
        f"{usage.cached_tokens / usage.tokens:.0%} cached" if usage.cached_tokens and usage.tokens else ""
    )
    components.stats(
        [
            ("Runs", f"{report.counted:,}", f"with {units.plural(usage.calls, 'call')}"),
            (
                "Accepted",
                f"{ended.accepted_share:.0%}" if ended.own else "–",
                f"({ended.accepted:,} of {ended.own:,})" if ended.own else "",
            ),
            (
                "Mean score",
                units.score(ended.mean_score),
                f"of {ended.scored:,} scored" if ended.scored else "",
            ),
            (
                "Median latency",
                units.duration(report.median_ms),
                f"95% within {units.duration(report.p95_ms)}" if ended.runs else "",
            ),
            ("Tokens", usage.tokens_text, cached),
            ("Cost", usage.cost_label(simulated=view.simulated), "simulated" if view.simulated else unpriced),
        ]
    )
    notes = []
    if apart:
        said = f"Acceptance, score and time leave out {units.plural(apart, 'run')}: edited, forked or unfinished."
        notes += [said, "Tokens and cost count every run."]
    if traces := ended.runs - ended.own:
        notes.append(f"Acceptance leaves out {units.plural(traces, 'trace')}, which nothing judged.")
    if notes:
        components.html(tag("p.el-note.el-tucked", " ".join(notes)))


def first_charts(view: View) -> None:
    report, points = view.report, view.report.points
    thinned = (
        f"Thinned out: one run in {points.every:,} is drawn ({len(points.runs)} of {report.counted:,}); "
        "totals count them all. "
    )
    drawing.section(
        "Runs", f"{thinned * (points.every > 1)}Oldest first. Click a point or a bar to open its run."
    )
    each = RunCharts(points.runs)
    drawing.grid([each.quality(), each.attempts()], simulated=view.simulated)


def spent_by_run(view: View) -> None:
    each = RunCharts(view.report.points.runs)
    by_agent = sum_charts.tokens_by_agent(view.report, view.agent_styles)
    drawing.grid([each.tokens(), by_agent, each.latency(), each.cost()], simulated=view.simulated)


def by_people(view: View) -> None:
    ratings.draw(view.rated, view.report.counted)


def by_step(view: View) -> None:
    points = view.report.points
    if not points.steps:
        drawing.section("Steps", "The runs drawn above ran no steps: a squad of one agent simply answers.")
        return
    note = "A point a step of the runs drawn above; click one to inspect it. A cross is a failed step."
    if len(points.steps) < points.all_steps:
        note = f"Thinned out to {len(points.steps):,} of {points.all_steps:,} steps. {note}"
    if any(step.is_manager for step in points.steps):
        note += " A square is a manager's step, which includes its own steps."
    drawing.section("Steps", note)
    each = StepCharts(points, view.agent_styles)
    drawing.grid(
        [each.tokens(), each.latency(), each.attempts(), each.cost(), each.quality()],
        simulated=view.simulated,
    )


def by_agent(view: View) -> None:
    drawing.section(
        "Agents",
        "Each agent's own calls: a manager's plans and answers, without its subagents' steps. Calls that ran at "
        "once each count their time.",
    )
    tables.agents(view.report, view.agent_styles, simulated=view.simulated)


def by_model(view: View) -> None:
    drawing.section("Models and attempts", f"By the model of each call, the judge's too. {_APART}")
    tables.models(view.report, simulated=view.simulated)
    shown = [sum_charts.first_token(view.report.points), sum_charts.attempts_to_acceptance(view.report)]
    drawing.grid(shown, simulated=view.simulated)


@actions.fragment
def by_version(view: View) -> None:
    outcomes = view.report.comparable
    squad_ids = list(
        dict.fromkeys(each.squad_id for each in sorted(outcomes, key=lambda each: -each.first_at))
    )
    drawing.section("Versions", f"Each version met its own prompts; for a fair test, use Compare. {_APART}")
    if not squad_ids:
        return
    names = filters.squad_labels({each: view.agent_styles.squad_name(each) for each in squad_ids})
    squad_id = squad_ids[0]
    if len(squad_ids) > 1:
        squad_id = pickers.select("Versions of", names, key="metrics.trend", width=360)
    trend = versions.trend_of(squad_id, outcomes)
    drawing.grid(versions.figures(trend), simulated=view.simulated)
    versions.table(trend, simulated=view.simulated)
    if len(trend.first_at) > len(trend.names):
        components.note(f"The latest {len(trend.names)} of {len(trend.first_at):,} versions.")


@actions.fragment
def path(view: View) -> None:
    drawing.section("Critical path", "The calls that one run had to wait for, one after another.")
    names = {
        run.id: f"{run.id[:8]} · {units.duration(run.latency_ms)} · {excerpt(run.prompt, 70)}"
        for run in reversed(view.report.points.runs)
    }
    run_id = pickers.select("Path of the run", names, key="metrics.path", width=720)
    with components.error_boundary():
        if action := live.html(path_html(load(run_id)), key="metrics.legs"):
            drawing.open_run(run=run_id, tab="inspector", call=action.partition(":")[2])
