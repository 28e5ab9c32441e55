import json
import threading
from urllib.parse import urlencode

import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from starlette.testclient import TestClient
from streamlit.testing.v1 import AppTest

from elroi.render import palette
from elroi.service import runs
from elroi.squad.loader import read_squad_text
from elroi.ui import charts, components
from elroi.ui import server as app_server
from tests.support.browser import page_text
from tests.support.loopback import Say


def test_an_error_of_elroi_is_a_calm_message_with_no_key():
    def page():
        from elroi.errors import StoreError
        from elroi.redaction import remember_key
        from elroi.ui import shell

        remember_key("sk-never-on-a-page")
        with shell.page("Runs"):
            raise StoreError("The disk is full <b>sk-never-on-a-page</b>")

    app = AppTest.from_function(page, default_timeout=60).run()
    assert "The disk is full <b>[redacted]</b>" in page_text(app)
    assert not app.exception


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Alguém nasceu, hoje?", "Alguém nasceu, hoje?"),
        ("![x](http://a/b) R$5", "!\\[x\\](http://a/b) R\\$5"),
        (":smile: a -> b", ":\u2060smile: a -\u2060\\> b"),
        ("1. one\n\n# two", "1\\. one \\# two"),
    ],
)
def test_a_label_keeps_markdown_from_acting(text, shown):
    assert components.label(text) == shown


def test_a_chart_label_keeps_plotly_from_acting():
    assert not set(charts.text('<a href="x">%{y} $1$</a>')) & set("<>%$")


def test_twelve_agents_have_twelve_colours():
    agents = [
        {"name": "lead", "subagents": [f"a{n}" for n in range(11)]},
        *({"name": f"a{n}"} for n in range(11)),
    ]
    squad = read_squad_text(json.dumps({"agents": agents}), "big").squad
    assert len({palette.agent_colour(squad, agent.id) for agent in squad.agents}) == 12


def test_the_feed_sends_what_changed_and_says_when_the_page_is_stale(server):
    go_on = threading.Event()
    server.use("openai").script(Say("Half way there", hold=go_on, after=2))
    handle = runs.start(read_squad_text("agents: [{name: Solo}]", "solo").squad, "Hello")
    server.wait_until(lambda: server.requests)
    client = TestClient(Starlette(routes=app_server.routes()))

    with client.websocket_connect(f"/feed/run?{urlencode({'run': handle.id, 'shape': 'running'})}") as socket:

        def messages():
            while True:
                message = socket.receive_json()
                socket.send_text("drawn")
                yield message

        assert not next(m for m in messages() if "Half way" in m["panels"].get("answer", ""))["stale"]
        assert "answer" not in next(messages())["panels"]
        go_on.set()
        next(message for message in messages() if message["stale"])
    assert handle.wait().status == "accepted"

    with client.websocket_connect("/feed/run?run=unknown") as socket:
        assert socket.receive_json() == {"panels": {}, "stale": True}


def test_metrics_alone_has_the_browser_preload_plotly():
    pages = [Route("/{page}", lambda _: PlainTextResponse("The app"))]
    app = Starlette(routes=[*app_server.routes(), *pages], middleware=app_server.middleware())
    client = TestClient(app, base_url="http://localhost:8501")

    assert not client.get("/runs").links
    assert "plotly.js" in client.get(client.get("/metrics").links["preload"]["url"]).text
