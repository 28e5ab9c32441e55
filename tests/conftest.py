import gc
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from elroi.cli.main import COLLECTOR_THRESHOLD
from tests import ROOT

pytest.register_assert_rewrite("tests.support")
# Every module in support/ may define fixtures.
pytest_plugins = [f"tests.support.{path.stem}" for path in sorted(ROOT.glob("tests/support/[a-z]*.py"))]

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C and passes that on, so the processes under test would too.
signal.signal(signal.SIGINT, signal.default_int_handler)

gc.set_threshold(COLLECTOR_THRESHOLD)


def pytest_collection_modifyitems(items):
    """Spread the browser tests among the rest, so that they seldom run at once."""
    browser = [item for item in items if item.get_closest_marker("browser")]
    others = [item for item in items if not item.get_closest_marker("browser")]
    for place, item in enumerate(browser):
        others.insert(place * len(items) // len(browser), item)
    items[:] = others


def pytest_collection_finish():
    """Keep the garbage collector from searching all that was imported, again and again."""
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A fresh home and working folder, with no key in reach, so that no test can call a hosted API."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "ELROI_", "OTEL_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ELROI_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ELROI_SIMULATOR_PACE", "0")
    monkeypatch.setenv("ELROI_LOOPBACK_ONLY", "1")
    # The loopback server stands in for hosted providers, at their prices.
    monkeypatch.setenv("ELROI_PRICE_BY_NAME", "1")
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "home"
    if database := sys.modules.get("elroi.store.database"):
        database.close_databases()


@pytest.fixture
def shared():
    """Other people's files, which stay outside the repository."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("there is no shared folder beside the checkout")
    return folder


@pytest.fixture
def cli():
    """Runs `elroi` as its own process."""

    def run(*arguments, input=None, env=None):
        return subprocess.run(
            [sys.executable, "-m", "elroi", *map(str, arguments)],
            input=input,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    return run
