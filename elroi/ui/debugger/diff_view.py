"""Draws how two runs differ."""

from functools import partial

import streamlit as st

from elroi.analysis import labels
from elroi.analysis.diff import RunDiff, diff_runs, explain_divergence, figures
from elroi.analysis.stages import Stage, StagePart
from elroi.analysis.word_diff import TextDiff, shortened
from elroi.render import elements
from elroi.render.html import Content, Markup, join, tag
from elroi.render.palette import JUDGE, agent_colour
from elroi.render.totals import side_by_side
from elroi.text import units
from elroi.trace.search import editor_of
from elroi.trace.trace import Trace
from elroi.ui import components, live

# One output stands in the context of every later step, so a whole diff could be tens of megabytes.
_PAGE_CHARACTERS = 250_000
_MARGIN = 160
_TAGS = {"same": "span", "removed": "del", "added": "ins"}
_DIFFERENCES = {
    "agent": "Another agent",
    "model": "Another model",
    "context": "Context changed",
    "output": "Text changed",
    "added": "Added",
    "removed": "Removed",
}


def draw_diff(a: Trace, b: Trace, *, key: str, names: tuple[str, str] = ("A", "B")) -> None:
    """Draw two runs, striking out what `a` has and `b` lacks. `names` say what each is to the reader."""
    components.style("debugger/debugger.css")
    pair = f"{a.run_id}.{b.run_id}"
    unfolded = f"{key}.whole.{pair}"
    body = _body(diff_runs(a, b), names, st.session_state.get(unfolded))
    markup = tag("div.el-diff", body, data_key=pair)
    live.html(markup, key=key, on_action=partial(st.session_state.__setitem__, unfolded))


