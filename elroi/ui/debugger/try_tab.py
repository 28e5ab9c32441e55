"""Try: one call again, alone, with another context or on other models."""

import streamlit as st

from elroi.analysis import labels
from elroi.analysis.word_diff import TextDiff
from elroi.errors import ElroiError
from elroi.models.interface import is_simulated
from elroi.render import elements
from elroi.render.html import Markup, join, tag
from elroi.service.try_call import (
    MAX_TRIALS,
    TryResult,
    TryResults,
    edited_context,
    figures_of,
    require_context,
    try_call,
    why_not_triable,
)
from elroi.trace.segments import Segment
from elroi.trace.totals import add_up
from elroi.trace.trace import Call, Trace
from elroi.ui import actions, components, key_offer, live, pickers, session
from elroi.ui.debugger.diff_view import text_diff_html
from elroi.ui.debugger.persona import offer_to_save
from elroi.ui.run import address


def draw(trace: Trace) -> None:
    components.style("debugger/debugger.css")
    if trace.live or not trace.calls:
        components.blank(
            "A call can be tried once the run has ended or paused." if trace.live else "No model was called."
        )
        return
    require_context(trace)
    context, results = st.columns([8, 12])
    with context:
        titles = {
            key: f"{labels.caller(c)} · {labels.call_role(c)} · {key}" for key, c in trace.calls.items()
        }
        first_step = next((key for key, call in trace.calls.items() if call.kind == "step"), None)
        call = trace.calls[address.select("Call to try", titles, "call", default=first_step)]
        key = f"try.{trace.run_id}.{call.key}"
        if reason := why_not_triable(call):
            components.blank(reason)
            return
        persona, texts = _context(call, key)
    with results:
        started: TryResults | None = st.session_state.get(key)
        models, times, pressed = _controls(call)
        if pressed:
            try:
                again = try_call(
                    call,
                    edited_context(call, texts, persona),
                    models=models,
                    times=times,
                    keys=session.keys(),
                )
            except ElroiError as error:
                components.problem(error)
            else:
                if started:
                    started.stop()
                started = st.session_state[key] = again
        if all(map(is_simulated, models or [call.model])):
            components.note(labels.NEEDS_A_MODEL)
        _results(call, started, persona)


def _context(call: Call, key: str) -> tuple[str | None, dict[int, str]]:
    persona, texts, folded = None, {}, []
    if call.kind != "judge":
        persona = _text_area("Persona", _persona_in(call.segments), f"{key}.persona")
    # Another program gives its instruction as the last message.
    asked = max((n for n, s in enumerate(call.segments) if s.verbatim and s.role == "user"), default=None)
    for index, segment in enumerate(call.segments):
        if (
            index == asked
            or segment.source == "instruction"
            or (call.execution.is_root and segment.source in ("request", "criteria"))
        ):
            texts[index] = _text_area(segment.label, segment.text, f"{key}.{index}")
        elif segment.source != "persona" and segment.text:
            folded.append((index, segment))
    with st.expander("The rest of the context"):
        for index, segment in folded:
            texts[index] = _text_area(segment.label, segment.text, f"{key}.{index}")
    return persona, texts


def _text_area(label: str, text: str, key: str) -> str:
    typed = st.text_area(
        components.label(label), text, key=key, height=components.height_for(text), persist_state="session"
    )
    key_offer.under_field(key)
    return typed


def _persona_in(segments: tuple[Segment, ...]) -> str:
    return "".join(segment.text for segment in segments if segment.source == "persona")


def _controls(call: Call) -> tuple[list[str], int, bool]:
    with st.container(horizontal=True, vertical_alignment="center"):
        models = pickers.several(
            "Models to try",
            list(dict.fromkeys([call.model, *pickers.model_choices()])),
            key="try.models",
            placeholder=f"On {call.model}, or choose models",
            accept_new_options=True,
            label_visibility="collapsed",
        )
        times = pickers.select(
            "How many times",
            {1: "Once"} | {count: f"{count} times" for count in (2, 3, 5, 10, MAX_TRIALS)},
            key="try.times",
            label_visibility="collapsed",
            width=130,
        )
        return (
            models,
            times,
            actions.button(
                "Run the call",
                key="try.run",
                state=(call.execution.trace.run_id, call.key),
                icon=":material/play_arrow:",
                type="primary",
            ),
        )


def _results(call: Call, started: TryResults | None, typed_persona: str | None) -> None:
    running = started is not None and started.running
    marked = False
    with st.container(horizontal=True, vertical_alignment="center"):
        if started and running:
            if actions.button("Stop trying", key="try.stop", icon=":material/stop:"):
                started.stop()
        elif started:
            marked = st.toggle(
                "Mark what differs from the run's reply", key="try.marked", persist_state="session"
            )
    if started and not running and any(result.status == "done" for result in started.results):
        persona = _persona_in(started.segments)
        if (typed_persona or "").strip() != persona.strip():
            words = "The persona has changed since this try. Run the call with it, and you can save it."
            components.notice(words, "warn", "Not saved.")
        elif persona.strip() not in ("", _persona_in(call.segments).strip()):
            offer_to_save(call.execution.trace, call.execution.agent.id, persona)

    def tick() -> None:
        if started and running and not started.running:
            st.rerun()
        cards = join(_trial(result, call, marked) for result in (started.results if started else ()))
        live.html(tag("div.el-trials", _recorded(call), cards), key="try.results")

    actions.fragment(tick, run_every=live.TICK_SECONDS if running else None)()
    tools = " No tool that could change something is run." if call.execution.agent.tools else ""
    components.note(f"The run stays as it is. Each reply is kept in Runs, under the kind Side runs.{tools}")


def _recorded(call: Call) -> Markup:
    facts = "reused" if call.reused else figures_of(call.model, add_up([call]), call.latency_ms)
    said = labels.with_tool_calls(call.output, call.tool_calls).strip()
    body = tag("div.el-words", said)
    body += elements.notice(call.failure.message, "bad") if call.failure else ""
    return _card("In the run", call.model, elements.scripted(call.scripted), facts, body, "recorded")


def _trial(result: TryResult, call: Call, marked: bool) -> Markup:
    body = tag("div.el-words", result.output, data_follow=True)
    if marked and result.status == "done":
        body = text_diff_html(TextDiff("", call.output, result.output))
    body += join(elements.note(remark) for remark in result.remarks)
    body += elements.notice(result.error, "bad") if result.error else ""
    badge = "" if result.status == "done" else elements.status(result.status)
    badge += elements.scripted(result.trace.scripted)
    facts = result.figures if result.latency_ms is not None else ""
    return _card(f"Trial {result.number}", result.model, badge, facts, body, result.status)


def _card(title: str, model: str, badge: str, facts: str, body: str, status: str) -> Markup:
    badge = join(elements.simulated(is_simulated(model)), badge)
    return tag(
        "section.el-card.el-trial",
        elements.title(title, tag("small", model), badge),
        tag("p.el-meta", facts),
        body,
        data_trial=status,
    )
