"""One call, exactly: what it was given, what it said, and what went on the wire."""

import json
import re
from functools import partial
from typing import Any

import streamlit as st

from elroi.analysis import labels
from elroi.errors import ElroiError
from elroi.models.interface import estimate_tokens
from elroi.render import attachments, elements
from elroi.render.html import Content, Markup, join, tag
from elroi.render.palette import JUDGE, TONES, agent_colour, call_colour
from elroi.render.steps import tool_note
from elroi.render.timeline import by_attempt
from elroi.service.attachments import content_of, preview_url
from elroi.text import units
from elroi.trace.attachments import Picture
from elroi.trace.outcome import who
from elroi.trace.report import envelope_of
from elroi.trace.segments import Segment, attached_in, passages_in
from elroi.trace.totals import add_up
from elroi.trace.trace import Call, Execution, Trace
from elroi.ui import actions, components
from elroi.ui.run import address, document_page, panels
from elroi.ui.run.extensions import extensions
from elroi.ui.run.panels import Params

_JUDGED = ("feedback", "repair", "rejected_answer")
_PARTS = ("Context and reply", "Raw request", "Raw reply", "Envelope")
_JSON_KEY = re.compile(r'^( *"(?:[^"\\]|\\.)*")(?=: )', re.MULTILINE)
_LONGEST_HIGHLIGHTED = 60_000


def tab_html(trace: Trace, params: Params) -> Markup:
    call = panels.chosen_call(trace, params)
    if call is None:
        return join(elements.blank("No model has been called."), _envelope(trace.root))
    placed = {name: panels.place(name, markup) for name, markup in panels_of(trace, params).items()}
    buttons = (action(trace, call) for each in extensions() for action in each.call_actions if not trace.live)
    part = _open_part(params)
    row = (
        address.tab_button(title, title == part, tab="inspector", call=call.key, part=title.lower())
        for title in _PARTS
    )
    if part == "Envelope":
        body = _envelope(call.execution)
    elif part in ("Raw request", "Raw reply"):
        body = _wire(call, is_request=part == "Raw request")
    else:
        body = tag("div.el-both-sides", context_html(call), placed["reply"])
    details = tag(
        "div",
        tag("div.el-call-head", placed["call"], tag("div.el-row", buttons)),
        address.tab_row("Parts of the call", row),
        tag("div.el-tab-body", body, role="tabpanel", aria_label=part, data_key=part),
    )
    return tag("div.el-inspector", placed["calls"], details)


def draw_downloads_and_dialog(trace: Trace) -> None:
    if trace.spec.files:
        _downloads(trace)
    document_page.dialog(trace)


def _open_part(params: Params) -> str:
    return next((title for title in _PARTS if title.lower() == params.get("part", "").lower()), _PARTS[0])


def panels_of(trace: Trace, params: Params) -> dict[str, Markup]:
    call = panels.chosen_call(trace, params)
    if call is None:
        return {}
    return {"calls": _call_list(trace, call), "call": _heading(call), "reply": reply_html(call)}


def _call_list(trace: Trace, chosen: Call) -> Markup:
    rows = []
    for heading, call in by_attempt(trace):
        said = labels.caller(call), labels.call_role(call), labels.call_status(call)
        action, style = labels.action(call), f"--agent:{call_colour(call)}"
        rows += [
            heading,
            elements.list_item(*said, data_action=action, aria_current=call is chosen, style=style),
        ]
    return tag("nav.el-calls", rows, aria_label="Calls")


def _heading(call: Call) -> Markup:
    badges = elements.status(labels.call_status(call))
    badges += elements.simulation(call)
    return join(
        tag(
            "div.el-row",
            tag("span.el-agent.el-large", labels.caller(call), style=f"--agent:{call_colour(call)}"),
            elements.muted(labels.call_role(call)),
            badges,
        ),
        elements.note(_facts(call)),
        tag("div.el-notices", _notices(call)),
    )


def _facts(call: Call) -> str:
    if call.reused or call.status == "running":
        return call.model
    usage, totals = call.usage, add_up([call])
    tokens = "tokens unknown"
    if usage:
        cached = f" ({units.tokens(usage.cached_tokens)} cached)" if usage.cached_tokens else ""
        sent, written = (units.tokens(n, usage.estimated) for n in (usage.input_tokens, usage.output_tokens))
        tokens = f"{sent} tokens in{cached}, {written} out"
    return labels.dotted(
        call.model,
        tokens,
        units.duration(call.latency_ms),
        None if call.first_token_ms is None else f"first token after {units.duration(call.first_token_ms)}",
        None if call.simulated else f"cost {units.cost(totals.cost if totals.tokens else None)}",
        call.finish_reason and f"finish reason: {call.finish_reason}",
    )


