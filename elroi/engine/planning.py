"""A manager's plan: kept from earlier where nothing has changed, and else asked for."""

from functools import partial

from elroi.engine import events
from elroi.engine.asking import ask_for
from elroi.engine.holding import checkpoint
from elroi.engine.questions import Question, plan_question, subagents_of
from elroi.engine.reading.plans import read_plan, read_plan_so_far
from elroi.engine.reuse import copy_call, forked_attempt, precedents
from elroi.engine.run import AttemptError, Run
from elroi.engine.scheduling import Schedule
from elroi.engine.trace import Attempt


async def make_plan(run: Run, attempt: Attempt, schedule: Schedule) -> None:
    if attempt.plan is None:
        schedule.discard("The run stopped before its plan was whole.")
        question = plan_question(attempt)
        if not _keep_plan(run, question):
            await _ask_for_plan(run, question, schedule)
    reused = bool(attempt.plan_call and attempt.plan_call.reused)
    checkpoint(run, attempt.execution, "plan", reused=reused)


def _keep_plan(run: Run, question: Question) -> bool:
    execution = question.attempt.execution
    forked = forked_attempt(run, execution)
    for earlier in precedents(run, question.attempt):
        call = earlier.plan_call
        if (
            call
            and earlier.plan is not None
            and (earlier is forked or call.fingerprint == question.fingerprint)
        ):
            edited = earlier.plan_edited or any("instruction" in step.edits for step in earlier.steps)
            copy = copy_call(run, question, call)
            run.emit(
                events.Planned(execution=execution.key, steps=earlier.plan, call=copy.key, edited=edited)
            )
            return True
    return False


async def _ask_for_plan(run: Run, question: Question, schedule: Schedule) -> None:
    execution = question.attempt.execution
    subagents = subagents_of(execution)
    seen = 0

    def progress(text: str) -> None:
        nonlocal seen
        if not text:
            schedule.discard("It started early, from a plan that then proved unusable.")
        elif "}" in text[seen:]:
            schedule.start_early(read_plan_so_far(text, subagents))
        seen = len(text)

    read = partial(read_plan, subagents=subagents)
    try:
        call, steps = await ask_for(
            run, question, read, progress=progress if schedule.may_start_early else None
        )
    except AttemptError:
        schedule.discard("It started early, from a plan that never came whole.")
        raise
    schedule.keep_only(steps)
    run.emit(events.Planned(execution=execution.key, steps=steps, call=call.key))
