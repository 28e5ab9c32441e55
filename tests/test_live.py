"""The doctor's checks and the example, against whichever hosted providers have a key. The calls are paid for."""

import json

import pytest

import elroi
from elroi.config.settings import environment
from elroi.service.runs import load
from tests import ROOT

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]

# Read now: each test starts with no key, in a home of its own.
OUTSIDE = environment()


@pytest.fixture(params=["openai", "anthropic"])
def provider(request, monkeypatch):
    """One provider's variables, and no other's."""
    prefix = f"{request.param.upper()}_"
    if not {"OPENAI_API_KEY", "ANTHROPIC_API_KEY"} & set(OUTSIDE):
        pytest.fail("Set OPENAI_API_KEY or ANTHROPIC_API_KEY, in the environment or in .env.", pytrace=False)
    if f"{prefix}API_KEY" not in OUTSIDE:
        pytest.skip(f"{prefix}API_KEY is not set")
    monkeypatch.delenv("ELROI_LOOPBACK_ONLY")
    for name, value in OUTSIDE.items():
        if name.startswith((prefix, "ELROI_WIKIPEDIA_", "ELROI_LOOPBACK_ONLY")):
            monkeypatch.setenv(name, value)
    return request.param


def test_the_doctors_checks_pass(provider, cli):
    result = cli("doctor", "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    statuses = {report["name"]: report["status"] for report in json.loads(result.stdout)["providers"]}
    assert statuses[provider] in ("passed", "warning")


def test_the_example_is_answered(provider):
    prompt = "Alguém famoso nasceu no dia da inauguração do meu condomínio?"
    envelope = elroi.run(ROOT / "squads" / "condominio", prompt)

    trace = load(envelope.request_id)
    assert (trace.status, trace.simulated) == ("accepted", False)
    assert {call.model.partition("/")[0] for call in trace.calls.values()} == {provider}
