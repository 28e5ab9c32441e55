"""The two ways to begin: a quick look at one prompt, and an experiment."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from elroi.errors import InputError
from elroi.experiments import control, designer
from elroi.experiments.designer import estimate, planning_client
from elroi.experiments.result import design_warnings
from elroi.models.client import ModelClient
from elroi.render import elements
from elroi.render.html import tag
from elroi.render.palette import series_colour
from elroi.service.attachments import attach
from elroi.service.case_files import with_files
from elroi.service.runs import checked_prompt
from elroi.squad.cases import CASE_SUFFIXES, Case, Columns, find_cases_file, read_cases
from elroi.squad.library.lookup import Entry
from elroi.squad.library.versions import versions_of
from elroi.squad.schema import Squad
from elroi.text import units
from elroi.trace.experiment import Design
from elroi.ui import access, actions, components, key_offer, paperclip, pickers, session, visitors
from elroi.ui.case_columns import uploaded_cases
from elroi.ui.run import address

_QUICK_MODELS = range(2, 5)
_KEPT: dict[str, Any] = {"persist_state": "session"}


def quick_look(entry: Entry, squad: Squad) -> None:
    with st.container(horizontal=True):
        models = _models("Two to four models", "compare.quick.models", max_selections=_QUICK_MODELS[-1])
        judge = _judge("compare.quick.judge", width=300)
    variables = _placeholders(squad)
    example = squad.examples[0] if squad.examples else ""
    prompt = st.text_area("Prompt", example, key=f"compare.quick.prompt.{entry.key}", height=100, **_KEPT)
    uploaded = st.file_uploader(
        "Images and documents",
        accept_multiple_files=True,
        max_upload_size=paperclip.MAX_UPLOAD_MB,
        key=f"compare.quick.files.{entry.key}",
    )
    # Never disabled: a prompt that is still being typed reaches the script only with the click.
    pressed = actions.button(
        "Compare",
        type="primary",
        icon=":material/play_arrow:",
        key="compare.quick.start",
        by="anyone",
        state=entry.key,
    )
    if len(models) not in _QUICK_MODELS:
        components.notice("Choose two to four models.", "warn" if pressed else "neutral")
        return
    cleared = key_offer.cleared(prompt if pressed else None, f"compare.quick.{entry.key}")
    cases, contestants = (
        [Case(prompt=cleared or prompt or "")],
        [designer.with_model(squad, model) for model in models],
    )
    model_client = planning_client(session.keys())
    design = designer.design(
        squad, contestants, cases, model_client, kind="quick", judge=judge, variables=variables
    )
    _outlook(design, cases, model_client)
    if cleared is not None:
        attached = attach((file.name, file.getvalue()) for file in uploaded)
        cases = [with_files(Case(prompt=checked_prompt(cleared, bool(attached))), attached)]
        design = design.model_copy(update={"tenant": visitors.tenant()})
        address.replace(
            experiment=control.start(design, cases, keys=session.keys(), contents=attached.contents).id
        )


def experiment(entry: Entry, squad: Squad) -> None:
    left, right = st.columns([3, 2], gap="large")
    with right:
        components.html(elements.heading("Cases and limits"))
        uploaded = _upload(entry)
        judge = _judge("compare.judge")
        with st.container(horizontal=True):
            tip = "Runs of each case by each variant. More cases sharpen a verdict more than more trials do."
            trials = st.number_input(
                "Trials", 1, designer.MAX_TRIALS, 1, key="compare.trials", help=tip, **_KEPT
            )
            tip, most = "The most runs that use one provider at once.", control.MAX_CONCURRENCY
            at_once = st.number_input(
                "Runs at once", 1, most, control.DEFAULT_CONCURRENCY, key="compare.at_once", help=tip, **_KEPT
            )
            cap = pickers.optional_number("Spending cap, USD", 0.0, key="compare.cap")
        with st.container(horizontal=True):
            name = st.text_input(
                "Name", max_chars=160, placeholder="After its variants", key="compare.title", **_KEPT
            )
            tip = "Also asks whether each variant is no worse than the first by more than this."
            drop = pickers.optional_number(
                "Allowed drop, points", 0.5, 100.0, step=1.0, key="compare.drop", help=tip
            )
        variables = _placeholders(squad)
    with left:
        components.html(elements.heading("Variants", "Each choice adds one."))
        contestants = _contestants(entry, squad)
    if uploaded:
        cases_file = uploaded[1]
        if not (cases := uploaded_cases(*uploaded, key="compare.upload")):
            return
    elif file := find_cases_file(entry.path):
        cases, cases_file = read_cases(file, columns=(columns := Columns())), file.name
        if not columns.is_plain:
            components.note(f"{file.name}: {columns.summary()}")
    else:
        raise InputError(f"{squad.name} has no cases yet. Add some under Evals, or upload a file.")
    if len(contestants) < 2:
        components.notice(f"Choose what to compare on {units.plural(len(cases), 'case')}.")
        return
    model_client = planning_client(session.keys())
    design = designer.design(
        squad,
        contestants,
        cases,
        model_client,
        trials=trials,
        judge=judge,
        variables=variables,
        name=name or "",
        cases_file=cases_file,
        max_drop=drop,
    )
    components.row(
        *(
            tag("span.cmp-chip", elements.named(v.name, series_colour(i)))
            for i, v in enumerate(design.variants)
        )
    )
    _outlook(design, cases, model_client)
    control.checked_limits(design, model_client, at_once, cap)
    if actions.button(
        "Start the experiment",
        type="primary",
        icon=":material/play_arrow:",
        key="compare.start",
        state=entry.key,
    ):
        address.replace(
            experiment=control.start(design, cases, concurrency=at_once, max_cost=cap, keys=session.keys()).id
        )


def _upload(entry: Entry) -> tuple[bytes, str] | None:
    """Return an uploaded file's content and name. They are kept here, as an uploader out of view forgets."""
    kept = f"compare.uploaded.{entry.key}"
    if uploaded := st.session_state.get(kept):
        with st.container(horizontal=True, vertical_alignment="center"):
            components.notice(uploaded[1], title="Cases for this experiment alone:")
            actions.button(
                "Use the squad's own",
                key="compare.own_cases",
                on_click=st.session_state.pop,
                args=(kept, None),
            )
        return uploaded[0], uploaded[1]

    def keep() -> None:
        if file := st.session_state["compare.upload"]:
            st.session_state[kept] = file.getvalue(), file.name

    st.file_uploader(
        "Cases for this experiment alone",
        type=list(CASE_SUFFIXES),
        max_upload_size=20,
        key="compare.upload",
        on_change=actions.callback(keep),
        help="Without a file, it runs the squad's own cases, which are under Evals.",
    )
    return None


