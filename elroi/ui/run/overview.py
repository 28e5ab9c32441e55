"""The first tab of a run: its graph, its steps, the answer and the quality gate."""

import streamlit as st

from elroi import markup, units
from elroi.engine.report import warnings_of
from elroi.engine.trace import Attempt, Trace
from elroi.markup import escape
from elroi.palette import Tone
from elroi.ui import parts
from elroi.ui.run import address, plan, words

_LONGEST_STREAMED_MARKDOWN = 12_000
_BREAKER: dict[str, tuple[Tone, str]] = {
    "closed": ("neutral", "Work goes through."),
    "half-open": ("warn", "An attempt failed, and another follows."),
    "open": ("bad", "No attempt is left, or an error is permanent."),
}


def draw(trace: Trace) -> None:
    attempts = {str(attempt.number): attempt for attempt in trace.root.attempts}
    chosen = attempts.get(st.query_params.get("attempt", ""))
    attempt = chosen or trace.root.last
    if attempt is None:
        st.html(f'<p class="el-blank">{"Starting…" if trace.live else "The run did no work."}</p>')
        return
    address.clickable(_attempt_chips(trace, attempt) + plan.graph(attempt), key="run.graph")
    steps, result = st.columns([11, 9])
    with steps:
        address.clickable(plan.step_list(attempt), key="run.steps")
    with result:
        best = (
            trace.best_rejected if trace.status not in ("accepted", "queued", "running", "paused") else None
        )
        _answer(chosen or best or attempt)
        warnings = "".join(parts.notice_html(warning, "warn") for warning in warnings_of(trace.root))
        address.clickable(f'{_gate(trace)}<div class="el-notices">{warnings}</div>', key="run.gate")


def _attempt_chips(trace: Trace, shown: Attempt) -> str:
    # Choosing the attempt that is under way means following the run again.
    following = trace.root.last if trace.live else None
    chips = (
        f'<button class="el-chip" data-action="attempt:{"" if attempt is following else attempt.number}"'
        f' aria-pressed="{str(attempt is shown).lower()}">Attempt {attempt.number}'
        f"{parts.status_html(words.attempt_status(attempt))}</button>"
        for attempt in trace.root.attempts
    )
    return f'<div class="el-chips">{"".join(chips) if len(trace.root.attempts) > 1 else ""}</div>'


def _answer(attempt: Attempt) -> None:
    trace, call = attempt.execution.trace, words.last_call(attempt, "step", "answer")
    text = attempt.answer.output if attempt.answer else call.output if call else ""
    title, badges = "Answer", []
    if attempt.outcome == "rejected":
        best = attempt is trace.best_rejected and trace.status != "accepted" and not trace.live
        title = "Best rejected answer" if best else "Answer"
        badges.append(f"<small>of attempt {attempt.number}</small>")
        badges.append(parts.status_html("rejected"))
    elif attempt.answer and attempt.outcome != "accepted":
        badges.append(
            parts.badge_html("Not judged yet" if trace.live else "Not accepted", "neutral", "gavel")
        )
    elif text and not attempt.answer and not trace.live:
        badges.append(parts.badge_html("Unfinished", "warn", "warning"))
    if attempt.answer and attempt.answer.cut_off:
        badges.append(parts.badge_html("Cut off", "warn", "content_cut"))
    if trace.simulated:
        badges.append(parts.simulated_html())
    buttons = f'<button class="el-button" data-copy="{escape(text)}">Copy</button>' if attempt.answer else ""
    if call:
        buttons += (
            f'<button class="el-button" aria-label="Inspect the answer" data-action="{words.action(call)}">'
            "Inspect</button>"
        )

    with st.container(key="el-answer", border=True, gap="xsmall"):
        heading = f'<header class="el-title"><h4>{title}</h4>{"".join(badges)}<span>{buttons}</span></header>'
        address.clickable(heading, key="run.answer")
        if not text:
            going = attempt.outcome is None and (trace.live or trace.status == "paused")
            st.html(f'<p class="el-note">{"It will appear here." if going else "There is no answer."}</p>')
        elif attempt.answer is None and len(text) > _LONGEST_STREAMED_MARKDOWN:
            st.html(markup.plain(text))
        else:
            parts.prose(text)


def _gate(trace: Trace) -> str:
    gate = trace.squad.quality_gate
    state = words.breaker(trace)
    tone, meaning = _BREAKER[state]
    rule = (
        f"Accepts {units.score(gate.min_axioma_score)} or more" if gate else "Judging is off for this squad"
    )
    rows = "".join(_verdict(attempt) for attempt in trace.root.attempts if attempt.outcome)
    return (
        '<section class="el-card el-gate"><header class="el-title"><h4>Quality gate</h4>'
        f"<small>{rule}</small><span>{parts.badge_html(f'Breaker {state}', tone, 'bolt', meaning)}</span>"
        f"</header>{rows}</section>"
    )


def _verdict(attempt: Attempt) -> str:
    gate, call = attempt.execution.trace.squad.quality_gate, words.last_call(attempt, "judge")
    meter = ""
    if gate and attempt.score is not None:
        tone = "good" if attempt.outcome == "accepted" else "warn"
        meter = (
            f'<span class="el-meter el-{tone}"><i style="width:{attempt.score:g}%"></i>'
            f'<u style="left:{gate.min_axioma_score:g}%"></u></span><b>{units.score(attempt.score)}</b>'
        )
    said = attempt.verdict.feedback if attempt.verdict else attempt.failure.message if attempt.failure else ""
    inspect = (
        f'<button class="el-button" aria-label="Inspect the verdict of attempt {attempt.number}"'
        f' data-action="{words.action(call)}">Inspect</button>'
    )
    return (
        f'<div class="el-verdict"><div class="el-row"><span>Attempt {attempt.number}</span>'
        f"{parts.status_html(words.attempt_status(attempt))}{meter}{inspect if call else ''}</div>"
        f"{markup.plain(said)}</div>"
    )