def _notices(call: Call) -> list[Markup]:
    found = [elements.notice(note) for note in call.notes]
    if call.reused_from:
        run_id, _, key = call.reused_from.partition("/")
        source = f"call {key}" + ("" if run_id == call.execution.trace.run_id else f" of run {run_id[:8]}")
        found.append(elements.notice(f"It is a copy of {source}, and cost nothing.", title="Reused."))
    for number, retry in enumerate(call.retries, start=1):
        message = f"{retry.failure.message} Tried again after {units.duration(retry.wait_seconds * 1000)}."
        found.append(elements.notice(message, "warn", f"Try {number} failed."))
    if call.failure:
        found.append(elements.notice(call.failure.message, "bad", "The call failed."))
    if lacking := [part for part in call.unrecorded if part != "usage"]:
        found.append(elements.notice(f"The trace lacks all or part of its {' and '.join(lacking)}.", "warn"))
    if call.cut_off:
        found.append(elements.notice("The reply reached its token limit.", "warn", "Cut off."))
    if call.unusable:
        found.append(elements.notice(call.unusable, "bad", "The reply was unusable."))
    return found


def _wire(call: Call, *, is_request: bool) -> Markup:
    if not call.execution.trace.orchestrated:
        note = elements.note("A trace does not hold what went on the wire, but only the call's settings.")
        return note + _json(call.request if is_request else None, "Nothing more was recorded.")
    if is_request:
        return _json(call.request, "Nothing was sent.")
    return _json(call.raw, "No whole reply came back.")


def _envelope(execution: Execution) -> Markup:
    note = elements.note(
        "An envelope is the record of one agent's work: its task, result, score, tokens and attempts. "
        "A program that runs the squad receives the lead's."
    )
    return note + _json(envelope_of(execution).model_dump(mode="json"))


def _json(value: Any, otherwise: str = "") -> Markup:
    if not value:
        return elements.blank(otherwise)
    text = json.dumps(value, ensure_ascii=False, indent=2)
    pieces = _JSON_KEY.split(text) if len(text) <= _LONGEST_HIGHLIGHTED else [text]
    marked = (tag("b", piece) if index % 2 else piece for index, piece in enumerate(pieces))
    return tag("div.el-raw", tag("button.el-button", "Copy", data_copy=text), tag("samp", marked))


def context_html(call: Call) -> Markup:
    total = sum(len(segment.text) for segment in call.segments)
    shares = join(
        tag(
            "i",
            style=f"flex:{len(segment.text)};--agent:{_colour(call, segment)}",
            title=f"{segment.label}: {len(segment.text) / max(total, 1):.0%}",
        )
        for segment in call.segments
    )
    size = f"{units.plural(len(call.segments), 'segment')} · {units.plural(total, 'character')}"
    return tag(
        "div.el-exchange",
        elements.title("Context", tag("small", size)),
        tag("div.el-shares", shares),
        (_segment(call, segment) for segment in call.segments),
        data_key=call.key,
    )


def reply_html(call: Call) -> Markup:
    colour = call_colour(call)
    blocks = (
        [_block("Reasoning", "not passed on", call.reasoning, JUDGE, opened=False)] if call.reasoning else []
    )
    if call.output or not call.tool_calls:
        blocks.append(_block("Reply", "", call.output, colour, follow=call.status == "running"))
    for index, request in enumerate(call.tool_calls):
        blocks.append(_block(f"Calls {request.name}", "arguments", request.arguments, colour))
        if (use := call.tools.get(index)) and use.result is not None:
            title = f"{'Error from' if use.is_error else 'Result of'} {request.name}{tool_note(use)}"
            took = "reused" if use.reused else units.duration((use.ended or use.started) - use.started)
            tone = TONES["bad"] if use.is_error else JUDGE
            pages = [document_page.button(call, each, f"Open {each.label}") for each in use.passages or ()]
            blocks.append(
                _block(
                    title,
                    labels.dotted(took, "cut short" if use.cut else ""),
                    use.result,
                    tone,
                    tag("div.el-found", pages) if pages else None,
                )
            )
    copy = tag("button.el-button", "Copy", data_copy=call.output)
    return tag(
        "div.el-exchange.el-reply",
        elements.title("Reply", end=copy if call.status != "running" and call.output else ""),
        blocks,
        data_key=call.key,
    )


