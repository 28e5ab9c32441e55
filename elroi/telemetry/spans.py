"""A trace as spans, by OpenTelemetry's conventions for generative AI."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from elroi.redaction import redact_text
from elroi.trace.outcome import final_attempt
from elroi.trace.segments import messages, system_text
from elroi.trace.totals import add_up
from elroi.trace.trace import Call, Execution, ToolUse, Trace


@dataclass
class SentSpan:
    name: str
    started: float
    ended: float
    """In the run's working milliseconds."""
    attributes: dict[str, Any]
    error: str | None = None
    """The kind of failure alone: its message may quote a prompt or an answer."""
    is_client: bool = False
    children: list["SentSpan"] = field(default_factory=list)


@dataclass(frozen=True)
class Stretch:
    """What a run has done since it last came to rest. What came before that has been exported."""

    trace: Trace
    since: float
    with_content: bool

    def root(self) -> SentSpan:
        return self._execution(self.trace.root)

    def _execution(self, execution: Execution) -> SentSpan:
        trace, agent = self.trace, execution.agent
        final = final_attempt(trace) if execution.is_root else execution.last
        output = final.answer.output if final and final.answer else None
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.id": agent.id,
            "gen_ai.agent.name": agent.name,
            "gen_ai.provider.name": execution.model.partition("/")[0],
            "gen_ai.conversation.id": trace.spec.conversation.thread
            if trace.spec.conversation
            else trace.run_id,
            "elroi.run_id": trace.run_id,
            "elroi.squad": trace.squad.id,
            "elroi.tenant": trace.spec.tenant,
            "elroi.step": execution.id or None,
            "elroi.status": trace.status if execution.is_root else execution.status,
            "elroi.attempts": len(execution.attempts),
            "elroi.quality_score": final.score if final else None,
            "elroi.reused": execution.reused,
            "elroi.simulated": trace.simulated,
            "elroi.scripted": any(call.scripted for call in execution.all_calls()) or None,
        }
        attributes |= self._content(
            {
                "gen_ai.input.messages": [_message("user", execution.instruction)],
                "gen_ai.output.messages": output and [_message("assistant", output, "stop")],
            }
        )
        failure = trace.failure if execution.is_root else execution.failure
        started, ended = max(execution.started or 0, self.since), execution.ended or trace.t
        span = SentSpan(
            f"invoke_agent {agent.name}", started, ended, attributes, failure.kind if failure else None
        )
        span.children = list(self._children(execution))
        return span

    def _children(self, execution: Execution) -> Iterator[SentSpan]:
        for attempt in execution.attempts:
            for step in (*attempt.discarded, *attempt.steps):
                if step.started is not None and (step.ended is None or step.ended > self.since):
                    yield self._execution(step)
            for call in attempt.calls:
                if call.started > self.since and not call.reused:
                    yield self._call(call)
                yield from (
                    self._tool(u) for u in call.tools.values() if u.started > self.since and not u.reused
                )

    def _call(self, call: Call) -> SentSpan:
        provider, _, model = call.model.partition("/")
        # Tokens stand on calls alone, since a backend adds up a trace's spans.
        totals = add_up([call]) if call.usage or call.retries else None
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model,
            "gen_ai.response.model": (call.raw or {}).get("model"),
            "gen_ai.response.finish_reasons": [call.finish_reason] if call.finish_reason else None,
            "gen_ai.usage.input_tokens": totals and totals.input_tokens,
            "gen_ai.usage.output_tokens": totals and totals.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": totals and totals.cached_tokens,
            "elroi.tokens_estimated": totals and totals.estimated,
            "elroi.cost_usd": totals and totals.cost,
            "elroi.call_kind": call.kind,
            "elroi.retries": len(call.retries),
            "elroi.simulated": provider == "simulated",
            "elroi.scripted": call.scripted or None,
        }
        if self.with_content:
            attributes |= self._content(
                {
                    "gen_ai.system_instructions": [{"type": "text", "content": system_text(call.segments)}],
                    "gen_ai.input.messages": [_message(m.role, m.text) for m in messages(call.segments)],
                    "gen_ai.output.messages": [
                        _message("assistant", call.output, call.finish_reason or "error")
                    ],
                }
            )
        error = call.failure.kind if call.failure else None if call.status == "done" else call.status
        return SentSpan(
            f"chat {model}", call.started, call.ended or self.trace.t, attributes, error, is_client=True
        )

    def _tool(self, use: ToolUse) -> SentSpan:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": use.request.name,
            "gen_ai.tool.call.id": use.request.id,
            "gen_ai.tool.type": "function",
            **self._content(
                {"gen_ai.tool.call.arguments": use.request.arguments, "gen_ai.tool.call.result": use.result}
            ),
        }
        name, ended = f"execute_tool {use.request.name}", use.ended or self.trace.t
        return SentSpan(name, use.started, ended, attributes, "tool_error" if use.is_error else None)

    def _content(self, values: dict[str, Any]) -> dict[str, str]:
        return {
            name: redact_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
            for name, value in values.items()
            if value and self.with_content
        }


def _message(role: str, text: str, finish_reason: str | None = None) -> dict[str, Any]:
    ending = {"finish_reason": finish_reason} if finish_reason else {}
    return {"role": role, "parts": [{"type": "text", "content": text}], **ending}
