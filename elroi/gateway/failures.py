"""Turns whatever went wrong into a status and one JSON error."""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from elroi.errors import ElroiError, InputError, NotFoundError, SettingsError
from elroi.gateway.options import explain
from elroi.gateway.replies import RefusalError
from elroi.redaction import redact_error

log = logging.getLogger("elroi.gateway")


def refusal_for(error: Exception) -> RefusalError:
    match error:
        case RefusalError():
            return error
        case RequestValidationError():
            return RefusalError(422, "invalid_request", explain(error.errors()))
        case HTTPException(status_code=400):
            return RefusalError(
                422, "invalid_request", "The body cannot be read. Send one JSON object, in UTF-8."
            )
        case HTTPException():
            message = f"{error.detail}. /docs describes this gateway's routes and their methods."
            return RefusalError(error.status_code, "no_such_route", message, headers=error.headers or {})
        case NotFoundError():
            return RefusalError(404, "not_found", str(error))
        case InputError() if not isinstance(error, SettingsError):
            return RefusalError(422, "invalid_request", str(error))
        case ElroiError():
            log.error("%s", redact_error(str(error)))
            return RefusalError(503, "unavailable", str(error))
    return RefusalError(500, "internal_error", "The gateway itself failed. Its log says why.")
