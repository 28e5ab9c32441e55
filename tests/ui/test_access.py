import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from elroi.cli.main import elroi
from elroi.ui import access, auth
from tests import ROOT
from tests.support.browser import free_port

PASSWORD = "pão de queijo"


@pytest.fixture
def client(monkeypatch):
    """The door before a stand-in for Streamlit that answers everything."""

    async def stream(websocket):
        await websocket.accept()
        await websocket.send_text("inside")
        async for text in websocket.iter_text():
            await websocket.send_text(text)

    monkeypatch.setattr(auth, "_WRONG_GUESS_SECONDS", 0)
    monkeypatch.setattr(auth, "is_listed_host", lambda host, allowed: True)
    monkeypatch.setattr(access, "guesses", access.Guesses(clock=lambda: 0))
    routes = [
        WebSocketRoute("/_stcore/stream", stream),
        Route("/{p:path}", lambda _: PlainTextResponse("inside")),
    ]
    return TestClient(auth.SignInMiddleware(Starlette(routes=routes)), base_url="http://localhost:8501")


def streams(client, **headers):
    try:
        with client.websocket_connect("ws://localhost:8501/_stcore/stream", headers=headers) as websocket:
            return websocket.receive_text() == "inside"
    except WebSocketDisconnect:
        return False


def test_the_password_guards_pages_downloads_and_the_stream(client, monkeypatch):
    monkeypatch.setenv("ELROI_UI_PASSWORD", PASSWORD)
    assert 'type="password"' in client.get("/runs?run=1").text
    for path in ("/media/abc.json", "/_stcore/upload_file/a/b", "/_stcore/metrics"):
        assert client.get(path).status_code == 401
    assert not streams(client)
    assert client.get("/_stcore/health").text == "inside"

    assert client.post("/runs?run=1", data={"password": "wrong"}).status_code == 401
    signed_in = client.post("/runs?run=1", data={"password": PASSWORD})
    assert (signed_in.text, str(signed_in.url)) == ("inside", "http://localhost:8501/runs?run=1")
    assert client.get("/media/abc.json").text == "inside"
    assert streams(client)

    monkeypatch.setenv("ELROI_UI_PASSWORD", "another one")
    assert client.get("/media/abc.json").status_code == 401


def test_an_open_socket_takes_no_message_once_the_password_has_changed(client, monkeypatch):
    monkeypatch.setenv("ELROI_UI_PASSWORD", PASSWORD)
    client.post("/", data={"password": PASSWORD})
    assert client.get("/_stcore/signed-in").status_code == 204
    with client.websocket_connect("ws://localhost:8501/_stcore/stream") as websocket:
        websocket.send_text("click")
        assert [websocket.receive_text(), websocket.receive_text()] == ["inside", "click"]
        monkeypatch.setenv("ELROI_UI_PASSWORD", "another one")
        websocket.send_text("click")
        with pytest.raises(WebSocketDisconnect):
            websocket.receive_text()
    assert client.get("/_stcore/signed-in").status_code == 401


def test_signing_in_never_leads_to_another_site(client, monkeypatch):
    monkeypatch.setenv("ELROI_UI_PASSWORD", PASSWORD)
    address = "http://localhost:8501//elsewhere.test/x"
    answer = client.post(address, data={"password": PASSWORD}, follow_redirects=False)
    assert answer.headers["location"] == "/elsewhere.test/x"


def test_after_three_wrong_guesses_even_the_right_one_must_wait(client, monkeypatch):
    monkeypatch.setenv("ELROI_UI_PASSWORD", PASSWORD)
    codes = [client.post("/", data={"password": guess}).status_code for guess in ("a", "b", "c", PASSWORD)]
    assert codes == [401, 401, 401, 429]


def test_the_wait_doubles_for_one_client_and_spares_the_others():
    now = 0
    guesses = access.Guesses(clock=lambda: now)
    waits = []
    for _ in range(10):
        guesses.check("guesser", "wrong", PASSWORD)
        waits.append(guesses.check("guesser", "wrong", PASSWORD).wait_seconds)
        now += waits[-1]
    assert waits == [0, 1, 2, 4, 8, 16, 32, 60, 60, 60]
    assert guesses.check("colleague", PASSWORD, PASSWORD).right


def test_a_pass_expires_and_cannot_be_forged(monkeypatch):
    expires, signature = access.issue_pass(PASSWORD).split(".")
    assert access.is_valid_pass(f"{expires}.{signature}", PASSWORD)
    for forged in ("", "é.é", f"{int(expires) + 1}.{signature}"):
        assert not access.is_valid_pass(forged, PASSWORD)
    monkeypatch.setattr(access, "PASS_SECONDS", -1)
    assert not access.is_valid_pass(access.issue_pass(PASSWORD), PASSWORD)


def test_without_a_password_only_loopback_names_and_the_own_origin_get_in(client):
    hosts = ("localhost:8501", "127.0.0.1", "[::1]:8501", "rebound.test:8501", "localhost.rebound.test")
    assert [client.get("/", headers={"host": host}).status_code for host in hosts] == [
        200,
        200,
        200,
        403,
        403,
    ]
    assert streams(client, origin="http://localhost:8501")
    assert not streams(client, origin="http://localhost:9999")


def test_the_playground_has_an_address_of_its_own(client):
    assert str(client.get("/playground?run=1").url) == "http://localhost:8501/?run=1"


def test_the_command_refuses_to_listen_beyond_loopback_without_a_password():
    result = CliRunner().invoke(elroi, ["ui", "--host", "0.0.0.0"])
    assert (result.exit_code, "Set ELROI_UI_PASSWORD" in result.stderr) == (2, True)


def test_importing_the_app_refuses_it_too():
    code = "from streamlit import config; config.set_option('server.address', '0.0.0.0'); import app"
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, "Set ELROI_UI_PASSWORD" in result.stderr) == (2, True)


def test_bad_settings_end_the_command_before_it_listens(home):
    home.mkdir()
    (home / "config.yaml").write_text("providers: {ollama: {base_url: nowhere}}")
    result = CliRunner().invoke(elroi, ["ui", "--port", str(free_port())])
    assert (result.exit_code, "config.yaml" in result.stderr) == (2, True)


def test_a_port_in_use_exits_with_a_cure():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(elroi, ["ui", "--port", str(taken.getsockname()[1])])
    assert (result.exit_code, "is in use" in result.stderr, "--port" in result.stderr) == (2, True, True)


@pytest.mark.parametrize("page", ["app", "settings"])
def test_a_script_that_runs_without_the_door_asks_for_the_password_itself(app_test, monkeypatch, page):
    monkeypatch.setenv("ELROI_UI_PASSWORD", PASSWORD)
    app = app_test(page)
    assert [field.label for field in app.text_input] == ["Password"]
    assert not app.selectbox
    app.text_input[0].set_value(PASSWORD)
    app.button[0].click().run()
    assert "Password" not in [field.label for field in app.text_input]
    assert not app.exception
