from elroi.analysis.hints import hints
from tests.support.loopback import Say, plan
from tests.support.teams import make_squad, run_team

PAIR = plan(("a", "People"), ("b", "Weather"))


def found(trace):
    """Which step was slowest is up to the machine, except in the test that sets the times."""
    return {hint.kind: hint.steps or hint.agents for hint in hints(trace) if hint.kind != "slow_step"}


def test_a_sound_run_has_no_hints(crew):
    crew.says(plan=PAIR, a="Kerouac nasceu.", b="Choveu muito.", boss="Choveu quando **Kerouac** nasceu.")

    assert found(run_team(make_squad(("a", "b")))) == {}


def test_an_unused_output_and_an_idle_agent_are_named(crew):
    crew.says(plan=PAIR, a="Kerouac nasceu.", b="Choveu muito.", boss="Foi Kerouac.")

    assert found(run_team(make_squad())) == {"unused_output": ("s2",), "idle_agent": ("c", "d")}


def test_an_output_that_another_step_needs_is_used(crew):
    crew.says(plan=plan(("a", "Write"), ("b", "Translate", ["s1"])), a="Choveu.", b="Rained.", boss="Rained.")

    assert found(run_team(make_squad(("a", "b")))) == {}


def test_faulty_calls_and_a_repeated_instruction_are_named(crew):
    crew.says(
        plan=["No plan here.", plan(("a", "List people."), ("b", "list **people**"))],
        a=Say("Kerouac and", finish="length"),
        b=[Say(None, tools=[("calculator", {"expression": "1/0"})]), "Kerouac"],
        boss="Kerouac",
    )

    assert found(run_team(make_squad(("a", "b"), agents=[{"id": "b", "tools": ["calculator"]}]))) == {
        "unusable_reply": ("boss",),
        "cut_off": ("s1",),
        "tool_error": ("s2",),
        "repeated_instruction": ("s1", "s2"),
    }


def test_a_step_dominates_only_where_its_siblings_do_not_match_it(crew):
    crew.says(plan=PAIR, a="Kerouac", b=Say("Kerouac", usage=(900_000, 10)), boss="Kerouac")
    trace = run_team(make_squad(("a", "b")))
    assert found(trace) == {"costly_step": ("s2",)}

    def slow_steps(*milliseconds):
        for execution, took in zip(trace.root.walk(), milliseconds, strict=True):
            execution.started, execution.ended = 0, took
        return [hint.finding for hint in hints(trace) if hint.kind == "slow_step"]

    assert slow_steps(5000, 4000, 500) == ["A (step s1) took 4.0 s of the run's 5.0 s."]
    assert slow_steps(5000, 4000, 3900) == slow_steps(50, 40, 5) == []
