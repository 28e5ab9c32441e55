"""Blame: who brought a phrase in, its path to the answer, and the way to the fix."""

from collections.abc import Sequence

import streamlit as st

from elroi.analysis import labels
from elroi.analysis.blame import Blame, Sighting, blame, place, remedy
from elroi.analysis.matching import Span, claims
from elroi.render import elements
from elroi.render.html import Markup, join, tag
from elroi.render.palette import JUDGE, agent_colour
from elroi.service.try_call import why_not_triable
from elroi.text import ending, excerpt, opening
from elroi.trace.outcome import final_answer, step_name
from elroi.trace.trace import Trace
from elroi.ui import access, actions, components, live
from elroi.ui.run import address, document_page

_LONGEST_ANSWER = 20_000
_MOST_ORIGINS = 6
_MOST_CONTEXTS = 4
_MOST_MARKS = 40
_BY_AN_AGENT = ("persona", "plan", "tool_call", "tool", "output", "answer")
_OWN_WORDS = ("plan", "tool_call", "output", "answer", "feedback")


def phrase() -> str:
    """The phrase to blame. It stays in the URL through a fork, so that the diff can tell if it has gone."""
    return st.query_params.get("phrase", "").strip()


def draw(trace: Trace) -> None:
    components.style("debugger/debugger.css")
    asking, path = st.columns([9, 11])
    with asking:
        _ask()
        found = blame(trace, phrase()) if phrase() else None
        if found:
            _culprits(found)
        _answer(trace)
    with path:
        if found and found.sightings:
            address.clickable(_path(found), key="blame.path")
        elif found is None:
            components.blank(
                "Give a phrase to see who brought it in, and how it reached the answer. No model is asked."
            )
    document_page.dialog(trace)


