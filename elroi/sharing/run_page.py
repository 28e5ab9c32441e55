"""A run as one page: first what a stakeholder reads, then the work, and last what each call saw."""

import base64
from collections.abc import Iterator, Mapping, Sequence

from elroi.analysis import labels
from elroi.render import attachments, document, markdown, steps
from elroi.render.document import section
from elroi.render.elements import named, note, notice, prose, status
from elroi.render.html import Markup, join, tag
from elroi.render.palette import call_colour
from elroi.render.timeline import timeline
from elroi.render.totals import totals_strip
from elroi.text import excerpt, units
from elroi.trace.feedback import Feedback
from elroi.trace.outcome import why_unanswered
from elroi.trace.report import warnings_of
from elroi.trace.search import editor_of
from elroi.trace.totals import add_up
from elroi.trace.trace import Attempt, Call, Execution, Trace

# Up to here, the text takes no more room than a reference to it.
_SHORT = 160
_STRIPPED = "The personas, the contexts, the models' reasoning and the tools' results are not in this export."


def run_page(trace: Trace, files: Mapping[str, bytes], feedback: Sequence[Feedback] = ()) -> str:
    """Return the page. `files` are the contents of the prompt's files, by hash."""
    squad, request = trace.squad, trace.spec.prompt
    facts = labels.dotted(labels.provenance(trace), document.moment(trace.created_at), f"run {trace.run_id}")
    return document.document(
        f"{squad.name}: {request}",
        tag("h1", squad.name),
        tag("div", status(labels.run_status(trace), printed=True), " ", tag("small", facts)),
        _notices(trace),
        totals_strip(trace),
        note(labels.breaker_note(trace) if trace.orchestrated else ""),
        section("Earlier turns", _turns(trace)),
        section("Request", tag("div.el-large", markdown.plain(request)), _files(trace, files)),
        section("Answer", _answer(trace)),
        section("What people said", map(_said, feedback)),
        section("Plan and steps" if trace.orchestrated else "Steps", _attempts(trace.root)),
        section("Timeline", timeline(trace, printed=True) if trace.calls else None),
        section("Totals", _breakdown(trace)),
        section("Contexts", note(_STRIPPED) if trace.spec.stripped else _exchanges(trace)),
    )


def _notices(trace: Trace) -> Iterator[Markup]:
    yield from document.simulation_notices(trace)
    if trace.edited:
        changed = "A plan, an instruction, an output, a model or a persona was changed."
        yield notice(changed, "warn", f"Edited by {editor_of(trace.spec)}.")
    if fork := trace.spec.fork:
        place = f" at step {fork.step}" if fork.step else ""
        yield notice(f"It branches off run {fork.run_id[:8]}{place}.", "neutral", "A fork.")
    for warning in warnings_of(trace.root):
        yield notice(warning, "warn", "Warning.")


def _turns(trace: Trace) -> Iterator[Markup]:
    for turn in trace.spec.conversation.turns if trace.spec.conversation else ():
        yield tag("div.el-step", tag("p.el-instruction", turn.request), prose(turn.answer))


def _files(trace: Trace, contents: Mapping[str, bytes]) -> Iterator[Markup]:
    """Each file's name, with its images. Its text is among the contexts."""
    if trace.spec.stripped and trace.spec.files:
        yield note(f"It came with {units.plural(len(trace.spec.files), 'file')}, left out of this export.")
        return
    for file in trace.spec.files:
        yield note(labels.dotted(file.name, file.facts))
        for part in file.parts:
            if picture := part.picture:
                url = f"data:{picture.media_type};base64,{base64.b64encode(contents[picture.hash]).decode()}"
                yield attachments.picture(url, file.label(part))


def _answer(trace: Trace) -> Markup:
    if trace.status == "accepted":
        return tag("div.el-large", prose(trace.root.output or ""), id="answer")
    reason = why_unanswered(trace) or "The run was still under way when it was exported."
    return notice(reason, "bad" if trace.status == "failed" else "neutral", "There is no accepted answer.")


def _said(given: Feedback) -> Markup:
    return notice(given.comment, "good" if given.good else "bad", f"Rated {given.word} by {given.who}.")


def _attempts(execution: Execution) -> Iterator[Markup]:
    for attempt in execution.attempts:
        if len(execution.attempts) > 1:
            yield tag(
                "h3", f"Attempt {attempt.number} ", status(labels.attempt_status(attempt), printed=True)
            )
        yield from _plan(attempt)
        yield from _ending(attempt)


def _plan(attempt: Attempt) -> Iterator[Markup]:
    manager = attempt.execution
    if attempt.plan is not None:
        planner = "A person" if attempt.plan_edited else manager.agent.name
        work = f"planned {units.plural(len(attempt.plan), 'step')}" if attempt.plan else "planned no steps"
        yield note(f"{planner} {work}.")
    if manager.is_root and (attempt.plan or not manager.trace.orchestrated):
        yield steps.graph(attempt, printed=True)
    yield from map(_step, steps.steps_of(attempt))


