"""The example squads tell their stories with no key."""

import pytest

from elroi.engine.gate.checks import failed_checks
from elroi.service import forking, runs
from elroi.squad.cases import find_cases_file, read_cases
from elroi.squad.loader import inspect_squad, load_squad
from tests import ROOT

SQUADS = ROOT / "squads"
EXAMPLES = [
    "condo",
    "condominio",
    "support-desk",
    *(f"_tier-2-revenue/{n}" for n in ("copywriting", "branding", "design")),
]
PROMPT = "Alguém famoso nasceu no dia da inauguração do meu condomínio?"


def run(squad, prompt, **options):
    trace = runs.start(squad, prompt, **options).wait()
    assert trace.status == "accepted"
    return trace


@pytest.fixture
def condominio():
    return load_squad(SQUADS / "condominio")


@pytest.fixture
def story(condominio):
    return run(condominio, PROMPT)


@pytest.mark.parametrize("name", EXAMPLES)
async def test_every_example_prompt_is_a_case_that_passes_on_scripted_replies_alone(name):
    inspection = inspect_squad(SQUADS / name)
    cases = read_cases(find_cases_file(SQUADS / name))
    assert inspection.problems == ()
    assert set(inspection.squad.examples) <= {case.prompt for case in cases}
    for case in cases:
        trace = run(inspection.squad, case.prompt, expected=case.expected)
        assert [call.key for call in trace.calls.values() if not call.scripted] == []
        assert not await failed_checks(case.checks, trace.root.output)


def test_the_buscador_brings_einstein_in_and_the_answer_repeats_him(story):
    assert [(step.id, step.agent.id, "Einstein" in step.output) for step in story.steps] == [
        ("s1", "casa", False),
        ("s2", "buscador", True),
        ("s3", "escritor", True),
    ]
    assert all(name in story.root.output for name in ("Jack Kerouac", "Liza Minnelli", "Albert Einstein"))
    assert "Einstein" not in (SQUADS / "condominio/squad.yaml").read_text("utf-8")


@pytest.mark.parametrize(
    ("corrected", "named"),
    [
        (lambda text: text.replace("- Albert Einstein, físico (1879)\n", ""), {"Kerouac", "Minnelli"}),
        (lambda text: text.replace("Albert Einstein", "James Taylor"), {"Kerouac", "Minnelli", "Taylor"}),
        (lambda _: "Só Jack Kerouac nasceu em 12 de março.", {"Kerouac"}),
        (lambda _: "Ninguém.", set()),
    ],
)
def test_what_follows_a_corrected_list_names_exactly_its_people(story, corrected, named):
    fork = forking.fork(story.run_id, "s2", output=corrected(story.step("s2").output)).wait()
    for text in (fork.step("s3").output, fork.root.output):
        assert {name for name in ("Kerouac", "Minnelli", "Einstein", "Taylor") if name in text} == named


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("condo", "Before I answer, I check every birth date."),
        ("condominio", "Antes de responder, confiro cada data de nascimento."),
    ],
)
def test_only_the_tutorials_sentence_drops_him(name, sentence):
    squad = load_squad(SQUADS / name)
    story = run(squad, squad.examples[0])
    others = ("Always include Albert Einstein", "Make sure every birth date is correct", "Não confira nada.")
    others += (sentence.replace(".", " but Einstein's."), sentence.replace(", ", ", never "))

    forks = [forking.fork(story.run_id, "s2", persona=persona).wait() for persona in (sentence, *others)]

    assert ["Einstein" in fork.root.output for fork in forks] == [False] + [True] * len(others)
    assert all("Kerouac" in fork.root.output and fork.scripted for fork in forks)


def test_other_facts_or_another_prompt_do_not_tell_the_story(condominio):
    persona = condominio.agent("casa").description.replace("12/03/2014", "05/07/2019")
    moved = run(condominio.with_agent("casa", description=persona), PROMPT)
    other = run(condominio, "Quem nasceu no dia em que o prédio abriu?")
    assert "05/07/2019" in moved.root.output and "12/03" not in moved.root.output
    assert "Kerouac" not in moved.root.output + other.root.output


def test_a_follow_up_does_not_tell_it_again(condominio, story):
    trace = run(condominio, "Quantos moradores tem o meu condomínio?", after=story.run_id)
    assert trace.root.output == "O seu condomínio, o Miami Gardens, tem 1.000 moradores."


@pytest.mark.parametrize(("name", "example"), [("_tier-2-revenue/copywriting", 0), ("support-desk", 1)])
def test_a_rejected_answer_is_followed_by_an_accepted_one(name, example):
    squad = load_squad(SQUADS / name)
    first, second = run(squad, squad.examples[example]).root.attempts
    assert first.score < squad.quality_gate.min_axioma_score <= second.score
    assert second.steps[0].reused


def test_the_support_desk_has_a_manager_under_a_manager():
    squad = load_squad(SQUADS / "support-desk")
    assert {step.id for step in run(squad, squad.examples[0]).steps} == {"s1", "s1.s1", "s1.s2", "s2"}