def _contestants(entry: Entry, squad: Squad) -> list[designer.Contestant]:
    found = [
        designer.with_model(squad, model) for model in _models("Models for every agent", "compare.models")
    ]
    with st.container(horizontal=True):
        names = {agent.id: agent.name for agent in squad.members}
        agent = pickers.select(
            "One agent",
            names,
            key=f"compare.agent.{entry.key}",
            width=300,
            **_KEPT,
        )
        models = _models("Models for that agent alone", f"compare.agent_models.{entry.key}")
        found += [designer.with_model(squad, model, str(agent)) for model in models]
    with st.expander("Models for several agents, as one variant"), st.container(horizontal=True):
        chosen = {
            agent: pickers.model_picker(
                components.label(title), key=f"compare.mix.{entry.key}.{agent}", width=240, **_KEPT
            )
            for agent, title in names.items()
        }
        mix = {agent: model for agent, model in chosen.items() if model}
        found += [designer.with_models(squad, mix)] if mix else []
    with st.container(horizontal=True):
        saved = [
            version for version in versions_of(entry.path) if version.version not in (None, squad.version)
        ]
        titles = {v.number: f"Version {v.number}, {v.saved_at:%d %b %H:%M}: {v.note}" for v in saved}
        numbers = _several("Other versions", titles, f"compare.versions.{entry.key}", "No other is saved")
        found += [designer.saved_version(saved, number) for number in numbers]
        others = {e.key: e.squad for e in session.library().entries() if e.squad and e.key != entry.key}
        titles_of_squads = {key: f"{other.name} ({key})" for key, other in others.items()}
        keys = _several("Other squads", titles_of_squads, f"compare.squads.{entry.key}", "There is no other")
        found += [designer.as_it_is(others[key]) for key in keys]
    with st.container(horizontal=True):
        can_be_alone = squad.head.is_manager
        tip = "Shows whether the squad earns its cost."
        alone = can_be_alone and st.checkbox(
            "The lead alone, with no subagents", key="compare.alone", help=tip, **_KEPT
        )
        if designer.needs_own_place(found, with_lead_alone=alone):
            as_is = st.checkbox("The squad as it is", True, disabled=True, key="compare.as_is.needed")
        else:
            as_is = st.checkbox("The squad as it is", key="compare.as_is", **_KEPT)
    return designer.line_up(squad, found, as_is=as_is, with_lead_alone=alone)


def _several(label: str, titles: dict[Any, str], key: str, when_empty: str) -> list[Any]:
    placeholder = "None" if titles else when_empty
    return pickers.several(
        label,
        titles,
        placeholder=placeholder,
        disabled=not titles,
        key=key,
        **_KEPT,
    )


def _models(label: str, key: str, **options: Any) -> list[str]:
    choices = pickers.model_choices()
    return pickers.several(
        label,
        choices,
        default=choices[:2] if "max_selections" in options else (),
        accept_new_options=not access.view_only(),
        placeholder="Choose" if access.view_only() else "Choose, or type provider/model",
        select_all=False,
        key=key,
        **options,
        **_KEPT,
    )


def _judge(key: str, **options: Any) -> str | None:
    return pickers.model_picker("Judge", key=key, placeholder="The squad's judge", **options, **_KEPT)


def _placeholders(squad: Squad) -> dict[str, str]:
    return pickers.placeholder_values(squad, lambda name: f"compare.variable.{squad.id}.{name}", **_KEPT)


def _outlook(design: Design, cases: Sequence[Case], model_client: ModelClient) -> None:
    counts = ((len(design.variants), "variant"), (len(cases), "case"), (design.trials, "trial"))
    size = "" if design.kind == "quick" else f"{' × '.join(units.plural(*count) for count in counts)} = "
    notices = [elements.notice(size + estimate(design, cases, model_client).sentence, "accent")]
    notices += (elements.notice(warning, "warn") for warning in design_warnings(design, design.judge))
    components.html(tag("div.cmp-stack", notices))
