"""Gets the reply to a question: from a call already made where there is one, and else from the model."""

from collections.abc import Callable
from typing import TypeVar

from elroi.engine import contexts, events, wording
from elroi.engine.calling import Progress, call_model
from elroi.engine.plan import UnusableError
from elroi.engine.questions import Question
from elroi.engine.reuse import recall
from elroi.engine.run import AttemptError, Run
from elroi.engine.trace import Call

T = TypeVar("T")

MAX_ASKS = 2


async def ask_for(
    run: Run,
    question: Question,
    read: Callable[[str], T],
    *,
    inherit: bool = True,
    progress: Progress | None = None,
) -> tuple[Call, T]:
    """A plan or a verdict. An unusable one goes back once, with the reason."""
    call = recall(run, question, inherit=inherit)
    while True:
        call = call or await call_model(run, _next_ask(question), progress)
        try:
            if call.cut_off:
                raise UnusableError(wording.CUT_OFF)
            return call, read(call.output)
        except UnusableError as error:
            run.emit(events.ReplyRefused(call=call.key, reason=str(error)))
            call = None
            if progress:
                progress("")


def _next_ask(question: Question) -> Question:
    refused = [call for call in question.attempt.refused if call.fingerprint == question.fingerprint]
    if not refused:
        return question
    if len(refused) < MAX_ASKS:
        return question.repaired(contexts.repair(refused[-1]))
    if question.kind == "plan":
        who, cure = (
            f"{question.attempt.execution.agent.name} gave no usable plan",
            "a stronger planning model",
        )
    else:
        who, cure = "The judge gave no usable verdict", "another model as quality_gate.judge"
    reason = refused[-1].unusable.rstrip(".")
    if refused[-1].cut_off:
        reason, cure = "It was cut off by the token limit", f"a higher max_tokens, or {cure}"
    message = f"{who}, though asked twice. {reason}. Try {cure}."
    raise AttemptError(events.Failure(message=message, kind="unusable"))
