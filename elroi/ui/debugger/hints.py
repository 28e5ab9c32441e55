"""Hints: faults and waste that the trace shows."""

from elroi.analysis import labels
from elroi.analysis.hints import Hint, HintKind, hints
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.render.palette import Tone
from elroi.trace.trace import Trace
from elroi.ui.wording import in_the_app

_LOOKS: dict[HintKind, tuple[Tone, str]] = {
    "cut_off": ("bad", "content_cut"),
    "tool_error": ("bad", "build"),
    "unusable_reply": ("warn", "replay"),
    "empty_search": ("warn", "search_off"),
    "unused_output": ("warn", "link_off"),
    "repeated_instruction": ("warn", "content_copy"),
    "slow_step": ("accent", "timer"),
    "costly_step": ("accent", "payments"),
    "idle_agent": ("neutral", "person_off"),
}


def hints_html(trace: Trace) -> Markup:
    if found := hints(trace):
        heading = elements.heading("Hints", "Faults and waste in this run")
        return tag("div.el-hints", heading, map(_hint, found), elements.note(labels.step_names_note(trace)))
    return elements.note(
        "No hints: there is no cut-off reply, tool error, unused output, repeated instruction or idle "
        "agent, and no step dominates time or cost."
    )


def _hint(hint: Hint) -> Markup:
    tone, icon = _LOOKS[hint.kind]
    inspect = elements.button("Inspect", f"call:{hint.call}") if hint.call else ""
    return tag(
        f"section.el-card.el-{tone}",
        elements.icon(icon),
        tag("div", hint.finding, elements.note(in_the_app(hint.advice))),
        inspect,
        data_hint=hint.kind,
    )
