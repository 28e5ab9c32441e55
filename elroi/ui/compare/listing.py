"""The stored experiments."""

from contextlib import suppress

import streamlit as st

from elroi.errors import NotFoundError
from elroi.experiments import queries
from elroi.render import elements
from elroi.render.html import Markup, tag
from elroi.service.history import RunFilter, list_runs
from elroi.text import units
from elroi.trace.experiment import Experiment
from elroi.ui import actions, components, live, visitors
from elroi.ui.run import address
from elroi.ui.session import when

_PAGE = 30
_SHOWN = "compare.history.shown"
_AS_RUN_STATUS = {"stopped": "cancelled", "judging": "running"}
_KINDS = {"experiment": "Experiment", "quick": "Quick look", "test": "Test"}


def draw() -> None:
    shown = st.session_state.get(_SHOWN, _PAGE)
    stored = _recent(shown + 1)
    if not stored:
        hint = (
            "Take a quick look, or start an experiment."
            if visitors.may("owner")
            else "The quick looks that you take are listed here."
        )
        components.empty_state("Nothing has been compared yet", hint, "balance")
        return
    rows = map(_row, map(queries.with_verdict, stored[:shown]))
    table = elements.table(("Name", "Kind", "Status", "Runs", "Cases", "Verdict", "Started"), rows)
    if chosen := live.html(tag("div.cmp-table.cmp-list", table), key="compare.history"):
        address.replace(experiment=chosen)
    if len(stored) > shown:
        actions.button(
            "Show older ones",
            key="compare.older",
            by="anyone",
            on_click=st.session_state.__setitem__,
            args=(_SHOWN, shown + _PAGE),
        )


def find(name: str) -> str:
    """Return an experiment's id, from the id or its start. A visitor needs the whole id of another's."""
    found = queries.find(name).id
    if (visitor := visitors.visitor()) and found != name.strip().lower() and found not in _taken_by(visitor):
        raise NotFoundError(f"There is no experiment {name}.")
    return found


def _recent(limit: int) -> list[Experiment]:
    if (visitor := visitors.visitor()) is None:
        return queries.recent(limit)
    own = []
    for experiment_id in _taken_by(visitor)[:limit]:
        # The runs of a deleted experiment stay.
        with suppress(NotFoundError):
            own.append(queries.find(experiment_id))
    return own


def _taken_by(visitor: str) -> list[str]:
    """Return the ids of a visitor's quick looks, newest first."""
    runs = list_runs(RunFilter(tenant=visitor, origin="compare"), limit=None)
    return list(dict.fromkeys(run.experiment_id for run in runs if run.experiment_id))


def _row(experiment: Experiment) -> list[str]:
    name, status = elements.button(experiment.name, experiment.id), tag("div.el-row", status_html(experiment))
    runs = f"{experiment.done:,} of {experiment.total:,}"
    return [
        name,
        _KINDS[experiment.kind],
        status,
        runs,
        experiment.cases_file,
        experiment.verdict or "",
        when(experiment.created_at),
    ]


def status_html(experiment: Experiment) -> Markup:
    if experiment.status == "capped":
        status = elements.badge("Cap reached", "warn", "savings")
    elif experiment.status == "halted":
        status = elements.badge("Halted", "bad", "error")
    elif experiment.status == "done" and experiment.outages:
        status = elements.badge(
            f"Ended with {units.plural(experiment.outages, 'outage')}", "warn", "cloud_off"
        )
    else:
        status = elements.status(_AS_RUN_STATUS.get(experiment.status, experiment.status))
    return status + elements.simulation(experiment)
