"""Turns a database driver's error into a message with the cause and the cure."""

from sqlalchemy.exc import DBAPIError, IntegrityError, OperationalError, SQLAlchemyError

from elroi.errors import StoreError
from elroi.redaction import redact_error

_DAMAGED = (
    "is damaged, or is not a database, and was left as it is. Restore a backup, or move the file away to start "
    "a new history"
)
_UNWRITABLE = (
    "cannot be written. Fix its permissions and its folder's, or set ELROI_HOME to a writable folder"
)
_SQLITE = {
    "FULL": "cannot grow: the disk is full. Free some space; what was stored before is safe",
    "IOERR": "cannot be written: the disk is full or failing. Free some space; what was stored before is safe",
    "READONLY": _UNWRITABLE,
    "CANTOPEN": _UNWRITABLE,
    "PERM": _UNWRITABLE,
    "NOTADB": _DAMAGED,
    "CORRUPT": _DAMAGED,
}


class UnavailableError(StoreError):
    """The same request may well succeed in a moment."""


def explain(error: SQLAlchemyError, name: str) -> StoreError:
    cause = error.orig if isinstance(error, DBAPIError) else error
    detail = redact_error(" ".join(str(cause).split()))
    code = (getattr(cause, "sqlite_errorname", None) or "_").split("_")[1]
    if code in _SQLITE:
        return StoreError(f"The database {name} {_SQLITE[code]}.")
    if code in ("BUSY", "LOCKED"):
        return UnavailableError(
            f"The database {name} is locked by another program. Close that one, and try again."
        )
    dropped = isinstance(error, DBAPIError) and error.connection_invalidated
    if not code and (dropped or isinstance(error, OperationalError)):
        return UnavailableError(
            f"Cannot use the database {name}: {detail}. Check ELROI_DATABASE_URL, and that the server is up."
        )
    # A text may be pruned by one process just as another comes to share it.
    kind = UnavailableError if not code and isinstance(error, IntegrityError) else StoreError
    return kind(f"The database {name} refused a request: {detail}. If it is damaged, restore a backup.")