def _downloads(trace: Trace) -> None:
    """Offer the prompt's files as downloads, of a type that no browser shows or runs."""
    with st.container(horizontal=True, gap="xsmall"):
        for index, file in enumerate(trace.spec.files):
            if file.hash:
                actions.download(
                    components.label(file.name, 40),
                    partial(content_of, trace, file.hash),
                    key=f"run.file.{index}",
                    by="anyone",
                    file_name=file.name,
                    mime="application/octet-stream",
                    icon=":material/download:",
                    type="tertiary",
                    help=file.facts,
                )


def _image(call: Call, segment: Segment, picture: Picture) -> Markup:
    try:
        shown = attachments.picture(preview_url(call.execution.trace, picture), segment.label)
    except ElroiError as error:
        shown = elements.notice(str(error), "warn")
    size = labels.dotted(segment.role, "image", f"≈{units.plural(picture.tokens, 'token')}")
    body = tag("div.el-exact", tag("div", segment.text, shown), style="max-height:none")
    return elements.fold(segment.label, size, TONES["accent"], body, data_key=segment.label, open=True)


def _segment(call: Call, segment: Segment) -> Markup:
    if segment.picture:
        return _image(call, segment, segment.picture)
    text = labels.with_tool_calls(segment.text, segment.tool_calls)
    source = _source_call(call, segment)
    link = elements.button("Go to its source", labels.action(source))
    passages = passages_in([segment]) or attached_in([segment] if segment.page else [])
    repeated = _repeated_calls(call, segment)
    links = [elements.button(f"Go to {who(each.execution)}", labels.action(each)) for each in repeated]
    pages = [document_page.button(call, passage) for passage in passages]
    return _block(
        segment.label,
        segment.role,
        text,
        _colour(call, segment),
        # Elroi's own wording is the same in every run, and is seldom what a reader looks for.
        opened=segment.source != "guidance",
        footer=link
        if source and source is not call
        else [tag("div.el-found", links) if links else "", *pages],
    )


def _repeated_calls(call: Call, segment: Segment) -> list[Call]:
    calls = call.execution.trace.calls
    found = []
    for key in segment.repeats:
        source = calls[key.partition(".")[0]]
        # The result of an agent that served as a tool is that agent's output.
        served = [calls[use.repeats[-1]] for use in source.tools.values() if use.key == key and use.repeats]
        found += served or [source]
    return list(dict.fromkeys(found))


def _source_call(call: Call, segment: Segment) -> Call | None:
    trace, ref = call.execution.trace, segment.ref or ""
    if execution := trace.executions.get(ref):
        return labels.main_call(execution) if segment.source in ("output", "earlier_output") else None
    return trace.calls.get(ref.partition(".")[0])


def _colour(call: Call, segment: Segment) -> str:
    """The colour of the agent whose words these are."""
    execution = call.execution
    author = execution.trace.executions.get(segment.ref or "")
    if segment.source in ("output", "reply") and (repeated := _repeated_calls(call, segment)):
        return call_colour(repeated[0])
    if segment.source in ("document", "file"):
        return TONES["accent"]
    if segment.source in ("persona", "answer", "reply"):
        author = execution
    elif segment.source in ("instruction", "plan"):
        author = execution.parent or execution
    elif segment.source not in ("output", "earlier_output"):
        return TONES["warn"] if segment.source in _JUDGED else JUDGE
    return agent_colour(execution.trace.squad, author.agent.id) if author else JUDGE


def _block(
    title: str,
    note: str,
    text: str,
    colour: str,
    footer: Content = None,
    *,
    opened: bool = True,
    follow: bool = False,
) -> Markup:
    size = f"{units.plural(len(text), 'char')} · ≈{units.plural(estimate_tokens(text), 'token')}"
    exact = tag(f"div.el-exact{'.el-tail' * follow}", tag("div", text), tabindex=0)
    return elements.fold(title, labels.dotted(note, size), colour, exact, footer, data_key=title, open=opened)
