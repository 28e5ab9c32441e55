import pytest

from elroi.config import settings
from elroi.config.loader import load_config
from elroi.errors import SettingsError
from tests import ROOT

FULL = """\
# Configuração
providers:
  openai:
    max_concurrency: 4
  ollama:
    base_url: http://localhost:11434/v1
    api_key: 007
    models: [llama3.2:3b, 3.10]
aliases:
  rápido: ollama/llama3.2:3b
prices:
  ollama/*: {input: 0, output: 1e-1}
timeouts:
  stall: 2.5
mcp_servers:
  files:
    command: npx
    args: [--port, 8080, no]
    env: {DEBUG: true}
    read_only: yes
  remote:
    url: http://localhost:9000/mcp
    headers:
    timeout: 5
"""


def test_every_section_is_read_with_text_as_typed(configure):
    configure(FULL)
    config = load_config()
    ollama, files = config.providers["ollama"], config.mcp_servers["files"]
    assert config.providers["openai"].max_concurrency == 4
    assert (ollama.api_key.get_secret_value(), ollama.models) == ("007", ("llama3.2:3b", "3.10"))
    assert config.aliases == {"rápido": "ollama/llama3.2:3b"}
    assert config.prices["ollama/*"].output == 0.1
    assert (config.timeouts.stall, config.timeouts.call) == (2.5, 600)
    assert (files.args, files.env, files.read_only) == (("--port", "8080", "no"), {"DEBUG": "true"}, True)
    assert (config.mcp_servers["remote"].timeout, config.mcp_servers["remote"].read_only) == (5, False)
    assert "007" not in repr(config)


@pytest.mark.parametrize(
    "saved",
    [
        FULL.replace("\n", "\r\n").encode("utf-8-sig"),
        FULL.replace("\n", "\r").encode(),
        FULL.encode("utf-16"),
        FULL.encode("cp1252"),
        FULL.replace("  ", "\t").encode(),
        FULL.replace(" ", "\xa0").encode(),
        f"---\n{FULL}...\n\x1a".encode(),
        f"```yaml\n{FULL}```\n".encode(),
    ],
    ids=["bom-crlf", "cr", "utf-16", "cp1252", "tabs", "no-break-spaces", "markers", "fenced"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(configure, saved):
    configure(FULL)
    clean = load_config()
    configure(saved)
    assert load_config() == clean


@pytest.mark.parametrize("text", [None, "", "# nothing yet\n", "providers:\naliases:\n"])
def test_no_settings_means_the_defaults(configure, text):
    if text is not None:
        configure(text)
    config = load_config()
    assert (config.providers, config.mcp_servers, config.timeouts.connect) == ({}, {}, 10)


def test_the_file_is_read_again_only_when_it_changes(configure):
    configure("aliases: {a: openai/one}")
    assert load_config() is load_config()
    configure("aliases: {a: openai/three}")
    assert load_config().aliases == {"a": "openai/three"}


@pytest.mark.parametrize(
    ("text", "line", "cure"),
    [
        ("provider:\n  a: b", 1, "Did you mean providers?"),
        ("providers:\n  a:\n    url: http://localhost", 3, "Did you mean base_url?"),
        ("providers:\n  a:\n", 2, "add its base_url"),
        ("providers:\n  a:\n    base_url: localhost:11434", 3, "whole address"),
        ("providers:\n  simulated: {base_url: 'http://localhost'}", 2, "Choose another"),
        ("providers:\n  openai:\n    max_concurrency: 0", 3, "greater than or equal to 1"),
        ("providers:\n  openai:\n    api_key_env: sk-secret-value", 3, "under api_key"),
        ("providers:\n  - openai", 1, "`name: value`"),
        ("aliases:\n  a: b\n  b: a", 2, "circle"),
        ("aliases:\n  a: x/y\n  a: x/z", 3, "line 2"),
        ("prices:\n  a/b:\n    input: 0,5\n    output: 1", 3, "plain number"),
        ("prices: {openai/*: {input: 0,15, output: 0,60}}", 1, "',60' is ambiguous inside { }"),
        ("prices:\n  a/b: {input: 1,5, output: 2,5}", 2, "Write decimals with a point"),
        ("providers:\n  openai:\n    headers: {X-Gate: Bearer ${GATE}}", 3, "${NAME} needs quotes"),
        ("aliases:\ntimeouts: {stall: 2,5}", 2, "',5' is ambiguous"),
        ("prices:\n  a/b:\n    input: 1", 2, "prices.a/b.output: add it"),
        ("timeouts:\n  stall: nan", 2, "finite"),
        ("mcp_servers:\n  a:\n    args: [x]", 2, "either a command or a url"),
        ("mcp_servers:\n  a:\n    command: x\n    args: -y server", 4, "write a list"),
        ("aliases:\n  a: 'sk-secret-value\n", 2, "never closed"),
        ("sk-secret-value", 1, "holds no settings"),
        ("a: &a [*a]", 1, "anchor"),
    ],
)
def test_a_problem_names_its_line_and_cure_but_no_value(configure, text, line, cure):
    configure(text)
    with pytest.raises(SettingsError) as caught:
        load_config()
    assert f"config.yaml:{line}: " in str(caught.value)
    assert cure in str(caught.value)
    assert "secret-value" not in str(caught.value)


def test_a_folder_in_its_place_is_refused(home):
    (home / "config.yaml").mkdir(parents=True)
    with pytest.raises(SettingsError, match="not a file"):
        load_config()


def test_the_example_in_the_docs_loads(configure):
    configure((ROOT / "docs/providers.md").read_text("utf-8").split("```yaml\n")[1].partition("```")[0])
    assert list(load_config().providers) == ["openai", "ollama", "openrouter"]


def test_a_dotenv_follows_its_file_and_the_variables_that_it_names(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    seen = []
    for text, team in (("A=1", "red"), ("A=2", "red"), ("A=${TEAM}", "red"), ("A=${TEAM}", "blue")):
        (tmp_path / ".env").write_text(text)
        monkeypatch.setenv("TEAM", team)
        seen.append(settings.environment()["A"])

    assert seen == ["1", "2", "red", "blue"]
