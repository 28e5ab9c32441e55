"""The two halves of the page: where the squad is changed, and the preview of what its agents would be sent."""

import streamlit as st

from elroi.engine.call_spec import CallSpec
from elroi.engine.preview import preview as call_specs_for
from elroi.models.interface import estimate_tokens
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.service.documents import fetcher
from elroi.service.validation import problems_with_settings
from elroi.squad.schema import Squad
from elroi.squad.validation.validate import Inspection
from elroi.squad.variables import fill_variables
from elroi.text import excerpt, units
from elroi.ui import components, pickers, session
from elroi.ui.builder.draft_run import trial
from elroi.ui.builder.editor import editor
from elroi.ui.builder.fields import agent_picker, chosen_agent
from elroi.ui.builder.org_chart import org_chart
from elroi.ui.builder.review import read_in_place
from elroi.ui.builder.squad_form import form
from elroi.ui.builder.versions import version_history
from elroi.ui.builder.workbench import Workbench

_CALLS = {"plan": "To plan", "answer": "To answer", "step": "For a step"}


def editing_pane(bench: Workbench, found: Inspection) -> None:
    problems = problems_with_settings(found, session.keys())
    if bench.source is None:
        with components.error_boundary():
            read_in_place(bench, problems)
    elif not bench.can_edit:
        editor(bench, problems)
    else:
        yaml_tab, form_tab, history_tab = st.tabs(["YAML", "Form", "History"], key=bench.key("editing"))
        with yaml_tab:
            editor(bench, problems)
        with form_tab, components.error_boundary():
            form(bench, found)
        with history_tab, components.error_boundary():
            version_history(bench)


def result_pane(bench: Workbench, found: Inspection) -> None:
    chart_tab, preview_tab, trial_tab = st.tabs(
        ["Org chart", "What it is sent", "Try it"], key="builder.result"
    )
    with chart_tab:
        _chart(bench, found)
    with preview_tab, components.error_boundary():
        preview(bench, found.squad)
    with trial_tab, components.error_boundary():
        trial(bench, found.squad)


def _chart(bench: Workbench, found: Inspection) -> None:
    squad = bench.outline
    ids = [agent.id for agent in squad.agents] if squad else []

    def choose(agent_id: str) -> None:
        if agent_id in ids:
            bench.agent_index = ids.index(agent_id)

    chosen = chosen_agent(bench, squad).id if squad and ids else ""
    org_chart(squad, key=bench.key("chart"), chosen=chosen, on_choose=choose)
    if ids and found.outline is None:
        st.caption("The chart shows the last text that could be read.")


def preview(bench: Workbench, squad: Squad | None) -> None:
    if squad is None:
        components.empty_state("Nothing to preview", "Fix the squad's errors first.", "visibility_off")
        return
    squad = fill_variables(squad, bench.values)
    left, right = st.columns([2, 3])
    with left:
        agent = agent_picker(bench, squad, "preview.agent")
    example = squad.examples[0] if squad.examples else "(the user's request)"
    prompt = (
        right.text_input("Example prompt", placeholder=excerpt(example), key=bench.key("preview.prompt"))
        or example
    )
    instruction = "(the manager's instruction)"
    manager = squad.manager_of(agent.id)
    is_fixed = manager is not None and any(step.agent == agent.id for step in manager.plan)
    if agent.id != squad.lead and not is_fixed:
        instruction = (
            st.text_input("Instruction", placeholder=instruction, key=bench.key("preview.step"))
            or instruction
        )
    specs = {
        _CALLS[each.kind]: each
        for each in call_specs_for(squad, agent.id, prompt, instruction, fetcher(squad))
    }
    if not specs:
        components.blank(f"{agent.name} makes no call: its plan is fixed, and {agent.answer_from} answers.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        call = next(iter(specs))
        if len(specs) > 1:
            call = pickers.switch("Call", list(specs), key="builder.preview.call")
        spec = specs[call]
        request = spec.request(spec.model)
        texts = [("System", request.system), *((m.role.capitalize(), m.text) for m in request.messages)]
        components.row(*_facts(spec, sum(estimate_tokens(text) for _, text in texts), agent.tools))
    components.html(_message(role, text) for role, text in texts if text)
    if agent.id != squad.lead and not is_fixed:
        st.caption("In a run, a step also gets the outputs of the steps that it depends on.")


def _facts(spec: CallSpec, tokens: int, tools: tuple[str, ...]) -> list[Markup]:
    facts = [spec.model, f"{units.tokens(tokens, estimated=True)} tokens"]
    facts += [f"{name}: {value}" for name, value in spec.options.items()]
    badges = [elements.badge(excerpt(fact, 50)) for fact in facts]
    return badges + [elements.badge(tool, symbol="build") for tool in tools if spec.kind != "plan"]


def _message(role: str, text: str) -> Markup:
    size = elements.muted(units.plural(len(text), "character"))
    return tag("section.sq-sent", tag("header", tag("b", role), size), tag("div", text, tabindex=0))
