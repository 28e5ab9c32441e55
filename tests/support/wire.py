"""What the loopback server receives and says, and how each provider spells it.

PYTEST_DONT_REWRITE: loopback.py imports this before pytest can.
"""

import json
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass
class Say:
    """A reply with status 200."""

    text: str | Sequence[str] | None = "OK."
    """A list gives the exact pieces. None is null content."""
    tools: Sequence[tuple[str, object]] = ()
    """Calls, each a name and its arguments: a dict, or a string sent as it is."""
    reasoning: str = ""
    finish: str | None = None
    """`length` and `refusal` are put in each provider's word; any other is sent as it is."""
    usage: tuple[int, int] | bool = True
    """Tokens in and out. True counts a token for four characters; False reports none."""
    cached: int = 0
    delay: float = 0
    """Seconds before the first byte."""
    duration: float = 0
    """Seconds over which the pieces are spread."""
    hold: threading.Event | None = None
    """Wait for this: before the first byte or, with `after`, in mid-stream."""
    fault: str | None = None
    """`stall`, `drop`, `early` (a clean end with no finish reason), `error`, `endless` or `garbage`."""
    after: int | None = None
    """The pieces sent before the hold or the fault. For a fault, by default, all of them."""

    @property
    def pieces(self) -> list[str]:
        if isinstance(self.text, str):
            return re.findall(r"\S+\s*|\s+", self.text)
        return list(self.text or ())


@dataclass
class Fail:
    """An error, in the provider's own shape. Status 0 hangs up without a word."""

    status: int = 500
    message: str = "Something went wrong."
    code: str | None = None
    param: str | None = None
    retry_after: object = None
    delay: float = 0
    hold: threading.Event | None = None


@dataclass
class Raw:
    """Any body at all, such as a proxy's HTML."""

    body: str | bytes
    status: int = 200
    content_type: str = "text/html"
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0
    hold: threading.Event | None = None


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: dict
    index: int
    connection: int
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    abandoned: bool = False
    """The client hung up before the reply was whole."""
    input_tokens: int = 0
    output_tokens: int = 0
    """Both stay 0 until the server has reported them."""

    @property
    def provider(self) -> str:
        return "anthropic" if self.path.partition("?")[0].endswith("/messages") else "openai"

    @property
    def model(self) -> str:
        return self.body.get("model", "")

    @property
    def key(self) -> str:
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")

    @property
    def system(self) -> str:
        return _text(self.body.get("system")) or "\n".join(self._contents("system", "developer"))

    @property
    def user(self) -> str:
        return "\n".join(self._contents("user"))

    @property
    def text(self) -> str:
        """The system prompt and every message."""
        return "\n".join((self.system, *self._contents("user", "assistant", "tool")))

    @property
    def schema(self) -> dict | None:
        anthropic = self.body.get("output_config", {}).get("format", {})
        return self.body.get("response_format", {}).get("json_schema", anthropic).get("schema")

    @property
    def kind(self) -> str:
        """`plan` or `judge`, by the schema asked for, or else `text`."""
        properties = (self.schema or {}).get("properties", {})
        return "plan" if "steps" in properties else "judge" if "score" in properties else "text"

    @property
    def tools(self) -> list[str]:
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def tool_results(self) -> list[str]:
        contents = [m["content"] for m in self.body["messages"] if isinstance(m.get("content"), list)]
        blocks = [block for content in contents for block in content if block["type"] == "tool_result"]
        return [*self._contents("tool"), *(_text(block.get("content")) for block in blocks)]

    def _contents(self, *roles) -> list[str]:
        return [_text(m.get("content")) for m in self.body.get("messages", ()) if m["role"] in roles]


def _text(content) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text") or _text(block.get("content")) for block in content)
    return content or ""


def plan(*steps, **say) -> Say:
    """`plan(("casa", "When?"), ("writer", "Write it.", ["s1"]))`. The ids are s1, s2…"""
    rows = [
        {"id": f"s{n}", "agent": step[0], "instruction": step[1], "depends_on": list(*step[2:])}
        for n, step in enumerate(steps, 1)
    ]
    return Say(json.dumps({"steps": rows}, ensure_ascii=False), **say)


def verdict(score, feedback="Fine.", **say) -> Say:
    return Say(json.dumps({"feedback": feedback, "score": score}, ensure_ascii=False), **say)


