"""What can be done with stored runs: rerun, export, delete, and import another."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from elroi.analysis.labels import SIDE_RUNS
from elroi.errors import ElroiError
from elroi.service.history import RunSummary, delete_runs
from elroi.service.runs import rerun
from elroi.squad.library.archive import zipped
from elroi.text import excerpt, slug, units
from elroi.trace.spec import RECEIVED
from elroi.trace.trace import LIVE, Trace
from elroi.ui import access, actions, components, menus, session, visitors
from elroi.ui.history import filters
from elroi.ui.run import address

_NEWS, _DELETING = "runs.news", "runs.deleting"
_RERUN = "Rerun from scratch"
_RERUN_PURPOSE = "A new run of this prompt, on the squad as it was then. Every call is paid for again."
_NOT_RERUN = (*SIDE_RUNS, RECEIVED)


def buttons(runs: Sequence[RunSummary]) -> None:
    """Draw the buttons for the ticked runs, in a horizontal container."""
    can_rerun = len(runs) == 1 and runs[0].origin not in _NOT_RERUN
    look: dict[str, Any] = {"icon": ":material/restart_alt:", "help": _RERUN_PURPOSE}
    if can_rerun and actions.button(_RERUN, key="runs.rerun", by="anyone", state=runs[0].id, **look):
        try:
            _rerun(runs[0].id)
        except ElroiError as error:
            st.session_state[_NEWS] = (str(error), "bad")
    _download(runs)
    delete_button(runs)


def rerun_item(trace: Trace) -> None:
    if trace.spec.origin not in _NOT_RERUN and menus.item(
        _RERUN, _RERUN_PURPOSE, key="runs.rerun", icon="restart_alt", by="anyone", state=trace.run_id
    ):
        _rerun(trace.run_id)


def _rerun(run_id: str) -> None:
    address.show_run(rerun(run_id, visitor=visitors.visitor(), keys=session.keys()).id)


def delete_button(runs: Sequence[RunSummary], **look: Any) -> None:
    at_rest, ids = [run for run in runs if run.status not in LIVE], [run.id for run in runs]
    if at_rest and actions.button("Delete", key="runs.delete", state=ids, icon=":material/delete:", **look):
        actions.open_dialog(_DELETING, at_rest)


def _download(runs: Sequence[RunSummary]) -> None:
    name = f"{slug(runs[0].squad_id)[:40] or 'run'}-{runs[0].id[:8]}.json" if len(runs) == 1 else "runs.zip"
    actions.download(
        "Export",
        partial(bundles, [run.id for run in runs], visitors.visitor()),
        file_name=name,
        mime="application/json" if len(runs) == 1 else "application/zip",
        key="runs.download",
        icon=":material/download:",
        by="anyone",
    )


def bundles(run_ids: Sequence[str], visitor: str | None = None) -> bytes:
    """The bundle of one run, or a zip of several."""
    from elroi.service.sharing import export_run

    exports = (export_run(run_id, "json", visitor=visitor) for run_id in run_ids)
    return next(exports).data if len(run_ids) == 1 else zipped((each.name, each.data) for each in exports)


def news_place() -> DeltaGenerator:
    """A place for notices, always there so that what follows keeps its place in the page."""
    return st.container(key="el-runs-news")


def outcome(place: DeltaGenerator) -> None:
    """What came of the buttons: a question before deleting, or a message."""
    if news := st.session_state.pop(_NEWS, None):
        with place:
            components.notice(*news)
    actions.dialog(_DELETING, lambda runs: f"Delete {units.plural(len(runs), 'run')}?", _confirm)


def _confirm(runs: Sequence[RunSummary]) -> None:
    more = [f"and {len(runs) - 5} more"] if len(runs) > 5 else []
    st.text("\n".join([*(f"{run.id[:8]}  {excerpt(run.prompt, 48)}" for run in runs[:5]), *more]))
    warning = "This cannot be undone. Forks and follow-ups stay, and a pinned run leaves its playlist."
    if any(run.experiment_id for run in runs):
        warning += " An experiment keeps its results, but can no longer open a run that is deleted."
    components.notice(warning, "warn")
    with st.container(horizontal=True, horizontal_alignment="right"):
        if actions.button("Cancel", key="runs.keep"):
            actions.close_dialog()
            st.rerun()
        if actions.button(
            "Delete for good", key="runs.confirm", state=[run.id for run in runs], type="primary"
        ):
            actions.close_dialog()
            _delete([run.id for run in runs])
            st.rerun()


def _delete(run_ids: Sequence[str]) -> None:
    try:
        deleted = delete_runs(run_ids)
    except ElroiError as error:
        st.session_state[_NEWS] = (str(error), "bad")
        return
    rest = "" if deleted == len(run_ids) else " A run that has started again meanwhile is left alone."
    st.session_state[_NEWS] = (f"Deleted {units.plural(deleted, 'run')}.{rest}", "good")
    st.query_params.from_dict(filters.in_url())


def importer() -> None:
    if access.view_only():
        return
    # A new key empties the uploader.
    round_ = st.session_state.get("runs.imports", 0)
    with st.popover("Import", icon=":material/upload:", key=f"runs.importer.{round_}"):
        files = st.file_uploader(
            "Exported runs (.json bundles, or a zip of them), or traces as OTLP JSON",
            accept_multiple_files=True,
            key=f"runs.upload.{round_}",
            width=380,
        )
    if not files:
        return
    from elroi.service.sharing import import_runs

    stored, refusals, notes = [], [], list[str]()
    for file in files:
        try:
            batch = import_runs(file.getvalue(), excerpt(file.name))
        except ElroiError as error:
            refusals.append(str(error))
        else:
            stored += batch.imported
            refusals += batch.refusals
            notes += batch.notes
    st.session_state["runs.imports"] = round_ + 1
    messages = [*refusals, *notes, *(imported.message for imported in stored)]
    st.session_state[_NEWS] = ("\n".join(messages), "bad" if refusals else "good")
    # It keeps its own date, so in the list it may be pages away.
    if len(stored) == 1 and not refusals:
        address.show_run(stored[0].run_id)
    st.rerun()
