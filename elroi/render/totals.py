"""A run's totals as a strip of figures, for its page, the builder, Compare, Diff and its export."""

from elroi.analysis import labels
from elroi.engine.execution import MAX_ATTEMPTS
from elroi.render import elements
from elroi.render.elements import Stat
from elroi.render.html import Markup, tag
from elroi.render.palette import Tone
from elroi.text import units
from elroi.trace.outcome import final_score, score_note, why_unanswered
from elroi.trace.totals import add_up
from elroi.trace.trace import Trace

_ENDINGS: dict[str, tuple[Tone, str]] = {
    "failed": ("bad", "The circuit breaker opened, so no attempt follows."),
    "cancelled": ("neutral", ""),
    "interrupted": ("warn", "The run was interrupted."),
}
_COMPARED = ("Score", "Calls", "Tokens", "Time", "Cost")


def summary(trace: Trace) -> Markup:
    """The totals, and under them why the run has no answer, if it ended without one."""
    ending = _ENDINGS.get(trace.status)
    if ending and not trace.orchestrated:
        ending = ending[0], "The program failed." if trace.status == "failed" else "Incomplete."
    notice = ending and elements.notice(why_unanswered(trace), *ending)
    gaps = trace.gaps and elements.notice(trace.gaps, "warn", "Content is missing.")
    return tag("div.el-totals", totals_strip(trace)) + tag("div.el-notices", notice, gaps)


def totals_strip(trace: Trace) -> Markup:
    return elements.stats(figures(trace))


def side_by_side(a: Trace, b: Trace) -> dict[str, tuple[str, str]]:
    """Return two runs' figures by name. Another program's trace has no score to set beside a run's."""
    old, new = ({stat.name: stat.value for stat in figures(trace)} for trace in (a, b))
    return {name: (old.get(name, "–"), new.get(name, "–")) for name in _COMPARED}


def figures(trace: Trace) -> list[Stat]:
    gate, attempts, totals = trace.squad.quality_gate, trace.root.attempts, add_up(trace.calls.values())
    score = final_score(trace)
    minimum = f"minimum {units.score(gate.min_axioma_score)}" if gate else "no quality gate"
    allowed = gate.max_attempts if gate else MAX_ATTEMPTS
    tokens = f"{units.tokens(totals.input_tokens)} in, {units.tokens(totals.output_tokens)} out"
    tokens += f", {units.tokens(totals.cached_tokens)} cached" if totals.cached_tokens else ""
    reused = len(trace.calls) - totals.calls
    calls = [f"{reused} reused"] if reused else []
    calls += [f"{totals.retries} {'retry' if totals.retries == 1 else 'retries'}"] if totals.retries else []
    unpriced = "simulated" if trace.simulated else "no price" if totals.cost is None else ""
    judged = [
        Stat(
            "Score",
            "–"
            if score is None and gate and (trace.live or trace.status == "paused")
            else units.score(score),
            score_note(trace) or minimum,
        ),
        Stat(
            "Attempt",
            f"{max(1, len(attempts))} of {allowed}",
            f"breaker {labels.breaker(trace)}",
            labels.breaker_note(trace),
        ),
    ]
    if totals.estimated and not totals.tokens:
        tokens = unpriced = "not counted"
    count = units.tokens(totals.tokens, totals.estimated)
    if trace.live and not totals.tokens:
        count, tokens = "–", "counted as calls end"
    return [
        *(judged if trace.orchestrated else ()),
        Stat("Tokens", count, tokens),
        Stat("Calls", f"{totals.calls:,}", f"and {', '.join(calls)}" if calls else ""),
        Stat("Time", units.duration(labels.now(trace) if trace.live else trace.root.latency_ms or trace.t)),
        Stat("Cost", units.cost(totals.cost, simulated=trace.simulated), unpriced),
    ]
