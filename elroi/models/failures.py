"""Turns what a provider says when it fails into an error that names the cause and the cure."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from elroi.models.interface import FailureKind, ModelError
from elroi.models.routing import Provider
from elroi.redaction import MASK, redact_error
from elroi.text import excerpt, printable

# An error inside a stream has no status of its own.
_STATUS_OF = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_QUOTA = re.compile(
    r"insufficient[_ ](quota|credits|balance|funds)|billing_|credit balance|usage limits|spend(ing)?[_ ]limit"
    r"|exceeded your current quota(?!.*retry in)",
    re.DOTALL,
)
_TOO_LONG = re.compile(r"context[_ ](length|size|window|limit)|(prompt|input) is too long|request_too_large")
_NO_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|not a valid) model|model \S+ (not found|does not exist)"
)
_BAD_KEY = re.compile(r"invalid_api_key|api key not valid|(incorrect|invalid) api key")


@dataclass(frozen=True)
class Complaint:
    """A provider's error as it came. Its message may hold a key."""

    status: int
    message: str
    code: str = ""
    param: str = ""
    retry_after: float | None = None
    is_page: bool = False
    in_stream: bool = False

    @property
    def kind(self) -> FailureKind:
        words = "" if self.is_page else f"{self.code} {self.message[:2000]}".lower()
        if self.status == 402 or _QUOTA.search(words):
            return "quota"
        if self.status in (401, 403, 407) or _BAD_KEY.search(words):
            return "auth"
        if self.status == 429:
            return "rate_limit"
        if self.status == 413 or _TOO_LONG.search(words):
            return "context_too_long"
        if self.status == 404 or _NO_MODEL.search(words):
            return "unknown_model"
        if self.status == 408:
            return "timeout"
        return "bad_request" if 300 <= self.status < 500 and self.status not in (409, 425, 499) else "server"


class TryError(Exception):
    """One try failed. It never leaves this package: `explain` makes a `ModelError` of it."""

    def __init__(
        self, kind: FailureKind, what: str, said: str = "", cure: str = "", again: bool = True
    ) -> None:
        self.kind, self.what, self.said, self.cure, self.again = kind, what, said, cure, again


class ComplaintError(TryError):
    def __init__(self, complaint: Complaint) -> None:
        status = "in mid-stream" if complaint.in_stream else f"HTTP {complaint.status}"
        what = "answered with a web page" if complaint.is_page else _WHAT.get(complaint.kind, "failed")
        super().__init__(complaint.kind, f"{what} ({status})", complaint.message)
        self.complaint = complaint


_WHAT = {
    "auth": "rejected the key",
    "quota": "has no quota or credit left",
    "unknown_model": "was not found",
    "bad_request": "rejected the request",
    "context_too_long": "got a context that is too long",
    "rate_limit": "hit a rate limit",
    "timeout": "timed out",
}


def explain(failure: TryError, provider: Provider, model: str) -> ModelError:
    address = f"{provider.url_setting} ({provider.info.base_url})"
    cures = {
        "auth": f"Check {provider.key_setting}, and that it may use this model.",
        "quota": "Add credit or raise the limit with the provider, or choose another provider's model.",
        "unknown_model": f"Check the model's name, and {address}.",
        "bad_request": "Check the agent's options and tools, or choose another model.",
        "context_too_long": "Shorten the persona, the prompt or earlier outputs, or choose a larger model.",
        "rate_limit": f"Try later, or lower providers.{provider.name}.max_concurrency in config.yaml.",
        "connection": f"Check the network, that the server is running, and {address}.",
        "refusal": "Reword the request, or choose another model.",
    }
    cure = failure.cure or cures.get(failure.kind, "Try again, or choose another model.")
    if isinstance(failure, ComplaintError) and (failure.complaint.is_page or failure.complaint.status < 400):
        cure = f"A proxy or a login page may be in the way. Check {address}."
    said = excerpt(without_key(printable(failure.said[:4000]), provider.key), 400).rstrip(".")
    return ModelError(f"{model} {failure.what}{f': {said}' if said else ''}. {cure}", failure.kind)


def without_key(message: str, key: str) -> str:
    """Providers repeat a key whole, cut short, or starred out between its first and last characters."""
    if len(key) < 4 or (len(key) < 12 and key.isalpha()):
        return redact_error(message)

    def mask(match: re.Match[str]) -> str:
        word = match[0].rstrip(".")
        parts = [part for part in re.split(r"[*•…]+|\.{2,}", word) if part]
        starred = parts != [word]
        revealing = (
            any(word[start : start + 8] in key for start in range(len(word) - 7))
            or any(key.endswith(part) and (starred or len(part) >= 4) for part in parts)
            or (starred and any(key.startswith(part) for part in parts))
        )
        return MASK + match[0][len(word) :] if revealing else match[0]

    return re.sub(r"[\w*•….+-]+", mask, redact_error(message.replace(key, MASK)))


def read_response(status: int, headers: Mapping[str, str], body: str) -> Complaint:
    wait = _retry_after(headers)
    if 300 <= status < 400:
        return Complaint(status, f"it redirects to {headers.get('location', '').partition('?')[0]}")
    if body.lstrip().startswith("<"):
        title = re.search(r"<(?:title|h1)[^<>]*>([^<]*)", body[:20_000], re.IGNORECASE)
        return Complaint(status, title[1] if title else "", retry_after=wait, is_page=True)
    try:
        return Complaint(status, *_fields(json.loads(body)), retry_after=wait)
    except (ValueError, RecursionError):
        return Complaint(status, body, retry_after=wait)


def read_event(event: Mapping[str, Any]) -> Complaint:
    message, code, param = _fields(event)
    statuses = (
        int(word) if re.fullmatch("[45][0-9][0-9]", word) else _STATUS_OF.get(word) for word in code.split()
    )
    return Complaint(next(filter(None, statuses), 500), message, code, param, in_stream=True)


def _fields(data: Any) -> tuple[str, str, str]:
    """The message, code and parameter, in whichever shape the server writes its errors."""
    if isinstance(data, list) and data:
        return _fields(data[0])
    if not isinstance(data, dict):
        return str(data or ""), "", ""
    inner = data.get("error") or data.get("detail")
    if isinstance(inner, dict | list):
        return _fields(inner)
    place = data.get("param") or data.get("loc") or ""
    param = ".".join(map(str, place)) if isinstance(place, list) else str(place)
    message = str(data.get("message") or data.get("msg") or inner or "")
    code = f"{data.get('code') or ''} {data.get('type') or ''}".strip()
    return f"{param}: {message}" if "loc" in data else message or code, code, param


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        if seconds >= 0:
            return seconds if math.isfinite(seconds) else 1e9
    until = _timestamp(headers.get("retry-after", ""))
    # Measured on the server's own clock where it shows one, since ours may be off.
    return None if until is None else max(0, until - (_timestamp(headers.get("date", "")) or time.time()))


def _timestamp(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
