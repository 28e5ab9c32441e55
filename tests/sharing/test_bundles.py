import json
import threading

import pytest
from click.testing import CliRunner

from elroi.cli.main import elroi
from elroi.errors import InputError
from elroi.service import runs
from elroi.service.forking import fork
from elroi.service.resuming import resume
from elroi.sharing.bundle import checksum
from elroi.sharing.exports import export_run
from elroi.sharing.importing import import_bundle, is_bundle
from elroi.squad.loader import load_squad
from elroi.store import pins
from elroi.store.database import open_database
from elroi.store.deleting import delete_runs
from elroi.store.listing import count_runs
from elroi.trace.report import describe
from tests import ROOT
from tests.support.loopback import Say, plan, verdict
from tests.support.teams import make_squad, run_team, stored, wait_for

TEXT = "Análise 翻訳 ✅ R$50 e R$ 30"


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Moves the test to another Elroi, whose database it returns."""

    def move():
        monkeypatch.setenv("ELROI_HOME", str(tmp_path / "elsewhere"))
        return open_database()

    return move


def bundle_of(trace, **options):
    return export_run(open_database(), trace.run_id, "json", **options).data


def simulated():
    return run_team(make_squad(("a", "b"), {}), TEXT)


def resealed(data, change):
    bundle = json.loads(data)
    change(bundle)
    return json.dumps(bundle | {"checksum": checksum(bundle)}).encode()


def first(bundle, kind):
    return next(event for event in bundle["events"] if event["type"] == kind)


def swollen(bundle):
    bundle["texts"]["big"] = "x" * 2**20
    body = {"content": {"$join": [{"$text": "big"}] * 5000}}
    bundle["events"].append({"version": 1, "type": "call_sent", "call": "c1", "body": body})


def test_an_export_holds_a_text_once_however_many_calls_saw_it(crew, elsewhere):
    long = "The $text of a step. " * 500
    crew.says(plan=plan(*(("a", f"Part {n}", [f"s{n}"] if n else []) for n in range(8))))
    crew.says(a=[f"{long}{n}" for n in range(8)])
    original = run_team(make_squad(("a",)))
    data, page = bundle_of(original), export_run(open_database(), original.run_id, "html").data

    assert sum(long in each.text for call in original.calls.values() for each in call.segments) == 36
    assert [sum(f"{long}{n}" in text for text in json.loads(data)["texts"].values()) for n in range(8)] == [
        1
    ] * 8
    assert max(len(data), len(page)) < 2.5 * 8 * len(long)
    assert describe(runs.load(import_bundle(elsewhere(), data, "run.json").run_id)) == describe(original)


def test_an_imported_run_is_the_same_run_and_forks_without_paying_again(crew, elsewhere):
    crew.says(plan=plan(("a", "Find"), ("b", "Write", ["s1"])), judge=[verdict(40, "More."), verdict(90)])
    original = run_team(make_squad(gate={}), TEXT)
    data = bundle_of(original)
    assert TEXT.encode() in data

    imported = import_bundle(elsewhere(), data, "run.json")

    assert imported.new
    assert describe(runs.load(imported.run_id)) == describe(original)
    before = len(crew.asked)
    assert stored(fork(imported.run_id, "s2", instruction="Write less")).status == "accepted"
    assert crew.asked[before:] == ["b", "boss", "judge"]


def test_a_fork_and_a_follow_up_import_without_the_runs_behind_them(elsewhere):
    squad = load_squad(ROOT / "squads" / "support-desk")
    parent = run_team(squad, squad.examples[0])
    others = [
        stored(fork(parent.run_id, "s1.s1", output="Mine.")),
        run_team(squad, "Again", after=parent.run_id),
    ]
    bundles, database = [bundle_of(trace) for trace in others], elsewhere()

    for trace, data in zip(others, bundles, strict=True):
        assert describe(runs.load(import_bundle(database, data, "run.json").run_id)) == describe(trace)


def test_importing_twice_makes_no_duplicate(elsewhere):
    data, database = bundle_of(simulated()), elsewhere()

    once, twice = (import_bundle(database, data, "run.json") for _ in range(2))

    assert (once.new, twice.new, count_runs(database)) == (True, False, 1)
    assert "simulated" in once.message
    assert twice.message.endswith("is here already, so nothing was imported.")


def test_a_bundle_that_was_saved_again_reads_like_a_clean_one(elsewhere):
    original = simulated()
    text, database = bundle_of(original).decode(), elsewhere()
    like_jq = json.loads(text, parse_float=lambda n: int(float(n)) if float(n).is_integer() else float(n))
    saved = [
        json.dumps(like_jq, indent=4, sort_keys=True).encode(),
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        text.encode("utf-16-be"),
    ]

    assert {import_bundle(database, data, "run.json").run_id for data in saved} == {original.run_id}
    assert describe(runs.load(original.run_id)) == describe(original)


def test_a_bad_bundle_is_refused_with_the_reason_and_changes_nothing(elsewhere):
    trace = simulated()
    data, page = bundle_of(trace), export_run(open_database(), trace.run_id, "html").data
    database = elsewhere()
    changes = [
        (lambda b: b["events"].pop(3), "event 4 is missing"),
        (lambda b: b["events"].pop(0), "does not start with the creation"),
        (lambda b: b.update(events=[]), "holds no events"),
        (lambda b: b["texts"].popitem(), "refers to a text that is not in it"),
        (lambda b: b.pop("texts"), "no valid table of texts"),
        (lambda b: first(b, "call_ended").update(raw={"a": {"$join": ["b"]}}), "refers to a text"),
        (swollen, "more than 4 GB"),
        (lambda b: b["events"].append(7), "no type or version"),
        (lambda b: b["events"][2].update(type="teleported"), "newer Elroi"),
        (lambda b: b["events"][2].update(version=2), "newer Elroi"),
        (lambda b: first(b, "call_ended").update(status="great"), "has a bad status"),
        (lambda b: first(b, "call_ended").update(call="c99"), "does not fit"),
        (lambda b: first(b, "call_ended")["usage"].update(input_tokens=10**30), "figure that cannot be"),
        (lambda b: first(b, "call_started").update(call='"><b>'), "does not fit"),
        (lambda b: first(b, "step_opened")["step"].update(agent="nobody"), "does not fit"),
        (lambda b: first(b, "planned")["steps"][0].update(depends_on=["s1"]), "does not fit"),
        (lambda b: first(b, "answered").update(call="c99"), "does not fit"),
        (lambda b: first(b, "judged").update(score=140), "figure that cannot be"),
        (lambda b: b["events"][0].update(at=1e300), "time or a figure"),
        (lambda b: b["events"][0].update(run_id="../other"), "not a UUID"),
        (lambda b: b["events"][0]["spec"]["squad"].update(lead="nobody"), "agent that it does not have"),
        (lambda b: b["events"][0]["spec"]["squad"]["agents"][1].update(subagents=["boss"]), "in a circle"),
        (lambda b: b.update(events=[b["events"][0], b["events"][-1] | {"seq": 2}]), "has no answer"),
    ]
    bad = [
        (b"", "it is empty"),
        (data[: len(data) // 2], "cut off"),
        (data[:-3], "cut off"),
        (data.replace(b'"type":', b"type:", 1), "line 2 is not valid JSON"),
        (data.replace(b"R$50", b"R$60"), "does not match its checksum"),
        (data.replace(b'"checksum"', b'"sum"'), "no checksum"),
        (data.replace(b'"version": 2', b'"version": 3', 1), r"newer Elroi \(bundle version 3"),
        (data.replace(b'"version": 2', b'"version": "one"', 1), "no valid version"),
        (b'{"a":' + b"[" * 200_000, "nested too deeply|cut off"),
        (json.dumps(describe(trace)).encode(), "not an Elroi bundle"),
        (page, "HTML export is for reading only"),
        *((resealed(data, change), reason) for change, reason in changes),
    ]

    for content, reason in bad:
        with pytest.raises(InputError, match=f"^run.json .*({reason})"):
            import_bundle(database, content, "run.json")
    assert count_runs(database) == 0


def test_a_run_exported_while_live_imports_as_interrupted_and_resumes(crew, elsewhere):
    release = threading.Event()
    crew.says(plan=plan(("a", "Find"), ("b", "Write", ["s1"])), b=[Say("Late.", hold=release), "Now."])
    handle = runs.start(make_squad(), "Go.")
    crew.wait_for("b")
    early = bundle_of(wait_for(handle.id, lambda trace: len(trace.calls) == 3))
    assert b"still under way" in export_run(open_database(), handle.id, "html").data
    release.set()
    whole, database = bundle_of(handle.wait()), elsewhere()

    import_bundle(database, early, "run.json")

    assert [step.status for step in runs.load(handle.id).steps] == ["done", "interrupted"]
    assert "The bundle holds more of it" in import_bundle(database, whole, "run.json").message
    assert stored(resume(handle.id)).status == "accepted"
    assert len(crew.requests("a")) == 1


def test_no_key_is_in_any_export(crew, monkeypatch):
    key = "sk-configured-later-0123456789"
    crew.says(plan=plan(("a", "Say it")), a=Say([f"It is {key[:15]}", key[15:], ".", "."], duration=0.8))
    trace = run_team(make_squad(), f"My key is {key}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)

    for form in ("json", "html"):
        text = export_run(open_database(), trace.run_id, form).data.decode()
        assert "My key is [redacted]" in text
        assert key[:15] not in text
        assert key[15:] not in text


def test_nul_and_lone_surrogates_break_nothing(crew, elsewhere):
    crew.says(plan=plan(("a", "Do \0 it")), a="half \ud83d and \0")
    original = run_team(make_squad(lead={"description": "I am boss. \0"}), "nul \0 lone \ud800")
    assert "nul \ufffd lone \ufffd" in export_run(open_database(), original.run_id, "html").data.decode()
    data = resealed(bundle_of(original), lambda b: first(b, "call_ended").update(reasoning="odd \udc00"))
    database = elsewhere()

    import_bundle(database, data, "run.json")

    assert runs.load(original.run_id).spec.prompt == "nul \0 lone \ufffd"
    assert first(json.loads(bundle_of(original)), "call_ended")["reasoning"] == "odd \udc00"
    assert b"odd " in export_run(database, original.run_id, "html").data


def test_without_contexts_nothing_of_them_is_anywhere(crew, elsewhere):
    quote = "Our SECRET margin is {margin} percent."
    squad = make_squad(
        gate={"criteria": "SECRET criteria", "checks": [{"not_contains": "SECRET check"}]},
        agents=[
            {
                "id": "a",
                "description": f"I am a. {quote}",
                "short_description": "SECRET",
                "tools": ["calculator"],
            }
        ],
        script=[{"reply": "SECRET script"}],
        variables={"margin": None},
    )
    earlier = run_team(squad, "SECRET earlier turn")
    leak = Say(
        ["Well. Our SECRET ", "margin is SECRETLY9 percent.", " Bye."], reasoning="SECRET", duration=0.4
    )
    crew.says(
        plan=plan(("a", "Work it out")),
        a=[Say("", tools=[("calculator", {"expression": "1111 * 1111"})]), leak],
        judge=[verdict(10, "Too vague."), verdict(90)],
    )
    trace = run_team(squad, "Go.", variables={"margin": "SECRETLY9"}, expected="SECRET", after=earlier.run_id)
    assert b"1234321" in bundle_of(trace)

    for form in ("html", "json"):
        data = export_run(open_database(), trace.run_id, form, contexts=False).data
        assert b"SECRET" not in data
        assert b"1234321" not in data
        assert all(words in data for words in (b"Work it out", b"Well. [left out] Bye.", b"Too vague."))

    assert "without personas" in import_bundle(elsewhere(), data, "run.json").message
    assert describe(runs.load(trace.run_id))["tokens_used"] == describe(trace)["tokens_used"]
    with pytest.raises(InputError, match="without its personas"):
        fork(trace.run_id, "s1", instruction="Again")


def test_the_simulator_s_quotations_of_a_persona_are_left_out_too():
    persona = "The SECRET plan is long: " + "it goes on and on, " * 20
    trace = run_team(make_squad(("a",), agents=[{"id": "a", "description": persona}]))

    assert "SECRET" in trace.root.output
    assert b"SECRET" not in bundle_of(trace, contexts=False)


def test_the_commands_export_and_import(tmp_path, elsewhere):
    trace, runner = simulated(), CliRunner()

    def command(*arguments):
        return runner.invoke(elroi, arguments)

    for name in ("out/run.json", "run.HTML"):
        assert command("export", trace.run_id[:8], "-o", name).exit_code == 0
    assert [is_bundle(tmp_path / name) for name in ("out/run.json", "run.HTML", "no.json")] == [
        True,
        False,
        False,
    ]
    refusals = {
        "End its name in .html": command("export", trace.run_id, "-o", "run.pdf"),
        "There is no run abcd": command("export", "abcd", "-o", "other.html"),
        "Cannot write run.HTML/x.html": command("export", trace.run_id, "-o", "run.HTML/x.html"),
        "Cannot read no.json": command("import-run", "no.json"),
    }
    assert all(result.exit_code == 2 and words in result.stderr for words, result in refusals.items())
    assert not (tmp_path / "other.html").exists()

    elsewhere()
    result = command("import-run", "out/run.json", "--json")
    assert json.loads(result.stdout) == {"request_id": trace.run_id, "new": True}
    assert "is here already" in command("import", "out/run.json").stdout


def test_a_run_imports_and_is_pinned_in_either_database(database):
    trace = run_team(make_squad(("a",)), "nul \0")
    data = bundle_of(trace)
    delete_runs(database, [trace.run_id])

    assert [import_bundle(database, data, "run.json").new for _ in range(2)] == [True, False]
    pins.pin(database, trace.run_id[:8])
    pins.pin(database, trace.run_id)

    assert pins.playlist(database, "team") == [pins.Pin(trace.run_id, "nul ", "accepted", True)]


@pytest.mark.parametrize("bad_id", ["s9", "s1.s1", ""])
def test_a_step_that_started_early_must_be_in_its_plan(crew, elsewhere, bad_id):
    steps = [{"id": "s1", "agent": "a", "instruction": "Find", "depends_on": []}]
    crew.says(plan=Say([json.dumps({"steps": steps})[:-2], " ", "]}"], duration=0.6))
    trace = run_team(make_squad())
    data = resealed(bundle_of(trace), lambda bundle: first(bundle, "step_opened")["step"].update(id=bad_id))

    assert trace.step("s1").early
    with pytest.raises(InputError, match="is damaged"):
        import_bundle(elsewhere(), data, "run.json")
