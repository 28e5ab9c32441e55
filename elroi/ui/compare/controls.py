"""The buttons above an experiment: stop, resume, judge again, export, rename and delete."""

from functools import partial
from typing import Any

import streamlit as st

from elroi.errors import InputError
from elroi.experiments import control, queries
from elroi.experiments.no_worse import with_max_drop
from elroi.experiments.reports.exports import FORMATS
from elroi.experiments.result import Comparison
from elroi.squad.cases import Case, find_cases_file, read_cases
from elroi.text import units
from elroi.trace.experiment import Experiment
from elroi.ui import access, actions, pickers, session
from elroi.ui.run import address

PROBLEM = "compare.problem"
_JUDGING_PROBLEM = "compare.judging_problem"
_order = partial(actions.apply_and_redraw, key=PROBLEM)


def draw(result: Comparison) -> None:
    with st.container(horizontal=True, width="content", key="el-test-actions"):
        _buttons(result)


def _buttons(result: Comparison) -> None:
    experiment, may_edit = result.experiment, not access.view_only()
    if experiment.live:
        if actions.button(
            "Stop",
            icon=":material/stop:",
            key="compare.stop",
            by=result.design,
            state=experiment.id,
        ):
            _order(partial(control.stop, experiment.id))
        return
    if may_edit and (not experiment.complete or any(trial.can_run_again for trial in result.trials)):
        _resume(experiment)
    if may_edit and any(trial.answered for trial in result.trials):
        _judge_again(result)
    with st.popover("Export", icon=":material/download:"):
        for suffix, (title, mime, _) in FORMATS.items():
            actions.download(
                title,
                partial(_file, experiment.id, result.judge, result.design.max_drop, suffix),
                file_name=f"elroi-{experiment.id[:8]}{'-simulated' * experiment.simulated}{suffix}",
                mime=mime,
                by="anyone",
                width="stretch",
                key=f"compare.download{suffix}",
            )
    if may_edit:
        with st.popover("More", icon=":material/more_horiz:"), st.container(width=330, gap="xsmall"):
            _rename(experiment)
            st.space("small")
            _delete(experiment)


def _file(experiment_id: str, judge: str, max_drop: float | None, suffix: str) -> bytes:
    """A download, read anew for the marks that were made since the page was drawn."""
    return FORMATS[suffix].write(with_max_drop(queries.load(experiment_id, judge), max_drop))


def resume_button(
    experiment: Experiment, label: str, tip: str, *, key: str, state: tuple[str, int]
) -> tuple[bool, float | None]:
    """Draw Resume. Return whether it was clicked, and the higher cap that capped work asks for."""
    look: dict[str, Any] = {"type": "primary", "key": f"{key}.resume", "state": state}
    if experiment.status != "capped":
        return actions.button(label, icon=":material/play_arrow:", help=tip, **look), None
    with st.popover("Resume", type="primary", icon=":material/play_arrow:"):
        field = f"{key}.higher_cap.{experiment.id}.{experiment.max_cost}"
        twice = 2 * (experiment.max_cost or 0)
        cap = st.number_input("A higher spending cap, USD", 0.0, value=twice, format="%g", key=field)
        return actions.button("Go on", **look), cap


def _resume(experiment: Experiment) -> None:
    label = "Run the outages again" if experiment.status == "done" else "Resume"
    tip = "Runs that a provider failed go on from their last call. No other is repeated."
    clicked, cap = resume_button(
        experiment, label, tip, key="compare", state=(experiment.id, experiment.done)
    )
    if clicked:
        _order(partial(control.resume, experiment.id, max_cost=cap, keys=session.keys()))


def _rename(experiment: Experiment) -> None:
    with st.form("compare.renaming", border=False):
        key = f"compare.name.{experiment.id}.{experiment.name}"
        name = st.text_input("Name", experiment.name, max_chars=160, key=key)
        if actions.submit("Save the name", key="compare.rename", state=experiment.id):
            _order(partial(control.rename, experiment.id, name or ""))


def _delete(experiment: Experiment) -> None:
    label = f"Delete the {'test' if experiment.kind == 'test' else 'experiment'}"
    st.caption("Deleting takes its results and marks for good. Its runs stay under Runs.")
    if actions.button(label, icon=":material/delete:", key="compare.delete", state=experiment.id):
        control.delete(experiment.id)
        # Evals goes on to the squad's latest test.
        is_in_compare = "experiment" in st.query_params
        address.replace(**{"view": "history"} if is_in_compare else {"squad": experiment.squad_id})


def _judge_again(result: Comparison) -> None:
    with st.popover("Judge again", icon=":material/gavel:"), st.container(width=420):
        answers = units.plural(sum(trial.answered for trial in result.trials), "stored answer")
        st.caption(f"A model scores the {answers}. No squad runs again, and the first scores stay.")
        same = result.design.judge or "Choose a model"
        model = pickers.model_picker("Judge", key="compare.new_judge", placeholder=same)
        criteria = st.text_area(
            "Criteria for every case",
            result.design.shared_criteria,
            key=f"compare.criteria.{result.experiment.id}.{result.judge}",
        )
        edited = st.checkbox(
            "Take each case's expected answer and criteria from the squad's cases as they are now",
            key="compare.edited_cases",
        )
        if cap := result.experiment.max_cost:
            tip = "What its runs have cost counts too."
            cap = st.number_input(
                "The experiment's spending cap, USD",
                0.0,
                value=cap,
                format="%g",
                help=tip,
                key=f"compare.judging_cap.{result.experiment.id}.{cap}",
            )
        if actions.button("Judge", type="primary", key="compare.rejudge", state=result.experiment.id):

            def rejudge() -> None:
                st.query_params["judge"] = control.rejudge(
                    result.experiment.id,
                    model,
                    criteria=criteria,
                    cases=_present_cases(result.experiment) if edited else (),
                    max_cost=cap,
                    keys=session.keys(),
                ).judge

            actions.apply_and_redraw(rejudge, key=_JUDGING_PROBLEM)
        # The open popover covers the place of the page's other refusals.
        actions.show_refusal(_JUDGING_PROBLEM)


def _present_cases(experiment: Experiment) -> list[Case]:
    if (file := find_cases_file(session.library().locate(experiment.squad_id))) is None:
        raise InputError(f"The squad {experiment.squad_id} has no cases of its own. Add them under Evals.")
    return read_cases(file)


def catch_up(experiment: Experiment) -> None:
    """Have the runs that were resumed elsewhere update their cells."""
    if not access.view_only() and control.catch_up(experiment.id, keys=session.keys()):
        st.rerun()