def _ask() -> None:
    with st.form("blame.form", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input(
            "Phrase to blame",
            value=phrase(),
            key=f"blame.phrase.{phrase()}",
            placeholder="A phrase from any output",
            label_visibility="collapsed",
            icon=":material/search:",
        )
        if actions.submit("Find its origin", key="blame.find", by="anyone"):
            address.show(phrase=typed.strip())


def _answer(trace: Trace) -> None:
    text = final_answer(trace)
    if not text:
        return
    pieces, position = [], 0
    for start, end in claims(text[:_LONGEST_ANSWER]):
        pieces += [text[position:start], tag("button.el-claim", text[start:end], data_action=text[start:end])]
        position = end
    rest = text[position:_LONGEST_ANSWER] + " […]" * (len(text) > _LONGEST_ANSWER)
    tip = tag("small", "Click a name or a number to blame it") if pieces else ""
    live.html(
        tag("section.el-card", elements.title("Answer", tip), tag("div.el-words", pieces, rest)),
        key="blame.answer",
        on_action=lambda words: st.query_params.update(phrase=words),
    )


def _culprits(found: Blame) -> None:
    quoted = f"“{excerpt(found.phrase, 60)}”"
    if found.caveat:
        components.notice(found.caveat, "warn")
    if found.trace.gaps and not found.origins:
        return
    if not found.sightings:
        components.notice(
            f"{quoted} is not in any context or output of this run. Try fewer words.", title="Not found."
        )
        return
    if not found.path and not found.trace.gaps:
        components.notice(f"{quoted} is in the run, but never reached the answer.")
    origins = sorted(found.origins, key=lambda origin: origin not in found.path)
    for number, origin in enumerate(origins[:_MOST_ORIGINS]):
        with st.container(border=True, gap="small"):
            components.html(
                _culprit(
                    origin,
                    quoted,
                    independent=number > 0,
                    astray=bool(found.path) and origin not in found.path,
                )
            )
            if not access.view_only() and not found.trace.live:
                _remedies(origin, number)
    if len(origins) > _MOST_ORIGINS:
        components.note(f"It has {len(origins)} origins in all, each marked on the right.")


def _culprit(origin: Sighting, quoted: str, *, independent: bool, astray: bool) -> Markup:
    execution = origin.execution
    name = elements.agent(execution.trace.squad, execution.agent.id)
    heading = join(name, " brought it in") if origin.kind in _BY_AN_AGENT else "No agent brought it in"
    said = f"{quoted} {'also enters, independently,' if independent else 'first appears'} in {place(origin)}."
    if origin.kind in _OWN_WORDS and origin.call and origin.call.segments:
        said += " It is nowhere in that call's context."
    if origin.tool and not origin.call:
        heading = "A tool brought it in"
    if origin.passage:
        heading = "A document brought it in"
        said += " If it is wrong, correct the document."
    said += " From there it did not reach the answer." * astray
    return tag("div.el-culprit", tag("h2", heading), tag("p", said))


def _remedies(origin: Sighting, number: int) -> None:
    with st.container(horizontal=True):
        if origin.passage and origin.call:
            actions.button(
                document_page.button_text(origin.passage),
                key=f"blame.page.{number}",
                by="anyone",
                icon=":material/description:",
                type="secondary" if number else "primary",
                on_click=actions.open_dialog,
                args=(document_page.DIALOG, document_page.place_of(origin.call, origin.passage)),
            )
        if cure := remedy(origin):
            step, change = step_name(cure[0]), cure[1]
            label, icon = f"Fork at {components.label(step)} and fix it", ":material/call_split:"
            if actions.button(
                label,
                key=f"blame.fork.{number}",
                state=(step, change),
                icon=icon,
                type="secondary" if number else "primary",
            ):
                address.show(tab="fork", step=step, change=change)
        if (
            origin.call
            and not why_not_triable(origin.call)
            and actions.button(
                "Try this call",
                key=f"blame.try.{number}",
                state=origin.call.key,
                icon=":material/experiment:",
            )
        ):
            address.show(tab="try", call=origin.call.key)


def _path(found: Blame) -> Markup:
    elsewhere = [sighting for sighting in found.sightings if sighting not in found.path]
    numbers = {sighting: number for number, sighting in enumerate((*found.path, *elsewhere), 1)}
    origins = set(found.origins)
    groups = {"Its path to the answer": found.path, "Where it appears without reaching the answer": elsewhere}
    drawn = (
        (tag("h3", title), [_sighting(s, numbers, s in origins) for s in group])
        for title, group in groups.items()
        if group
    )
    return tag(
        "div.el-blame", elements.note(labels.step_names_note(found.trace)), drawn, data_key=found.phrase
    )


def _sighting(sighting: Sighting, numbers: dict[Sighting, int], is_origin: bool) -> Markup:
    execution, call = sighting.execution, sighting.call
    colour = (
        agent_colour(execution.trace.squad, execution.agent.id) if sighting.kind in _BY_AN_AGENT else JUDGE
    )
    sources = ", ".join(str(number) for number in sorted(numbers[source] for source in sighting.sources))
    start = elements.badge("Origin", "bad", "flag") if is_origin else tag("small", "its context is missing")
    badges = tag("small", f"from {sources}") if sources else start
    badges += elements.status("reused") if call and call.reused else ""
    inspect = elements.button("Inspect", f"call:{call.key}") if call else ""
    if call and sighting.passage:
        inspect = join(document_page.button(call, sighting.passage), " ", inspect)
    where = place(sighting).removeprefix("the ")
    name = tag("b", f"{numbers[sighting]}. {where[0].upper() + where[1:]}")
    return tag(
        "article.el-sighting",
        tag("header.el-title", name, badges, tag("span", inspect)),
        tag("div.el-words", _marked(sighting.text, sighting.spans)),
        _context(sighting),
        data_origin=str(is_origin).lower(),
        data_source=sighting.kind,
        data_agent=execution.agent.id,
        style=f"--agent:{colour}",
    )


def _context(sighting: Sighting) -> Markup:
    """The nearest segments, where a long chain has put the phrase in dozens."""
    read = sighting.context[-_MOST_CONTEXTS:]
    more = len(sighting.context) - len(read)
    segments = join(
        tag("p", tag("small.el-muted", f"Read in “{segment.label}”: "), _marked(segment.text, spans[:3], 24))
        for segment, spans in read
    )
    rest = tag("p", tag("small.el-muted", f"And in {more} earlier segments.")) if more else ""
    return tag("div.el-words.el-read", segments, rest) if read else Markup()


def _marked(text: str, spans: Sequence[Span], margin: int = 220) -> Markup:
    """The text as written, with its matches highlighted and long stretches between them left out."""
    pieces, position = [], 0
    for start, end in (*spans[:_MOST_MARKS], (len(text), len(text))):
        gap = text[position:start]
        if len(gap) > 2 * margin + 20:
            gap = (
                f"{opening(gap, margin) if position else ''} […] {ending(gap, margin) if start < end else ''}"
            )
        pieces += [gap, tag("mark", text[start:end]) if start < end else ""]
        position = end
    return join(pieces)
