"""The adapters' client, before a gateway that is away, busy or no gateway at all."""

import pytest

from elroi.errors import ElroiError, NotFoundError, SettingsError
from elroi.gateway import client
from elroi.gateway.client import run_on_gateway
from tests.support.loopback import Fail, Raw

WHEN = {"input": "When?"}


@pytest.fixture
def stand_in(server, monkeypatch):
    """The settings for a server that answers as a test tells it to."""
    monkeypatch.setattr(client, "BACKOFF_SECONDS", 0)
    return {"ELROI_GATEWAY_URL": server.url, "ELROI_API_KEY": "a-token"}


async def test_passing_faults_are_retried_under_one_key(gateway, server, stand_in):
    accepted = gateway.run()
    busy = Raw("{}", 429, "application/json", {"retry-after": "0"})
    server.script(Fail(0, "The connection drops."), busy, Raw(accepted.text, 200, "application/json"))
    envelope = await run_on_gateway(stand_in, "desk", WHEN)
    assert envelope.request_id == accepted.json()["request_id"]
    assert (
        len(server.requests),
        len({request.headers["idempotency-key"] for request in server.requests}),
    ) == (3, 1)


@pytest.mark.parametrize(("status", "tries"), [(200, 1), (404, 1), (502, 3)])
async def test_a_page_from_something_else_is_no_envelope(server, stand_in, status, tries):
    server.respond(Raw("<h1>Hello</h1>", status, "text/html"))
    with pytest.raises(ElroiError, match="not as an Elroi gateway does") as caught:
        await run_on_gateway(stand_in, "desk", WHEN)
    assert (type(caught.value), len(server.requests)) == (ElroiError, tries)


async def test_a_gateway_that_is_away_is_named(server, stand_in):
    server.respond(Fail(0, "The connection drops."))
    with pytest.raises(ElroiError, match=r"Cannot reach the gateway at 127\.0\.0\.1.*elroi serve"):
        await run_on_gateway(stand_in, "desk", WHEN)


async def test_wrong_settings_are_named(gateway):
    for changes, words in [
        ({"ELROI_API_KEY": gateway.token(seconds=-5)}, "expired.*ELROI_API_KEY"),
        ({"ELROI_API_KEY": "two\nlines"}, "not a token"),
        ({"ELROI_GATEWAY_URL": gateway.url.removeprefix("http://")}, "starts with http"),
    ]:
        with pytest.raises(SettingsError, match=words):
            await run_on_gateway(gateway.env | changes, "desk", WHEN)
    with pytest.raises(NotFoundError, match="Did you mean 'desk'"):
        await run_on_gateway(gateway.env | {"ELROI_GATEWAY_URL": f"{gateway.url}/v1/"}, "dsek", WHEN)
