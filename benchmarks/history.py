"""How Runs and Metrics open in Chromium with 100,000 stored runs, against how they open with 100.

Each size has an app of its own. They take turns, so that a busy machine weighs on both alike.
"""

import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.memory import peak_mib
from benchmarks.seeding import copy_runs, run_originals
from benchmarks.server import clean_environment
from elroi.store.database import close_databases, open_database
from elroi.store.listing import count_runs
from tests.support.browser import App, Browser, find_chromium
from tests.support.loopback import Server

SIZES = (100, 100_000)
ROUNDS = 3
GOAL = 2
DRAWN = {
    "runs": """document.querySelectorAll('.el-run-facts').length > 0""",
    "metrics": """document.querySelector('.el-path')
        && document.querySelector('.st-key-el-figure-attempts-and-retries-by-run .point')""",
}
IDLE = """document.querySelector('[data-test-script-state="notRunning"]')"""
# These read the whole history, and are shown for what they cost. The goal is for the pages as they open.
WHOLE = ("runs?search=refunded", "metrics?time=all")


def seed(folder: Path, size: int) -> dict[str, str]:
    with Server() as server:
        environment = clean_environment(str(folder))
        os.environ.clear()
        os.environ.update(environment | server.env("openai"))
        run_originals(server)
    copy_runs(open_database(), size - count_runs(open_database()))
    close_databases()
    return environment


def seconds_to_open(browser: Browser, app: App, address: str) -> float:
    page = browser.open(f"{app.url}/_stcore/health")
    began = time.perf_counter()
    page.goto(f"{app.url}/{address}")
    page.wait_for_function(f"() => {DRAWN[address.partition('?')[0]]} && {IDLE}", timeout=120_000)
    seconds = time.perf_counter() - began
    page.context.close()
    return seconds


def peaks(apps: list[App]) -> tuple[float, float]:
    small, large = (peak_mib(app.process.pid) for app in apps)
    return small, large


def report(name: str, small: float, large: float, unit: str, goal: bool = True) -> None:
    verdict = f" (goal {GOAL}: {'met' if large <= GOAL * small else 'MISSED'})" if goal else ""
    print(f"{name:28} {small:7.2f} {large:8.2f} {unit:4} {large / small:.2f} ×{verdict}", flush=True)


def main() -> None:
    executable = find_chromium() or sys.exit("Chromium is not on PATH.")
    with ExitStack() as stack:
        apps = []
        for size in SIZES:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            apps.append(App(folder, env=seed(folder, size)))
            stack.callback(apps[-1].stop)
        browser = stack.enter_context(closing(Browser(executable)))
        print(f"{'stored runs':28} {SIZES[0]:7,} {SIZES[1]:8,}")
        for page in DRAWN:
            # An app's first visit also imports the page's libraries.
            first, *rounds = [
                [seconds_to_open(browser, app, page) for app in apps] for _ in range(1 + ROUNDS)
            ]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            report(f"/{page}, first visit", first[0], first[1], "s")
            report(f"/{page}, median of {ROUNDS}", small, large, "s")
        report("the server's peak memory", *peaks(apps), "MiB")
        for address in WHOLE:
            small, large = (seconds_to_open(browser, app, address) for app in apps)
            report(f"/{address}", small, large, "s", goal=False)
        report("peak memory after those", *peaks(apps), "MiB")
        if browser.faults:
            sys.exit(f"The app went wrong: {sorted(set(browser.faults))}")


if __name__ == "__main__":
    main()
