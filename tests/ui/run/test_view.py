import html
import json
import re
import threading
from itertools import count

import pytest

from elroi.render import steps as plan
from elroi.render.timeline import timeline
from elroi.render.totals import summary
from elroi.service import runs
from elroi.squad.loader import read_squad_text
from elroi.store.database import open_database
from elroi.store.reading import read_log
from elroi.trace.fold import fold
from elroi.trace.spec import Breakpoints
from elroi.ui.run import inspector, view
from tests.support import loopback
from tests.support.browser import page_html, page_text
from tests.support.loopback import Fail, Say, verdict

TAG = "<img src=x>"
AGENTS = [
    {"id": "lead", "name": f"Lead {TAG}", "description": "I lead.", "subagents": ["chief", "aide"]},
    {
        "id": "chief",
        "name": f"Chief {TAG}",
        "short_description": "-",
        "description": "I manage.",
        "subagents": ["clerk"],
    },
    {"id": "clerk", "name": f"Clerk {TAG}", "tools": ["calculator"]},
    {"id": "aide", "name": f"Aide {TAG}"},
]
SQUAD = read_squad_text(json.dumps({"name": TAG, "agents": AGENTS}), "desk").squad


@pytest.fixture
def eventful(server):
    """A nested plan with a tool, a retry and a cut-off reply. Attempts: 55, an error, 68."""
    verdicts = iter(
        [verdict(55, f"Too vague {TAG}"), *[Fail(500, TAG, retry_after=0)] * 3, verdict(68), verdict(68)]
    )
    answers, aide = count(1), iter([Fail(500, "Busy", retry_after=0), Say(f"Half {TAG}", finish="length")])

    def respond(request):
        if request.kind == "judge":
            return next(verdicts)
        if request.kind == "plan" and "I lead." in request.system:
            return loopback.plan(("chief", f"Count {TAG}"), ("aide", "Write", ["s1"]))
        if request.kind == "plan":
            return loopback.plan(("clerk", "Add up"))
        if request.tools and not request.tool_results:
            return Say(None, tools=[("calculator", {"expression": "6*7"})], reasoning=f"Hmm {TAG}")
        if "I lead." in request.system:
            return f"Answer number {next(answers)}"
        return next(aide) if request.user.endswith("Write") else Say(TAG, usage=(900, 10), cached=800)

    server.use("openai").respond(respond)
    return runs.start(SQUAD, f"Why {TAG}?").wait()


def test_a_failed_run_lists_every_attempt_and_marks_the_best_rejected_answer(app_test, eventful):
    shown = page_text(app_test("playground", run=eventful.run_id))
    for words in (
        "Attempt 1 Rejected 55",
        "Attempt 2 Failed",
        "Attempt 3 Rejected 68",
        "Breaker open",
        "It is open: no attempt is left",
        "Reused",
    ):
        assert words in shown
    assert "Best rejected answer of attempt 3 Rejected" in shown
    assert eventful.best_rejected.answer.output in shown

    first = page_text(app_test("playground", run=eventful.run_id, attempt="1"))
    for words in ("Answer number 1", "s1.s1", "Cut off", "Retried ×1", "1 tool call", "(800 cached)"):
        assert words in first


def test_the_inspector_shows_a_call_exactly(app_test, eventful):
    def inspect(**params):
        return app_test("playground", run=eventful.run_id, tab="inspector", **params)

    def copied(**params):
        return json.loads(
            html.unescape(re.search('data-copy="(.*?)"', page_html(inspect(**params)), re.DOTALL)[1])
        )

    [call] = eventful.step("s2@1").last.calls
    shown = page_text(inspect(step="s2@1"))
    for segment in call.segments:
        assert segment.label in shown
        assert " ".join(segment.text.split()) in shown
    assert "Try 1 failed." in shown
    assert copied(call=call.key, part="raw request") == call.request
    assert copied(call=call.key, part="envelope")["sender"]["agent_id"] == "lead"

    with_tool = page_text(inspect(call=eventful.step("s1.s1@1").last.calls[0].key))
    for words in ("Reasoning not passed on", "Calls calculator", "Result of calculator", "42"):
        assert words in with_tool


def test_every_moment_of_a_run_can_be_drawn_and_all_text_stays_text(eventful):
    log = read_log(open_database(), eventful.run_id)
    for length in range(1, len(log) + 1):
        trace = fold(log[:length])
        pieces = [view.request_html(trace), summary(trace), timeline(trace)]
        assert ">0 in, 0 out" not in summary(trace)
        pieces += [
            draw(attempt) for attempt in trace.root.attempts[-1:] for draw in (plan.graph, plan.step_list)
        ]
        latest = list(trace.calls.values())[-1:]
        pieces += [draw(call) for call in latest for draw in (inspector.context_html, inspector.reply_html)]
        pieces += [inspector.tab_html(trace, {"call": call.key, "part": "envelope"}) for call in latest]
        assert "<img" not in "".join(pieces)
        assert "&lt;img src=x&gt;" in pieces[0]


def test_a_plan_shows_while_it_awaits_approval():
    attempt = runs.start(SQUAD, "Hello", breakpoints=Breakpoints(plan=True)).wait().root.last
    assert not attempt.steps
    assert plan.step_list(attempt).count('data-status="waiting"') == len(attempt.plan) > 0


def test_a_step_from_an_unusable_plan_shows_as_discarded(server):
    early = '{"steps": [{"id": "s1", "agent": "aide", "instruction": "Early", "depends_on": []},'
    begun = threading.Event()
    unusable = Say([early, '{"id": "s2", "agent": "nobody", "instruction": "x"}]}'], hold=begun, after=1)
    plans = iter([unusable, loopback.plan(("aide", "Late"))])
    server.use("openai").respond(lambda request: next(plans) if request.kind == "plan" else begun.set())
    attempt = runs.start(SQUAD, "Hello").wait().root.last
    for picture in (plan.graph(attempt), plan.step_list(attempt)):
        assert picture.count('data-status="discarded"') == 1
        assert "Late" in picture


def test_the_step_list_stays_small_however_long_the_outputs(server):
    steps = loopback.plan(*(("aide", f"Part {n}") for n in range(50)))
    server.use("openai").respond(
        lambda r: {"plan": steps, "text": Say(["word " * 3999 + "last."])}.get(r.kind)
    )
    listed = plan.step_list(runs.start(SQUAD, "Hello").wait().root.last)
    assert listed.count("Read all 20,000 characters") == 50
    assert len(listed) < 100_000
