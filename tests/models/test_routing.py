import asyncio
import subprocess
import sys

import pytest

from elroi.errors import SettingsError
from elroi.models.client import open_models
from elroi.models.interface import Usage
from tests import ROOT
from tests.support.calls import Caller
from tests.support.loopback import KEYS


def test_with_no_provider_every_name_is_simulated():
    models = open_models()
    names = ["fast", "gpt-6-luna", "ollama/llama3", "simulated/a"]
    assert models.simulated
    assert [models.resolve(name) for name in names] == [
        "simulated/fast",
        "simulated/gpt-6-luna",
        "simulated/ollama/llama3",
        "simulated/a",
    ]


@pytest.mark.parametrize(
    ("providers", "fast", "strong"),
    [
        (["openai"], "openai/gpt-6-luna", "openai/gpt-6.2-sol"),
        (["anthropic"], "anthropic/claude-haiku-5-5", "anthropic/claude-sonnet-5-5"),
        (["anthropic", "openai"], "openai/gpt-6-luna", "openai/gpt-6.2-sol"),
    ],
)
def test_fast_and_strong_go_to_the_configured_provider(server, providers, fast, strong):
    server.use(*providers)
    models = open_models()
    assert (models.resolve("fast"), models.resolve("strong"), models.simulated) == (fast, strong, False)
    assert {fast, strong} <= set(models.suggestions)
    assert models.priced(fast)
    assert models.priced(strong)


@pytest.mark.parametrize(
    ("name", "resolved"),
    [
        ("gpt-x", "openai/gpt-x"),
        ("o1-mini", "openai/o1-mini"),
        ("o3", "openai/o3"),
        ("claude-x", "anthropic/claude-x"),
        (" OpenAI/Org/Model:7B ", "openai/Org/Model:7B"),
        ("simulated/a", "simulated/a"),
        ("cheap", "local/tiny"),
        ("FAST", "local/tiny"),
        ("big", "local/big"),
    ],
)
def test_names_resolve(server, configure, name, resolved):
    server.use()
    configure(
        f"providers: {{local: {{base_url: '{server.url}', models: big}}}}\n"
        "aliases: {fast: cheap, cheap: local/tiny}"
    )
    assert open_models().resolve(name) == resolved


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("claude-x", "Set ANTHROPIC_API_KEY"),
        ("opnai/x", "Did you mean openai?"),
        ("strnog", "Did you mean strong?"),
        ("llama3", "provider/model"),
        ("openai/", "provider/model"),
        ("", "provider/model"),
    ],
)
def test_once_a_provider_is_configured_a_bad_name_is_never_simulated(server, name, cure):
    server.use("openai")
    with pytest.raises(SettingsError) as caught:
        open_models().resolve(name)
    assert cure in str(caught.value)


def test_a_listed_provider_ends_simulation_even_without_its_key(server, configure):
    configure(f"providers: {{router: {{base_url: '{server.url}', api_key_env: ROUTER_API_KEY}}}}")
    with pytest.raises(SettingsError, match="Set ROUTER_API_KEY"):
        open_models().resolve("router/a")
    with pytest.raises(SettingsError, match="under aliases"):
        open_models().resolve("fast")


@pytest.mark.parametrize(
    ("name", "value", "cure"),
    [
        ("OPENAI_BASE_URL", "localhost:1234", "OPENAI_BASE_URL is not a usable address"),
        ("OPENAI_BASE_URL", "http://localhost:port", "OPENAI_BASE_URL is not a usable address"),
        ("OPENAI_BASE_URL", "http://127.0.0.1.invalid/v1", "ELROI_LOOPBACK_ONLY"),
        ("OPENAI_API_KEY", "“sk-pasted”", "Copy it again"),
        ("ELROI_SIMULATOR_PACE", "quick", "ELROI_SIMULATOR_PACE"),
    ],
)
def test_a_bad_variable_is_refused_before_any_connection(server, monkeypatch, name, value, cure):
    server.use("openai")
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=cure):
        open_models().resolve("fast")


async def test_loopback_only_holds_for_a_name_that_was_never_resolved(server, caller, monkeypatch):
    monkeypatch.setattr("elroi.models.routing.is_loopback", lambda url: False)
    assert "ELROI_LOOPBACK_ONLY" in str(await caller.failure())
    assert server.requests == []


async def test_a_visits_key_serves_that_visit_alone(server, caller):
    variable = f"{caller.provider.upper()}_API_KEY"
    await caller.ask(keys={variable: "sk-visit-one-1111", variable.replace("API_KEY", "BASE_URL"): "nowhere"})
    await asyncio.gather(caller.ask(), caller.ask(keys={variable: "sk-visit-two-2222"}))
    assert server.requests[0].key == "sk-visit-one-1111"
    assert {request.key for request in server.requests[1:]} == {KEYS[caller.provider], "sk-visit-two-2222"}


async def test_another_provider_sees_nothing_meant_for_openai(server, configure, monkeypatch):
    server.use("openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nauthorization: Bearer private")
    address = f"base_url: '{server.url}/v1'"
    configure(f"providers: {{local: {{{address}}}, keyed: {{{address}, api_key: own-key-1234}}}}")
    await Caller("local").ask(model="org/model")
    await Caller("keyed").ask()
    assert [(request.model, request.key) for request in server.requests] == [
        ("org/model", "none"),
        ("m", "own-key-1234"),
    ]
    assert "private" not in str([request.headers for request in server.requests])


def test_providers_are_listed_without_secrets(server, monkeypatch):
    server.use("openai")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://me:hunter2hunter2@localhost:1/v1?token=abc")
    openai, anthropic = open_models().providers
    assert (openai.configured, openai.base_url, anthropic.configured) == (
        True,
        "http://localhost:1/v1",
        False,
    )
    assert KEYS["openai"] not in repr(openai)


def test_the_users_prices_come_first_and_an_unknown_price_is_not_zero(server, configure):
    server.use()
    configure(
        f"providers: {{free: {{base_url: '{server.url}'}}, my-openai: {{base_url: '{server.url}'}}}}\n"
        "prices: {openai/gpt-6-luna: {input: 10, output: 20, cached_input: 1}, Free/*: {input: 0, output: 0}}"
    )
    cost, usage = open_models().cost, Usage(input_tokens=900, output_tokens=50, cached_tokens=800)
    assert cost("openai/gpt-6-luna", usage) == pytest.approx((100 * 10 + 800 * 1 + 50 * 20) / 1e6)
    assert cost("openai/gpt-4o", usage) == pytest.approx((100 * 2.5 + 800 * 1.25 + 50 * 10) / 1e6)
    assert cost("free/anything", usage) == 0
    unknown = ("openai/local", "my-openai/gpt-4o", "simulated/gpt-4o", "gone/gpt-4o")
    assert [cost(model, usage) for model in unknown] == [None] * 4


def test_only_the_sdk_in_use_is_imported(server):
    code = (
        "import sys; from elroi.models.client import open_models\n"
        "def show(): print(sorted(sys.modules.keys() & {'anthropic', 'genai_prices', 'openai', 'yaml'}))\n"
        "open_models().warm(['simulated/a', 'no/such']); show(); open_models().warm(['fast']); show()"
    )
    server.use()
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["[]", "['genai_prices', 'openai']"]