def _arguments(arguments) -> list[str]:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return [text[: len(text) // 2], text[len(text) // 2 :]]


class OpenAI:
    def __init__(self, request: Request, say: Say, usage: tuple[int, int] | None):
        self.request, self.say, self.usage = request, say, usage
        self.head = {
            "id": f"chatcmpl-{request.index}",
            "object": "chat.completion.chunk",
            "created": 1,
            "model": request.model,
        }

    @staticmethod
    def error(fail: Fail) -> dict:
        kind = fail.code or ("server_error" if fail.status >= 500 else "invalid_request_error")
        return {"error": {"message": fail.message, "type": kind, "param": fail.param, "code": fail.code}}

    def opening(self) -> Iterator[str]:
        yield self._delta({"role": "assistant", "content": None if self.say.text is None else ""})
        if self.say.reasoning:
            yield self._delta({"reasoning_content": self.say.reasoning})

    def piece(self, text: str) -> str:
        return self._delta({"refusal" if self.say.finish == "refusal" else "content": text})

    def broken(self) -> str:
        return f"data: {json.dumps(self.error(Fail(500, 'The server is overloaded.')))}\n\n"

    def closing(self) -> Iterator[str]:
        for index, call in enumerate(self._calls()):
            first, second = _arguments(call["function"]["arguments"])
            opening = call | {"index": index, "function": call["function"] | {"arguments": first}}
            yield self._delta({"tool_calls": [opening]})
            yield self._delta({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
        yield self._delta({}, self._finish())
        if self.usage and self.request.body.get("stream_options", {}).get("include_usage"):
            yield f"data: {json.dumps(self.head | {'choices': [], 'usage': self._usage()})}\n\n"
        yield "data: [DONE]\n\n"

    def whole(self) -> dict:
        message = {
            "role": "assistant",
            "content": "".join(self.say.pieces),
            "tool_calls": self._calls() or None,
        }
        choice = {"index": 0, "message": message, "finish_reason": self._finish()}
        return self.head | {"object": "chat.completion", "choices": [choice], "usage": self._usage()}

    def _calls(self):
        return [
            {
                "id": f"call_{self.request.index}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": "".join(_arguments(arguments))},
            }
            for index, (name, arguments) in enumerate(self.say.tools)
        ]

    def _finish(self):
        finish = self.say.finish or ("tool_calls" if self.say.tools else "stop")
        return "stop" if finish == "refusal" else finish

    def _usage(self):
        return self.usage and {
            "prompt_tokens": self.usage[0],
            "completion_tokens": self.usage[1],
            "total_tokens": sum(self.usage),
            "prompt_tokens_details": {"cached_tokens": self.say.cached},
        }

    def _delta(self, delta, finish=None):
        chunk = self.head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
        return f"data: {json.dumps(chunk)}\n\n"


class Anthropic:
    TYPES: Mapping[int, str] = {
        400: "invalid_request_error",
        401: "authentication_error",
        403: "permission_error",
        404: "not_found_error",
        429: "rate_limit_error",
        529: "overloaded_error",
    }

    def __init__(self, request: Request, say: Say, usage: tuple[int, int] | None):
        self.request, self.say, self.usage = request, say, usage
        self.index = 1 if say.reasoning else 0
        self.head = {
            "id": f"msg_{request.index}",
            "type": "message",
            "role": "assistant",
            "model": request.model,
        }

    @classmethod
    def error(cls, fail: Fail) -> dict:
        kind = fail.code or cls.TYPES.get(fail.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": fail.message}}

    def opening(self) -> Iterator[str]:
        message = self.head | {"content": [], "stop_reason": None} | self._usage(1)
        yield self._event("message_start", message=message)
        yield self._event("ping")
        if self.say.reasoning:
            thought = {"type": "thinking_delta", "thinking": self.say.reasoning}
            signature = {"type": "signature_delta", "signature": "signed"}
            yield from self._block(
                0, {"type": "thinking", "thinking": "", "signature": ""}, thought, signature
            )
        if self.say.text is not None:
            yield self._event(
                "content_block_start", index=self.index, content_block={"type": "text", "text": ""}
            )

    def piece(self, text: str) -> str:
        return self._event(
            "content_block_delta", index=self.index, delta={"type": "text_delta", "text": text}
        )

    def broken(self) -> str:
        return self._event("error", error={"type": "overloaded_error", "message": "Overloaded"})

    def closing(self) -> Iterator[str]:
        if self.say.text is not None:
            yield self._event("content_block_stop", index=self.index)
        for n, (name, arguments) in enumerate(self.say.tools):
            block = {"type": "tool_use", "id": f"toolu_{self.request.index}_{n}", "name": name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in _arguments(arguments)]
            yield from self._block(self.index + n + (self.say.text is not None), block, *deltas)
        usage = {"usage": {"output_tokens": self.usage[1]}} if self.usage else {}
        yield self._event("message_delta", delta={"stop_reason": self._finish()}, **usage)
        yield self._event("message_stop")

    def whole(self) -> dict:
        content = [{"type": "text", "text": "".join(self.say.pieces)}] + [
            {"type": "tool_use", "id": f"toolu_{self.request.index}_{n}", "name": name, "input": arguments}
            for n, (name, arguments) in enumerate(self.say.tools)
        ]
        usage = self._usage(self.usage[1]) if self.usage else {}
        return self.head | {"content": content, "stop_reason": self._finish()} | usage

    def _finish(self):
        finish = self.say.finish or ("tool_use" if self.say.tools else "end_turn")
        return "max_tokens" if finish == "length" else finish

    def _usage(self, output):
        if not self.usage:
            return {}
        fresh, cached = self.usage[0] - self.say.cached, self.say.cached
        return {"usage": {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": output}}

    def _block(self, index, block, *deltas):
        yield self._event("content_block_start", index=index, content_block=block)
        yield from (self._event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield self._event("content_block_stop", index=index)

    def _event(self, kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"
