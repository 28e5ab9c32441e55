"""The first tab of a run: its graph, its steps, the answer and the quality gate."""

from elroi.analysis import labels
from elroi.render import elements, markdown, steps
from elroi.render.html import Markup, join, tag
from elroi.render.palette import Tone
from elroi.text import units
from elroi.trace.outcome import final_attempt, shown_attempt
from elroi.trace.report import warnings_of
from elroi.trace.trace import Attempt, Trace
from elroi.ui.run import panels
from elroi.ui.run.panels import Params
from elroi.ui.wording import in_the_app

_LONGEST_STREAMED_MARKDOWN = 12_000
_BREAKER: dict[str, Tone] = {"closed": "neutral", "half-open": "warn", "open": "bad"}


def tab_html(trace: Trace, params: Params) -> Markup:
    placed = {name: panels.place(name, markup) for name, markup in panels_of(trace, params).items()}
    answer = tag("section.el-card.el-answer", placed["title"], placed["answer"])
    return join(placed["graph"], tag("div.el-overview", placed["steps"], tag("div", answer, placed["gate"])))


def panels_of(trace: Trace, params: Params) -> dict[str, Markup]:
    chosen = {str(attempt.number): attempt for attempt in trace.root.attempts}.get(params.get("attempt", ""))
    attempt = chosen or shown_attempt(trace)
    title, answer = _answer(trace, attempt)
    warnings = join(
        elements.notice(in_the_app(warning), "warn")
        for warning in warnings_of(trace.root)
        if warning != trace.gaps
    )
    waiting = "Waiting for its turn…" if trace.status == "queued" else "Starting…"
    idle = elements.blank(waiting if trace.live else "The run did no work.")
    return {
        "graph": _attempt_chips(trace, attempt) + steps.graph(attempt) if attempt else tag("div.el-graph"),
        "steps": steps.step_list(attempt) if attempt else idle,
        "title": title,
        "answer": answer,
        "gate": join(_gate(trace) if trace.orchestrated else "", tag("div.el-notices", warnings)),
    }


def _attempt_chips(trace: Trace, shown: Attempt) -> Markup:
    # Choosing the attempt that is under way means following the run again.
    following = trace.root.last if trace.live else None
    chips = (
        tag(
            "button.el-chip",
            f"Attempt {attempt.number}",
            elements.status(labels.attempt_status(attempt)),
            data_action=f"attempt:{('' if attempt is following else attempt.number)}",
            aria_pressed=attempt is shown,
        )
        for attempt in trace.root.attempts
    )
    return tag("div.el-chips", chips if len(trace.root.attempts) > 1 else "")


def _answer(trace: Trace, attempt: Attempt | None) -> tuple[Markup, Markup]:
    """The answer's heading and its text."""
    call, whole = labels.last_call(attempt and attempt.author, "step", "answer"), attempt and attempt.answer
    text = whole.output if whole else call.output if call else ""
    best = attempt and attempt.outcome == "rejected" and attempt is final_attempt(trace) and not trace.live
    badges = (_standing(attempt) if attempt and text else "") + elements.simulated(trace.simulated)
    badges += elements.scripted(bool(call and call.scripted))
    buttons = tag("button.el-button", "Copy", data_copy=text) if whole else ""
    if call:
        buttons += elements.button("Inspect", labels.action(call), "Inspect the answer")
    title = "Best rejected answer" if best else "Answer"
    heading = elements.title(title, badges, end=buttons)
    if not text and trace.gaps:
        return heading, elements.note("The trace does not hold it.")
    if not text:
        going = (trace.live or trace.status == "paused") and not (attempt and attempt.outcome)
        return heading, elements.note("It will appear here." if going else "There is no answer.")
    as_typed = not whole and len(text) > _LONGEST_STREAMED_MARKDOWN
    return heading, markdown.plain(text) if as_typed else elements.prose(text)


def _standing(attempt: Attempt) -> str:
    """Whatever keeps this text from being a whole, accepted answer."""
    going = attempt.execution.trace.live or attempt.execution.trace.status == "paused"
    if attempt.answer is None:
        return "" if going else elements.badge("Unfinished", "warn", "warning")
    badges = elements.badge("Cut off", "warn", "content_cut") if attempt.answer.cut_off else ""
    if attempt.outcome == "rejected":
        return join(tag("small", f"of attempt {attempt.number}"), elements.status("rejected"), badges)
    if not attempt.execution.trace.orchestrated:
        return badges if attempt.outcome else badges + elements.badge("Latest output", "warn", "pending")
    if attempt.outcome != "accepted":
        badges += elements.badge("Not judged yet" if going else "Not accepted", "neutral", "gavel")
    return badges


def _gate(trace: Trace) -> Markup:
    gate = trace.squad.quality_gate
    state = labels.breaker(trace)
    rule = (
        f"Accepts {units.score(gate.min_axioma_score)} or more" if gate else "Judging is off for this squad"
    )
    rows = join(_verdict(attempt) for attempt in trace.root.attempts if attempt.outcome)
    breaker = elements.badge(f"Breaker {state}", _BREAKER[state], "bolt")
    return tag(
        "section.el-card.el-gate",
        elements.title("Quality gate", tag("small", rule), end=breaker),
        rows,
        elements.note(labels.breaker_note(trace)),
    )


def _verdict(attempt: Attempt) -> Markup:
    gate, call = attempt.execution.trace.squad.quality_gate, labels.last_call(attempt, "judge")
    row = [tag("span", f"Attempt {attempt.number}"), elements.status(labels.attempt_status(attempt))]
    if gate and attempt.score is not None:
        tone = "good" if attempt.outcome == "accepted" else "warn"
        marks = (
            tag("i", style=f"width:{attempt.score:g}%"),
            tag("u", style=f"left:{gate.min_axioma_score:g}%"),
        )
        row += [tag(f"span.el-meter.el-{tone}", marks), tag("b", units.score(attempt.score))]
    if call:
        row.append(elements.scripted(call.scripted))
        row.append(
            elements.button(
                "Inspect", labels.action(call), f"Inspect the verdict of attempt {attempt.number}"
            )
        )
    said = attempt.verdict.feedback if attempt.verdict else attempt.failure.message if attempt.failure else ""
    return tag("div.el-verdict", tag("div.el-row", row), markdown.plain(said))
