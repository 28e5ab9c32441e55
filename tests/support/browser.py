"""The real app, in its own process, and Chromium to drive it."""

import html
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests import ROOT
from tests.support.processes import Forked

PATIENCE_SECONDS = 60
CRASH = '[data-testid="stException"], [data-testid="elroi-crash"]'
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    # The headless shell would otherwise space letters unevenly, unlike the browser that people use.
    "--font-render-hinting=none",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
# The content policy stops an outside request before it is made, and a crash may be gone when a test ends.
WATCHER = f"""
addEventListener("securitypolicyviolation", event => console.error("FAULT: asked for " + event.blockedURI))
setInterval(() => document.querySelector('{CRASH}') && console.error("FAULT: an exception is shown"), 200)
"""
# With no graphics card, drawing the frames of fades and blinking carets is much of what a test costs.
_STILL = """
document.adoptedStyleSheets.push(new CSSStyleSheet())
document.adoptedStyleSheets.at(-1).replaceSync(`*, ::before, ::after {
  animation-duration: 0s !important; transition: none !important; caret-color: transparent !important }`)
"""
# Playwright's own waits look ever more seldom, up to half a second apart.
_STATE = """() => ({
  ...document.querySelector("[data-test-script-state]")?.dataset,
  hasScript: !!document.querySelector(".st-key-el-page-script"),
  text: document.body.innerText.slice(0, 300),
})"""
_HAS_RESTED = """call => {
  const app = '[data-test-script-state="notRunning"][data-test-connection-state="CONNECTED"]'
  const isIdle = document.querySelector(app) && document.querySelector(".st-key-el-page-script")
  call.looks = isIdle ? (call.looks ?? 0) + 1 : 0
  return call.looks > 4
}"""
_CLICK_AND_RECORD = """button => new Promise(resolve => {
  const send = WebSocket.prototype.send
  const done = () => resolve((WebSocket.prototype.send = send, null))
  WebSocket.prototype.send = function (request) {
    const copy = request.slice()
    button.sendAgain = () => send.call(this, copy)
    send.call(this, request)
    for (const delay of [40, 80, 160]) setTimeout(button.sendAgain, delay)
    done()
  }
  // A button that opens a menu sends nothing.
  setTimeout(done, 500)
  button.focus()
  button.click()
})"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class App:
    """`elroi ui` on a free port, or `streamlit run SCRIPT`. It inherits the test's home and variables."""

    def __init__(
        self,
        folder,
        *arguments,
        env=None,
        streamlit=False,
        script=ROOT / "app.py",
        python=sys.executable,
        forked=False,
    ):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = Path(folder) / f"app-{self.port}.log"
        self._env = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
        self._program = [str(python), "-m", "streamlit" if streamlit else "elroi"]
        start = ["run", script, "--server.port"] if streamlit else ["ui", "--port"]
        self._arguments = [*map(str, [*start, self.port, *arguments])]
        self._is_forked = forked and not streamlit
        self.start()

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def start(self):
        if self._is_forked:
            self.process = Forked(self._arguments, self._log, self._env)
        else:
            with self._log.open("ab") as log:
                self.process = subprocess.Popen(
                    [*self._program, *self._arguments],
                    env=self._env,
                    cwd=self._log.parent,
                    stdout=log,
                    stderr=log,
                )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                return opener.open(f"{self.url}/_stcore/health", timeout=PATIENCE_SECONDS).close()
            except OSError:
                time.sleep(0.05)
        self.stop()
        raise AssertionError(f"The app did not start:\n{self.log}")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()


class Browser:
    """Opens tabs, and notes every request beyond a tab's origin and every exception that it shows."""

    def __init__(self, executable, *flags):
        from playwright.sync_api import expect, sync_playwright

        expect.set_options(timeout=PATIENCE_SECONDS * 500)
        self.faults = []
        self._playwright = sync_playwright().start()
        self._chromium = self._playwright.chromium.launch(
            executable_path=executable, args=[*CHROMIUM_FLAGS, *flags]
        )

    def open(self, url, *, size=(1280, 720), dark=False, locale="en-US"):
        """A tab in a browser profile of its own. `page.context.new_page()` gives another in the same."""
        context = self._chromium.new_context(
            viewport={"width": size[0], "height": size[1]},
            color_scheme="dark" if dark else "light",
            reduced_motion="reduce",
            locale=locale,
        )
        context.set_default_timeout(PATIENCE_SECONDS * 500)
        context.add_init_script(WATCHER)
        context.add_init_script(_STILL)
        own = (url if url.startswith("file:") else "/".join(url.split("/")[:3]) + "/", "data:", "blob:")
        context.on("request", lambda r: r.url.startswith(own) or self.faults.append(f"asked for {r.url}"))
        context.on("console", lambda m: m.text.startswith("FAULT: ") and self.faults.append(m.text[7:]))
        page = context.new_page()
        page.goto(url)
        return page

    def close(self):
        for page in (page for context in self._chromium.contexts for page in context.pages):
            if page.locator(CRASH).count():
                self.faults.append("an exception is shown")
        self._chromium.close()
        self._playwright.stop()


