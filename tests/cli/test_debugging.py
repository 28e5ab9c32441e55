import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from elroi.cli.main import elroi
from elroi.service.runs import load
from elroi.trace.spec import Breakpoints
from tests import ROOT
from tests.support.loopback import Fail, plan
from tests.support.teams import instruction, make_squad, run_team

STORY = "Alguém famoso nasceu no dia da inauguração do meu condomínio?"
CHAIN = plan(("a", "Date"), ("b", "People", ["s1"]))


def call(*arguments, input=None):
    return CliRunner().invoke(elroi, arguments, input=input, catch_exceptions=False)


def printed(*arguments, input=None):
    return json.loads(call(*arguments, "--json", input=input).stdout)


@pytest.fixture
def story(tmp_path):
    shutil.copytree(ROOT / "squads" / "condominio", tmp_path / "squads" / "condominio")
    return printed("run", "condominio", STORY)["request_id"]


def test_the_story_on_the_command_line(story):
    blamed = printed("blame", story[:8], "einstein")
    assert (blamed["origin"]["step"], blamed["origin"]["agent"]) == ("s2", "buscador")
    assert [each["agent"] for each in blamed["path"]] == ["buscador", "escritor", "gerente"]
    assert f"elroi fork {story[:8]} --step s2 --output" in call("blame", story, "- Albert Einstein").stdout

    envelope = printed(
        "fork", story, "--step", "s2", "--output", "-", input="Jack Kerouac, não é?\r\n".encode("utf-16")
    )
    forked = envelope["request_id"]
    assert (
        "Kerouac, não é?" in envelope["result"]["output"] and "Einstein" not in envelope["result"]["output"]
    )
    assert printed("blame", forked, "einstein")["origin"] is None
    assert "was not found" in call("blame", forked, "einstein").stdout

    assert printed("diff", story, forked)["divergence"]["step"] == "s2"
    shown = call("diff", forked, "--contexts").stdout
    assert "Step s1 (Conhecedor de casa): same, reused" in shown and "In its context, Output of s2" in shown
    assert "Albert Einstein" in shown.partition("> Step s2")[2].partition("[-")[2]


def test_every_command_labels_a_simulated_run(story):
    for arguments in (
        ["blame", story, "x"],
        ["diff", story, story],
        ["hints", story],
        ["try", story, "s2"],
        ["fork", story, "--step", "s3"],
    ):
        assert "SIMULATED" in call(*arguments).stderr
        assert printed(*arguments)["simulated"] is True


def test_a_better_persona_is_tried_saved_and_proved_by_a_fork(story):
    persona = "Antes de responder, confiro cada data de nascimento."

    tried = printed("try", story, "s2", "--persona", persona, "--times", "2", "--save")
    envelope = printed("fork", story, "--current-squad")

    assert ["Einstein" in trial["output"] for trial in tried["trials"]] == [False, False]
    assert all(trial["scripted"] for trial in tried["trials"])
    assert "needs a real model" in call("try", story, "s2", "--persona", "Be exact.").stderr
    assert ", scripted]" in call("show", story).stdout
    assert "Einstein" in tried["recorded_output"] and "Einstein" not in envelope["result"]["output"]
    assert persona in Path("squads/condominio/squad.yaml").read_text(encoding="utf-8")
    assert [step.reused for step in load(envelope["request_id"]).steps] == [True, False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["blame", "nothing", "x"], "nothing"),
        (["blame", "RUN", "**"], "Give a few words"),
        (["fork", "RUN"], "--step"),
        (["fork", "RUN", "--step", "s9", "--output", "x"], "Its steps are s1, s2, s3"),
        (["fork", "RUN", "--step", "s2", "--output", ""], "is empty"),
        (["fork", "RUN", "--step", "s2", "--output", "x", "--model", "fast"], "calls no model"),
        (["fork", "RUN", "--step", "s2", "--instruction", "-", "--persona", "-"], "Only one text"),
        (["diff", "RUN"], "Name a second run"),
        (["edit", "RUN", "--output", "x"], "Fork it"),
        (["try", "RUN", "s2", "--set", "Output of s3", "x"], "4 Output of s1"),
        (["try", "RUN", "judge", "--persona", "x"], "no persona"),
    ],
)
def test_bad_input_names_the_cure_and_starts_nothing(story, arguments, message):
    result = call(*(story if each == "RUN" else each for each in arguments), "--json")

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(printed("runs")) == 1


def test_a_fork_or_a_trial_that_fails_exits_with_1(crew):
    crew.says(plan=CHAIN, b=["People", Fail(401)])
    run_id = run_team(make_squad()).run_id

    forked, tried = (
        call("fork", run_id, "--step", "s2", "--model", "gpt-x", "--json"),
        call("try", run_id, "s2"),
    )

    assert (forked.exit_code, json.loads(forked.stdout)["circuit_breaker"]["status"]) == (1, "open")
    assert tried.exit_code == 1 and "Failed: " in tried.stdout


def test_a_models_control_characters_never_reach_the_terminal(crew):
    crew.says(boss=["Einstein \x1b]0;title\x07", "Kerouac \x1b]0;other\x07", "\x1b]0;third\x07"])
    first, second = (run_team(make_squad()).run_id for _ in range(2))

    for arguments in (["blame", first, "einstein"], ["diff", first, second], ["try", first, "answer"]):
        assert "]0;" in (shown := call(*arguments).stdout) and "\x1b" not in shown


def test_a_plan_is_printed_edited_and_read_back(crew):
    crew.says(plan=CHAIN)
    run_id = run_team(make_squad(), breakpoints=Breakpoints(plan=True)).run_id
    state = printed("edit", run_id)
    assert not printed("edit", run_id, "--plan", "-", input=json.dumps(state))["edited"]

    state["steps"][0]["depends_on"] = ["s2"]
    refused = call("edit", run_id, "--plan", "-", input=json.dumps(state))
    assert refused.exit_code == 2 and "cycle" in refused.stderr

    Path("plan.txt").write_text("1. **C**: Revisão\r\n2. d: Write\r\n", encoding="utf-8-sig")
    call("edit", run_id, "--plan", "plan.txt")
    assert (
        "s2 d (after s1): Shorten" in call("edit", run_id, "--step", "s2", "--instruction", "Shorten").stdout
    )
    call("resume", run_id)
    assert crew.asked == ["plan", "c", "d", "boss"]
    assert [instruction(request) for request in crew.server.requests[1:3]] == ["Revisão", "Shorten"]


def test_a_breakpoint_takes_only_the_edits_that_fit_it(crew):
    crew.says(plan=plan(("a", "Date"), ("b", "People")))
    run_id = run_team(make_squad(), breakpoints=Breakpoints(before=("a",), after=("b",))).run_id

    assert "Name one of those steps" in call("edit", run_id, "--output", "x").stderr
    assert "you can change the output" in call("edit", run_id, "--step", "s2", "--instruction", "x").stderr
    assert "is empty" in call("edit", run_id, "--step", "s1", "--instruction", "x", "--output", " ").stderr
    assert not load(run_id).edited

    call("edit", run_id, "--step", "s1", "--instruction", "The year")
    call("edit", run_id, "--step", "s2", "--output", "Kerouac")
    call("resume", run_id)
    assert instruction(crew.requests("a")[0]) == "The year" and "Kerouac" in crew.requests("boss")[0].user
