"""Elroi as users install it: outside the checkout, from a wheel and from a git URL. Both hold what is committed."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests import ROOT
from tests.support.browser import App, wait_for_run

pytestmark = [pytest.mark.integration, pytest.mark.timeout(1200)]

STORY = "Was anyone famous born on the day my condo opened?"


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_elroi_does_the_main_job(source, tmp_path, chromium):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs, wanted = tmp_path / "venv" / "bin", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run("git", "clone", ROOT, tmp_path / "clone")
        run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", tmp_path / "clone")
        [wanted] = (tmp_path / "dist").glob("*.whl")
    run(programs / "pip", "install", "--no-compile", wanted)

    envelope = json.loads(run(programs / "elroi", "run", "condo", STORY, "--json"))

    assert "Einstein" in envelope["result"]["output"]
    files = run(
        programs / "python", "-c", "from importlib.metadata import files; print(*files('elroi'))"
    ).split()
    assert {name.split("/")[0].split("-")[0] for name in files} == {"elroi", ".."}
    app = App(tmp_path, python=programs / "python", env={"PYTHONPATH": ""})
    try:
        page = chromium.open(app.url)
        page.get_by_role("button", name="Was anyone famous").click()
        wait_for_run(page)
        for name, sign in (
            ("Squads", ".cm-editor"),
            ("Metrics", ".js-plotly-plot"),
            ("Runs", "text=Was anyone famous"),
        ):
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.locator(sign).first).to_be_visible()
    finally:
        app.stop()