def text_diff_html(diff: TextDiff, room: int | None = None) -> Markup:
    """Two texts as one, word by word. Past `room` it loses unchanged stretches, and then its end."""
    pieces, shown = list(diff.pieces), list[str]()
    if room is not None and _size(diff) > room:
        pieces = shortened(pieces, min(_MARGIN, room // 8))
        each = max(80, room // min(len(pieces), 6))
        pieces = [p._replace(text=f"{p.text[:each]} […] ") if len(p.text) > each else p for p in pieces]
    for kind, text in pieces:
        if room is not None and (room := room - len(text)) < -len(text):
            shown.append(" […]")
            break
        shown.append(tag(_TAGS[kind], text))
    return tag("div.el-words", shown, tabindex="0")


def _body(diff: RunDiff, names: tuple[str, str], whole: str | None) -> Markup:
    texts = sum(1 + sum(segment.changed for segment in stage.context) for stage in diff.stages)
    room = min(6000, max(200, _PAGE_CHARACTERS // max(1, texts + len(diff.setup))))
    stages, attempt = [], 1 if diff.stages and diff.stages[-1].attempt == 1 else 0
    for index, stage in enumerate(diff.stages):
        if stage.attempt != attempt:
            attempt = stage.attempt
            stages.append(tag("h3", f"Attempt {attempt}"))
        stages.append(
            _stage(stage, str(index), stage is diff.divergence, None if whole == str(index) else room)
        )
    title = "First difference." if diff.divergence else ""
    left = _answer(diff, names), _figures(diff, names), _setup(diff, None if whole == "setup" else room)
    return tag("div", left) + tag("div", elements.notice(explain_divergence(diff), "accent", title), stages)


def _answer(diff: RunDiff, names: tuple[str, str]) -> Markup:
    answer = diff.answer
    legend = join(tag("del", names[0]), " ", tag("ins", names[1])) if answer.changed else "The same in both"
    missing = [name for name, text in zip(names, (answer.a, answer.b), strict=True) if text is None]
    absent = elements.note(f"No answer: {', '.join(missing)}.") if missing else ""
    title, text = elements.title("Answer", end=tag("small", legend)), text_diff_html(answer, _PAGE_CHARACTERS)
    return tag("section.el-card", title, absent, text, data_stage="final")


def _figures(diff: RunDiff, names: tuple[str, str]) -> Markup:
    compared = side_by_side(diff.a, diff.b).items()
    runs = list(zip(names, (diff.a, diff.b), strict=True))
    heads = join(tag("th", f"{name} ", tag("small", trace.run_id[:8])) for name, trace in runs)
    badges = join(tag("td", tag("div.el-row", _badges(trace))) for _, trace in runs)
    rows = join(tag("tr", tag("th", name), tag("td", old), tag("td", new)) for name, (old, new) in compared)
    notes = [
        f"{name} reused {units.plural(count, 'call')}, at no cost."
        for name, trace in runs
        if (count := figures(trace)["reused_calls"])
    ]
    if diff.a.simulated != diff.b.simulated:
        notes.append("One run is simulated, so its figures say nothing of the other's.")
    return tag(
        "section.el-card",
        tag("table.el-figures", tag("tr", tag("td"), heads), tag("tr", tag("th", "Status"), badges), rows),
        elements.note(" ".join(notes)),
    )


def _badges(trace: Trace) -> Content:
    return (
        elements.status(labels.run_status(trace)),
        elements.simulation(trace),
        trace.edited and elements.status("edited"),
    )


def _setup(diff: RunDiff, room: int | None) -> Markup:
    title = elements.title("Request and squad", end=not diff.setup and tag("small", "The same in both"))
    texts = (_labelled(each, room) for each in diff.setup)
    return tag("section.el-card", title, texts, _more(diff.setup, "setup", room), data_stage="setup")


def _stage(stage: Stage, action: str, is_first: bool, room: int | None) -> Markup:
    execution, a, b = stage.execution, stage.a, stage.b
    colour = JUDGE if stage.kind == "verdict" else agent_colour(execution.trace.squad, execution.agent.id)
    badges = elements.badge("First difference", "accent", "call_split") if is_first else ""
    badges += elements.status("edited") if any(side and side.by_person for side in (a, b)) else ""
    badges += elements.status("skipped") if b and b.execution.status == "skipped" else ""
    badges += elements.status("reused") if b and b.reused else ""
    differences = ", ".join(_DIFFERENCES[name] for name in stage.differences).capitalize() or "Same"
    changed = [segment for segment in stage.context if segment.changed]
    context = ""
    if changed:
        count = f"{len(changed)} of {units.plural(len(stage.context), 'context segment')} changed"
        summary = tag("summary", elements.icon("chevron_right"), count)
        context = tag("details", summary, (_labelled(segment, room) for segment in changed), open=is_first)
    facts = " → ".join(_facts(side) for side in (a, b) if side)
    name = execution.id if stage.kind == "step" else f"{execution.id} {stage.kind}".strip()
    output = text_diff_html(stage.output, room and max(room, 2500))
    more, opened = _more([stage.output, *changed], action, room), bool(stage.differences)
    body = tag("div.el-stage", output, context, tag("p.el-meta", facts), more)
    box = elements.fold(stage.title, differences, colour, body, beside=badges, data_stage=name, open=opened)
    return tag("div", box, data_key=action, style=f"margin-left:{execution.id.count('.')}rem")


def _facts(side: StagePart) -> str:
    if side.execution.status == "skipped":
        return "skipped"
    if side.call is None:
        return f"written by {editor_of(side.execution.trace.spec)}" if side.by_person else "no call"
    if side.reused:
        return f"{side.model}, reused"
    spent = units.tokens(side.totals.tokens or None, side.totals.estimated)
    return f"{side.model}, {spent} tokens, {units.duration(side.call.latency_ms)}"


def _labelled(diff: TextDiff, room: int | None) -> Markup:
    return join(tag("h3", diff.label), text_diff_html(diff, room))


def _more(diffs: list[TextDiff], action: str, room: int | None) -> Markup:
    if room is None or all(_size(diff) <= room for diff in diffs):
        return Markup()
    return elements.button("Show every word", action)


def _size(diff: TextDiff) -> int:
    return sum(len(piece.text) for piece in diff.pieces)
