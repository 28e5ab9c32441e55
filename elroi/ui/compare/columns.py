"""One variant's run as a column: its figures, its plan, its answer and what the judge said."""

from dataclasses import dataclass

from elroi.analysis import labels
from elroi.experiments.trials import attempt_of
from elroi.render import elements, markdown, steps
from elroi.render.html import Content, Markup, join, tag
from elroi.render.palette import Tone, series_colour
from elroi.render.totals import figures
from elroi.text import clipped, units
from elroi.trace.experiment import Outcome, Trial, TrialText
from elroi.trace.trace import Attempt, Execution, Trace

# Columns are sent again on every tick, so they hold no more of a text than a reader scrolls through.
_ANSWER_CHARACTERS = 20_000
_STEP_CHARACTERS = 1500
REST_IN_RUN = "… (the rest is in the run)"
_FIGURES = ("Score", "Attempt", "Tokens", "Time", "Cost")
_BADGES: dict[Outcome, tuple[str, Tone, str]] = {
    "passed": ("Passed", "good", "check_circle"),
    "rejected": ("Poor answer", "bad", "thumb_down"),
    "error": ("Error", "bad", "error"),
    "outage": ("Outage", "neutral", "cloud_off"),
    "edited": ("Edited, left out", "warn", "edit"),
}


@dataclass(frozen=True)
class Column:
    variant: int
    name: str
    models: str
    run_id: str
    trace: Trace | None
    """None before the run starts, and once it is deleted."""
    trial: Trial | None
    text: TrialText | None
    """`trial` and `text` come when the run has finished."""


def outcome_badge(outcome: Outcome) -> Markup:
    return elements.badge(*_BADGES[outcome])


def column_html(column: Column, *, may_mark: bool) -> Markup:
    trace, trial = column.trace, column.trial
    status, colour = trace.status if trace else "waiting", series_colour(column.variant)
    badge = outcome_badge(trial.outcome) if trial else elements.status(status)
    badge += elements.scripted(any(each.scripted for each in (trial, trace) if each))
    marks = _marks(trial) if trial and trial.answered and may_mark else ""
    link = elements.button("Open the run", f"open:{column.run_id}") if trace else ""
    return tag(
        "article.cmp-column",
        tag("header", elements.named(column.name, colour), badge, _muted(column.models)),
        tag("div", _figures(trace, trial)),
        tag("section", tag("h3", "Plan"), _plan(column)),
        tag("section", tag("h3", "Answer"), _answer(column)),
        tag("footer", marks, link),
        style=f"--agent:{colour}",
        data_key=column.run_id,
        data_outcome=trial.outcome if trial else "",
    )


def _figures(trace: Trace | None, trial: Trial | None) -> Markup:
    """The totals of a run under way, and then those that the experiment stored, which outlast the run."""
    if trial is None:
        live = {stat.name: stat.value for stat in figures(trace)} if trace and trace.calls else {}
        return elements.stats((name, live.get(name, "–")) for name in _FIGURES)
    note = f"first: {units.score(trial.first_score)}" if trial.first_score != trial.score else ""
    if trace and trial.outcome != "passed" and trial.attempts > 1 and (of := attempt_of(trace, trial)):
        note = labels.dotted(f"attempt {of.number}", note)
    cost = units.cost(trial.cost if trial.tokens else None, simulated=bool(trace and trace.simulated))
    return elements.stats(
        [
            ("Score", "–" if trial.score is None else units.score(trial.score), note),
            ("Attempts", str(trial.attempts)),
            ("Tokens", units.tokens(trial.tokens or None, trial.estimated)),
            ("Time", units.duration(trial.latency_ms)),
            ("Cost", cost),
        ]
    )


def _plan(column: Column) -> Content:
    trace = column.trace
    if trace is None:
        return _muted("This run has been deleted." if column.trial else "Not started.")
    attempt = (attempt_of(trace, column.trial) if column.trial else None) or trace.root.last
    if attempt is None:
        return _muted("Not started." if trace.live else "There is no plan.")
    return _steps(attempt) or _muted(steps.why_no_steps(attempt))


def _steps(attempt: Attempt | None) -> Markup:
    kept = (step for step in steps.steps_of(attempt) if step.status != "discarded") if attempt else ()
    return join(steps.card(step, _work(step.execution) if step.execution else None) for step in kept)


def _work(step: Execution) -> Content:
    """A step's own steps and its text, which shows while it streams, and afterwards on a click."""
    call = labels.main_call(step)
    if step.status == "running" and call and call.kind != "plan":
        said = tag("div.el-output", markdown.plain(call.output[-_STEP_CHARACTERS:]), data_follow=True)
    else:
        text = tag("div.el-output", markdown.plain(clipped(step.output or "", _STEP_CHARACTERS, REST_IN_RUN)))
        said = tag("details", tag("summary", "Output"), text) if step.output else Markup()
    return _steps(step.last), said


def _answer(column: Column) -> Markup:
    trial, text = column.trial, column.text
    if trial is None or text is None:
        call = labels.last_call(column.trace.root.last, "answer") if column.trace else None
        streamed = markdown.plain(call.output[-_ANSWER_CHARACTERS:]) if call else ""
        return tag("div.cmp-answer", streamed, data_follow=True)
    answer = (
        elements.prose(clipped(text.answer, _ANSWER_CHARACTERS, REST_IN_RUN))
        if trial.answered
        else _muted("No answer.")
    )
    feedback = elements.notice(text.feedback, "neutral", "Judge:") if text.feedback else ""
    reason = elements.notice(text.reason, _BADGES[trial.outcome][1]) if text.reason else ""
    return join(tag("div.cmp-answer", answer), feedback, reason)


def _marks(trial: Trial) -> Markup:
    buttons = []
    for good, word, icon in ((True, "good", "thumb_up"), (False, "bad", "thumb_down")):
        pressed = trial.mark is good
        action, face = f"{'unmark' if pressed else word}:{trial.run_id}", (elements.icon(icon), word.title())
        buttons.append(tag(f"button.cmp-mark.el-{word}", face, aria_pressed=pressed, data_action=action))
    return join(buttons)


def _muted(text: str) -> Markup:
    return tag("p.el-meta", text)