def page_html(app):
    """An AppTest's HTML, live or not."""
    markup = [element.proto.body for element in app.get("html")]
    markup += [
        json.loads(element.proto.json or "{}").get("html", "") for element in app.get("bidi_component")
    ]
    return " ".join(markup)


def page_text(app):
    words = re.sub(r"<style>.*?</style>|<[^>]*>", " ", page_html(app), flags=re.DOTALL)
    return " ".join(html.unescape(words).split())


def listed_runs(app):
    """The ids in an AppTest's list of runs."""
    assert not app.exception
    return re.findall(r'<input type="checkbox" value="(.*?)"', page_html(app))


def source_key(widget):
    """A widget's key as its source gives it. Streamlit knows each drawing of a button as `key~N`."""
    return str(widget.key).partition("~")[0]


def button(app, key):
    [found] = [each for each in app.button if source_key(each) == key]
    return found


def press(app, *keys):
    """Click an AppTest's buttons, one after the other."""
    for key in keys:
        app = button(app, key).click().run()
    return app


def send_prompt(page, text):
    box = page.get_by_test_id("stChatInputTextArea")
    box.fill(text)
    box.press("Enter")


def wait_for_run(page, status="accepted"):
    page.locator(f"[data-run-status={status}]").wait_for(timeout=PATIENCE_SECONDS * 1000)


def wait_for_idle(page):
    """Wait until no script has run for a moment, since one script may ask for another."""
    try:
        page.wait_for_function(_HAS_RESTED, arg={}, polling=30)
    except Exception as error:
        error.add_note(f"The app's state: {page.evaluate(_STATE)}")
        raise


def click_again(button):
    """Clicks on one drawing of a button, which arrive while the first has its effect and once it has had it."""
    button.evaluate(_CLICK_AND_RECORD)
    wait_for_idle(button.owner_frame().page)
    button.evaluate("button => button.sendAgain?.()")
    wait_for_idle(button.owner_frame().page)


def find_chromium():
    """Prefers the headless shell, which draws no browser window of its own and so takes far less CPU."""
    names = (
        "chromium-headless-shell",
        "chromium",
        "chromium-browser",
        "google-chrome",
        "google-chrome-stable",
    )
    return next(filter(None, map(shutil.which, names)), None)


@pytest.fixture
def start_app(tmp_path, home):
    """`start_app(*flags, env={...})`. A start costs seconds: open several tabs on one app."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            app = App(tmp_path, *arguments, forked=True, **options)
            stack.callback(lambda: print(app.log))
            stack.callback(app.stop)
            return app

        yield start


@pytest.fixture
def chromium():
    """One for each test: Playwright keeps an event loop running, which would break async tests after it."""
    executable = find_chromium()
    if not executable:
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("Chromium is not on PATH")
    # A test's pages live too briefly for optimised JavaScript to repay its compiling.
    browser = Browser(executable, "--js-flags=--no-turbofan --no-maglev")
    yield browser
    browser.close()
    assert not browser.faults, sorted(set(browser.faults))


@pytest.fixture
def app_test():
    """`app_test("runs", run=ID)` runs a page in this process, which is far cheaper than a browser."""
    from streamlit.components.v2.component_manager import BidiComponentManager
    from streamlit.testing.v1 import AppTest

    def run(page, **params):
        script = ROOT / "app.py" if page == "app" else ROOT / "pages" / f"{page}.py"
        test = AppTest.from_file(script, default_timeout=PATIENCE_SECONDS)
        # Left to itself, every AppTest searches all installed packages for components, and Elroi's need none.
        test._bidi_component_manager = BidiComponentManager()
        test.query_params.update(params)
        return test.run()

    return run
