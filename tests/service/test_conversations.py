from elroi.service.conversations import MAX_CHARACTERS, MAX_TURNS
from tests.support.loopback import Fail, plan
from tests.support.teams import make_squad, run_team


def history(trace):
    return next(segment for segment in trace.calls["c1"].segments if segment.source == "history")


def test_everyone_in_a_follow_up_sees_the_earlier_turns(crew, server):
    crew.says(plan=plan(("a", "Work")))
    first = run_team(make_squad(gate={}), "Write a poem.")
    server.requests.clear()

    second = run_team(make_squad(gate={}), "Make it shorter.", after=first.run_id)

    assert ["Write a poem." in r.user and "boss says 1." in r.user for r in server.requests] == [True] * 4
    assert second.spec.conversation.thread == first.run_id


def test_old_turns_are_dropped_and_the_trace_says_how(crew):
    trace = run_team(make_squad(workers=()), "Turn 0.")
    for number in range(1, MAX_TURNS + 3):
        trace = run_team(make_squad(workers=()), f"Turn {number}.", after=trace.run_id)

    assert history(trace).label.startswith(f"Earlier turns: {MAX_TURNS} of {MAX_TURNS + 2} (the latest")
    assert history(trace).text.startswith("User: Turn 2.")


def test_a_huge_turn_is_cut_and_a_failed_one_is_no_turn(crew):
    crew.says(boss=["word" * 20_000, Fail(401, "Bad key."), "Fine."])
    trace = run_team(make_squad(workers=()), "First.")
    for prompt in ("Second.", "Third."):
        trace = run_team(make_squad(workers=()), prompt, after=trace.run_id)

    assert history(trace).text.endswith("[…]") and len(history(trace).text) < MAX_CHARACTERS + 20
    assert "Second." not in history(trace).text
