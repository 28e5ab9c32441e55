"""What a follow-up sees of the turns before it."""

from elroi.engine.spec import Conversation, Turn
from elroi.engine.trace import Trace

MAX_TURNS = 10
MAX_CHARACTERS = 24_000
RULE = f"the latest {MAX_TURNS} at most, within {MAX_CHARACTERS:,} characters"
_CUT = " […]"


def following(previous: Trace) -> Conversation:
    """Whole turns are dropped, oldest first. A run with no accepted answer is no turn."""
    before = previous.spec.conversation
    turns = list(before.turns) if before else []
    if previous.status == "accepted":
        turns.append(_turn(previous))
    kept = turns[-MAX_TURNS:]
    while len(kept) > 1 and sum(len(turn.request) + len(turn.answer) for turn in kept) > MAX_CHARACTERS:
        kept.pop(0)
    return Conversation(
        thread=before.thread if before else previous.run_id,
        previous=previous.run_id,
        turns=tuple(kept),
        omitted=(before.omitted if before else 0) + len(turns) - len(kept),
        rule=RULE,
    )


def _turn(trace: Trace) -> Turn:
    """The latest turn is always kept, so one that is too long by itself is cut."""
    request, answer = trace.spec.prompt, trace.root.output or ""
    request = _cut(request, max(MAX_CHARACTERS // 3, MAX_CHARACTERS - len(answer)))
    return Turn(run_id=trace.run_id, request=request, answer=_cut(answer, MAX_CHARACTERS - len(request)))


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - len(_CUT)] + _CUT
