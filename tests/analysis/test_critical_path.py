import threading

import pytest

from elroi.analysis.critical_path import critical_path
from elroi.service.forking import fork
from elroi.service.runs import start
from tests.support.loopback import Say, plan, verdict
from tests.support.teams import make_squad, run_team, stored, wait_for


def names(trace):
    """Also holds what is true of every path."""
    path = critical_path(trace)
    assert all(a.ended <= b.started for a, b in zip(path.legs, path.legs[1:], strict=False))
    assert sum(leg.ms for leg in path.legs) + path.between_ms == pytest.approx(trace.root.latency_ms)
    return [
        leg.tool.request.name if leg.tool else leg.call.execution.id or leg.call.kind for leg in path.legs
    ]


def has_done(step_id):
    return lambda trace: any(step.id == step_id and step.status == "done" for step in trace.steps)


def test_of_two_steps_at_once_the_one_that_ends_last_is_on_the_path(crew):
    slow = threading.Event()
    steps = plan(("a", "One."), ("b", "Two."), ("c", "After one.", ["s1"]), ("d", "Join.", ["s2", "s3"]))
    crew.says(plan=steps, b=Say("Late.", hold=slow))
    handle = start(make_squad(gate={}), "Go.")
    wait_for(handle.id, has_done("s3"))
    slow.set()

    assert names(stored(handle)) == ["plan", "s2", "s4", "answer", "judge"]


def test_a_step_follows_what_it_needed_and_not_what_happened_to_end_near_it(crew):
    last = threading.Event()
    crew.says(plan=plan(("a", "One."), ("b", "Two."), ("c", "Go on.", ["s1"])), c=Say("Late.", hold=last))
    handle = start(make_squad(), "Go.")
    wait_for(handle.id, has_done("s2"))
    crew.wait_for("c")
    last.set()
    trace = stored(handle)
    trace.step("s2").ended = (trace.step("s1").ended + trace.step("s3").started) / 2

    assert names(trace) == ["plan", "s1", "s3", "answer"]


def test_every_attempt_a_managers_own_steps_and_tools_are_on_the_path(crew):
    agents = [{"id": "a", "subagents": ["b"]}, {"id": "b", "tools": ["calculator"]}]
    crew.says(
        plan=lambda request: plan(
            ("a" if request.system.startswith("I am boss") else "b", request.user[-60:])
        ),
        b=[Say(None, tools=[("calculator", {"expression": "1+1"})]), "Two."],
        judge=[verdict(10), verdict(90)],
    )
    path = names(run_team(make_squad(["a"], {}, agents=agents)))

    assert path[:8] == ["plan", "s1", "s1.s1", "calculator", "s1.s1", "s1", "answer", "judge"]
    assert (path[8], path[-2:]) == ("plan", ["answer", "judge"])


def test_a_plan_counts_only_until_a_step_that_started_early_took_over(crew):
    rest, slow = threading.Event(), threading.Event()
    first, second = (
        '{"id":"s1","agent":"a","instruction":"One.","depends_on":[]}',
        '{"id":"s2","agent":"b","instruction":"Two.","depends_on":[]}',
    )
    crew.says(
        plan=Say([f'{{"steps":[{first},', f"{second}]}}"], hold=rest, after=1), a=Say("Late.", hold=slow)
    )
    handle = start(make_squad(), "Go.")
    crew.wait_for("a")
    rest.set()
    wait_for(handle.id, has_done("s2"))
    slow.set()
    trace = stored(handle)

    assert names(trace) == ["plan", "s1", "answer"]
    leg = critical_path(trace).legs[0]
    assert leg.ended == trace.step("s1").started < leg.call.ended


def test_a_fork_waits_for_nothing_that_it_reuses(crew):
    crew.says(plan=plan(("a", "One."), ("b", "Two.", ["s1"])))
    parent = run_team(make_squad())

    assert names(stored(fork(parent.run_id, "s2", instruction="Three."))) == ["s2", "answer"]
