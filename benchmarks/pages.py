"""How long people wait in the app, in Chromium: for Metrics over Runs, and for a click over a bare app's.

The history has 24 runs. The sides of a ratio take turns, and the page's own clock times them, up to the
frame that shows the new content.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.seeding import run_originals
from benchmarks.server import clean_environment
from benchmarks.speed import goal
from elroi.service.history import RunFilter, delete_runs, list_runs
from elroi.store.database import close_databases
from tests.support.browser import ROOT, App, Browser, find_chromium
from tests.support.loopback import Server

RUNS = 24
METRICS_GOAL = 1.3
CLICK_GOAL = 2
REST_MS = 300

READABLE = {
    "runs": "document.querySelector('.el-run-row')",
    # Both charts of the first row, with their marks.
    "metrics": """document.querySelector('.st-key-el-figure-quality-score-by-run .point')
        && document.querySelector('.st-key-el-figure-attempts-and-retries-by-run .point')""",
}
# Resolves with the page's clock once a frame has been drawn in which the test holds.
WHEN = """test => new Promise(resolve => {
  const look = () => (test() ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look))
  look()
})"""
IDLE = '[data-test-script-state="notRunning"]'
OVERVIEW = "['.el-graph [data-action]', '.el-step', '.el-verdict'].every(s => document.querySelector(s))"
BARE_LINE = "document.querySelector('[data-testid=stText]').textContent"
BARE_TARGETS = {
    "tabs": '[role=tab][aria-selected="false"]',
    "button": ".stButton button",
    "link": ".stPageLink a",
}


def seed(folder: Path) -> None:
    with Server() as server:
        environment = clean_environment(str(folder)) | server.env("openai")
        os.environ.clear()
        os.environ.update(environment)
        run_originals(server)
    delete_runs([run.id for run in list_runs(RunFilter(), limit=None)[RUNS:]])
    close_databases()


def ms_to_open(browser: Browser, app: App, name: str) -> float:
    """Return the time from asking for a page, with an empty cache, until it can be read."""
    page = browser.open(f"{app.url}/_stcore/health")
    page.add_init_script(f"window.shown = ({WHEN})(() => {READABLE[name]})")
    page.goto(f"{app.url}/{name}", wait_until="commit")
    ms = _shown(page)
    page.locator(IDLE).wait_for()
    page.context.close()
    return ms


def ms_to_click(page: Any, target: str, test: str) -> float:
    """Return the time from pressing the mouse on a page at rest until `test` holds."""
    page.locator(target).first.hover()
    page.locator(IDLE).wait_for()
    page.wait_for_timeout(REST_MS)
    if page.evaluate(f"!!({test})"):
        sys.exit(f"What a click on {target} should show is there before it.")
    page.evaluate(f"""() => addEventListener("pointerdown", ({{ timeStamp }}) => {{
      window.shown = ({WHEN})(() => {test}).then(now => now - timeStamp)
    }}, {{ capture: true, once: true }})""")
    page.mouse.down()
    page.mouse.up()
    return _shown(page)


def _shown(page: Any) -> float:
    late = "new Promise((_, reject) => setTimeout(reject, 60_000, 'The content never showed.'))"
    return float(page.evaluate(f"Promise.race([window.shown, {late}])"))


def metrics_over_runs(browser: Browser, app: App, rounds: int) -> None:
    # An app's first visit also imports the page's libraries.
    first, *rest = [[ms_to_open(browser, app, name) for name in READABLE] for _ in range(1 + rounds)]
    runs, metrics = map(median, zip(*rest, strict=True))
    print(
        f"On the app's first visit: Metrics {first[1]:.0f} ms, Runs {first[0]:.0f} ms, {first[1] / first[0]:.2f} ×"
    )
    goal(
        f"Metrics until its first charts can be read ({metrics:.0f} ms), over Runs ({runs:.0f} ms)",
        metrics / runs,
        METRICS_GOAL,
    )


def clicks(row: int) -> dict[str, tuple[str, str, str]]:
    """Return one round's clicks by name: the bare app's widget, what to click, and what then shows."""
    return {
        "a run in the list": ("link", f".el-run-row a >> nth={row}", OVERVIEW),
        "a step in the graph": (
            "button",
            ".el-graph [data-action] >> nth=1",
            "document.querySelectorAll('.el-exchange').length == 2",
        ),
        "a step in the inspector": (
            "button",
            ".el-calls [data-action] >> nth=0",
            "document.querySelectorAll('.el-exchange[data-key=c1]').length == 2",
        ),
        "the Timeline tab": (
            "tabs",
            "role=tab[name='Timeline']",
            "document.querySelector('.el-timeline:not(.el-path) .el-lane')",
        ),
        "the Blame tab": ("tabs", "role=tab[name='Blame']", "document.querySelector('.stTextInput input')"),
        "the Fix tab": ("tabs", "role=tab[name='Fix']", "document.querySelector('.stTextArea textarea')"),
        "the Overview tab": ("tabs", "role=tab[name='Overview']", OVERVIEW),
    }


def clicks_over_bare(browser: Browser, app: App, bare: App, rounds: int) -> None:
    page = browser.open(f"{app.url}/runs")
    bare_pages = {widget: browser.open(f"{bare.url}/?widget={widget}") for widget in BARE_TARGETS}
    ours: dict[str, list[float]] = defaultdict(list)
    floors: dict[str, list[float]] = defaultdict(list)
    for row in range(1 + rounds):
        for name, (widget, target, test) in clicks(row % RUNS).items():
            ours[name].append(ms_to_click(page, target, test))
            other = bare_pages[widget]
            line = other.get_by_test_id("stText").text_content()
            floors[name].append(ms_to_click(other, BARE_TARGETS[widget], f"{BARE_LINE} != '{line}'"))
        page.get_by_role("link", name="All runs").click()
    for name in ours:
        # The first round also loads scripts and imports modules.
        ms, floor = median(ours[name][1:]), median(floors[name][1:])
        goal(f"A click on {name} ({ms:.0f} ms), over the bare app's ({floor:.0f} ms)", ms / floor, CLICK_GOAL)


def start_bare(folder: Path) -> App:
    """Start the bare app with Elroi's settings for Streamlit, so that they speed up both sides."""
    shutil.copytree(ROOT / ".streamlit", folder / ".streamlit")
    script = shutil.copy(Path(__file__).with_name("bare_app.py"), folder)
    return App(folder, streamlit=True, script=script)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", choices=("metrics", "clicks"))
    arguments = parser.parse_args()
    executable = find_chromium() or sys.exit("Chromium is not on PATH.")
    with ExitStack() as stack:
        home, other = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        seed(home)
        app = App(home)
        stack.callback(app.stop)
        browser = stack.enter_context(closing(Browser(executable)))
        if arguments.only != "clicks":
            metrics_over_runs(browser, app, arguments.rounds)
        if arguments.only != "metrics":
            bare = start_bare(other)
            stack.callback(bare.stop)
            clicks_over_bare(browser, app, bare, arguments.rounds)
        if browser.faults:
            sys.exit(f"The app went wrong: {sorted(set(browser.faults))}")


if __name__ == "__main__":
    main()
