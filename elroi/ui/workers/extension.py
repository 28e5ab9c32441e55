"""Shows the workers in Settings, and says so on a run that waits for one in vain."""

import time

import streamlit as st

from elroi.render import elements
from elroi.render.html import tag
from elroi.service.workers.status import (
    can_have_workers,
    is_stranded,
    list_workers,
    process_of,
    queue_depth,
    queue_is_on,
)
from elroi.text import units
from elroi.trace.trace import Trace
from elroi.ui import actions, components
from elroi.ui.run.extensions import Extension

_REFRESH_SECONDS = 2
_START_ONE = "Start one with: elroi worker"


def _banner(trace: Trace) -> None:
    if trace.live and can_have_workers():
        actions.fragment(_warn_if_stranded, run_every=_REFRESH_SECONDS)(trace.run_id)


def _warn_if_stranded(run_id: str) -> None:
    if is_stranded(run_id):
        components.notice(
            f"This run waits in the queue until one is. {_START_ONE}", "warn", "No worker is alive."
        )


def _settings() -> None:
    if can_have_workers():
        components.html(elements.heading("Workers"))
        where = (
            "go to the queue"
            if queue_is_on()
            else "stay in its own process; `elroi ui --queue` gives them to workers"
        )
        st.caption(f"This app's runs {where}. Workers use the keys in their own environment.")
        actions.fragment(_workers, run_every=_REFRESH_SECONDS)()


def _workers() -> None:
    alive, depth = [worker for worker in list_workers() if worker.alive], queue_depth()
    counts = {
        "Workers alive": len(alive),
        "Runs at work": depth.running.total(),
        "Prompts in the queue": depth.prompts,
        "Trials in the queue": depth.trials,
    }
    components.stats([(name, f"{count:,}") for name, count in counts.items()])
    if not alive:
        components.notice(_START_ONE, "warn" if queue_is_on() else "neutral", "No worker is alive.")
    for worker in alive:
        facts = (
            units.plural(depth.running[process_of(worker.id)], "run"),
            f"up for {units.duration(max(0, time.time() - worker.started_at) * 1000)}",
            worker.providers,
        )
        components.row(
            tag("b", worker.name),
            elements.badge("Draining", "warn", "logout")
            if worker.draining
            else elements.badge("Alive", "good", "check"),
            "" if worker.providers else elements.simulated(),
            elements.muted(" · ".join(filter(None, facts))),
        )


EXTENSION = Extension(banners=[_banner], settings=[_settings])