def _ending(attempt: Attempt) -> Iterator[Markup]:
    """An attempt's answer and verdict. The accepted answer stands at the top, and is not repeated."""
    execution, verdict = attempt.execution, attempt.verdict
    if attempt.answer and not execution.is_root:
        yield prose(attempt.answer.output)
    elif attempt.answer and (execution.trace.status != "accepted" or attempt is not execution.last):
        title = "The rejected answer" if attempt.outcome == "rejected" else "An answer that was not accepted"
        yield tag("div.el-step", tag("header", tag("b", title)), prose(attempt.answer.output))
    elif not attempt.answer and (call := labels.last_call(attempt, "step", "answer")) and call.output:
        yield note("It got as far as this:") + prose(call.output)
    if verdict:
        score = "a check failed" if verdict.score is None else f"score {units.score(verdict.score)}"
        title = f"Verdict: {score}, {'accepted' if verdict.passed else 'rejected'}."
        yield notice(verdict.feedback, "good" if verdict.passed else "warn", title)
    if attempt.failure and attempt.outcome == "error":
        yield notice(attempt.failure.message, "bad", "Error.")


def _step(step: steps.StepView) -> Markup:
    if (execution := step.execution) is None:
        return steps.card(step, printed=True)
    call = None if execution.trace.spec.stripped else labels.main_call(execution)
    link = tag("a", "What it saw", href=f"#{call.key}") if call else None
    return steps.card(step, note(execution.reason), _attempts(execution), control=link, printed=True)


def _breakdown(trace: Trace) -> Markup:
    groups: dict[tuple[Markup, str], list[Call]] = {}
    for call in (call for call in trace.calls.values() if not call.reused):
        groups.setdefault((named(labels.caller(call), call_colour(call)), call.model), []).append(call)
    rows = [[who, model, *_spent(trace, calls)] for (who, model), calls in groups.items()]
    rows.append([tag("b", "All"), "", *_spent(trace, list(trace.calls.values()))])
    return document.table(("Agent", "Model", "Calls", "Tokens in", "Tokens out", "Cost"), rows)


def _spent(trace: Trace, calls: Sequence[Call]) -> list[str]:
    totals = add_up(calls)
    counts = (units.tokens(count, totals.estimated) for count in (totals.input_tokens, totals.output_tokens))
    return [f"{totals.calls:,}", *counts, units.cost(totals.cost, simulated=trace.simulated)]


def _exchanges(trace: Trace) -> Markup:
    """What each call saw and replied. A long text is printed once, and is referred to after that."""
    printed = _Printed()
    for step in trace.steps:
        if step.output:
            printed.places.setdefault(step.output, (step.key, f"the output of {step.id}"))
    if trace.status == "accepted" and trace.root.output:
        printed.places.setdefault(trace.root.output, ("answer", "the answer"))
    return join(_exchange(call, number, printed) for number, call in enumerate(trace.calls.values(), 1))


class _Printed:
    def __init__(self) -> None:
        self.places: dict[str, tuple[str, str]] = {}
        """By text: the id of the element that holds it, and what to call that."""

    def block(self, label: str, text: str, call_number: int) -> Markup:
        title = tag("h3", label)
        if len(text) <= _SHORT:
            return join(title, tag("div.exact", text))
        if text in self.places:
            anchor, name = self.places[text]
            link = tag("a", name, href=f"#{anchor}")
            return join(title, tag("p.el-note", "The same as ", link, f": “{excerpt(text, 70)}”"))
        anchor = f"text-{len(self.places)}"
        self.places[text] = (anchor, f"in call {call_number}")
        return join(title, tag("div.exact", text, id=anchor))


def _exchange(call: Call, number: int, printed: _Printed) -> Markup:
    several = len(call.execution.trace.root.attempts) > 1
    facts = labels.dotted(
        labels.call_role(call),
        f"attempt {labels.run_attempt(call)}" if several else "",
        call.model,
        labels.tokens_spent([call]),
    )
    blocks = join(printed.block(label, text, number) for label, text in _texts(call) if text)
    name, badge = f"{number}. {labels.caller(call)}", status(labels.call_status(call), printed=True)
    summary, style = (
        tag("summary", tag("b", name), " ", badge, " ", tag("small", facts)),
        f"--agent:{call_colour(call)}",
    )
    return tag("details.el-step", summary, blocks, _remarks(call), open=True, id=call.key, style=style)


def _texts(call: Call) -> Iterator[tuple[str, str]]:
    yield from ((segment.label, segment.text) for segment in call.segments)
    yield "→ Its reasoning", call.reasoning
    yield "→ Its reply", call.output
    for use in call.tools.values():
        yield f"→ It calls {use.request.name}{steps.tool_note(use)}", use.request.arguments
        yield f"{'Error from' if use.is_error else 'Result of'} {use.request.name}", use.result or ""


def _remarks(call: Call) -> Iterator[Markup]:
    yield from (note(f"Tried again after this error: {retry.failure.message}") for retry in call.retries)
    yield from map(note, call.notes)
    if call.unusable:
        yield notice(call.unusable, "warn", "Unusable.")
    if call.failure:
        yield notice(call.failure.message, "bad", "Error.")
