"""What every route is given, and what the routes that start runs have in common."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Request
from fastapi.security import HTTPBearer

from elroi.gateway.catalog import SquadCatalog, failure_label
from elroi.gateway.dispatch import Dispatcher
from elroi.gateway.replies import NO_RETRY, RefusalError
from elroi.limits import MAX_PROMPT_BYTES
from elroi.trace.outcome import why_unanswered
from elroi.trace.report import envelope_of
from elroi.trace.trace import Trace

# For the OpenAPI description. The middleware has checked the token by the time that a route is reached.
_BEARER = HTTPBearer(bearerFormat="JWT", description="From `elroi token --tenant NAME`.", auto_error=False)


@dataclass(frozen=True)
class Context:
    tenant: str
    can_approve: bool
    catalog: SquadCatalog
    dispatcher: Dispatcher


async def _context(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Context:
    holder, state = request.state.holder, request.app.state
    return Context(holder.tenant, holder.can_approve, state.catalog, state.dispatcher)


RouteContext = Annotated[Context, Depends(_context)]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[ -~]{1,255}$",
        description="The same request under the same key gets the same run, which is paid for once.",
    ),
]


def require_size(prompt: str) -> None:
    if len(prompt.encode()) > MAX_PROMPT_BYTES:
        raise RefusalError(
            413, "too_large", "The input is longer than the limit of 1 MB. Send a shorter one."
        )


def run_headers(run_id: str) -> dict[str, str]:
    return {"X-Request-Id": run_id, **NO_RETRY}


def unanswered(trace: Trace) -> RefusalError:
    """The error for a run that came to rest with no accepted answer."""
    headers, envelope = run_headers(trace.run_id), envelope_of(trace.root)
    reason = why_unanswered(trace) + failure_label(envelope)
    if trace.status == "failed":
        message = f"The circuit breaker opened. {reason}"
        return RefusalError(502, "circuit_open", message, headers=headers, envelope=envelope)
    if trace.approvals:
        path = f"/v1/runs/{trace.run_id}"
        reason += f" GET {path} shows the arguments, and POST {path}/approval decides."
    return RefusalError(409, f"run_{trace.status}", reason, headers=headers, envelope=envelope)
