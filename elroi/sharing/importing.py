"""Stores the run in a bundle, whole or not at all, and the runs in a zip of bundles."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from elroi.errors import InputError
from elroi.sharing.bundle import FORMAT, read_bundle
from elroi.sharing.masking import without_keys
from elroi.store.database import Database
from elroi.store.feedback import save_feedback
from elroi.store.reading import read_log
from elroi.store.writing import RunExistsError, create_run
from elroi.text import excerpt
from elroi.text.decoding import decode
from elroi.trace import events
from elroi.trace.fold import apply, fold
from elroi.trace.simulation import simulation_words
from elroi.trace.trace import Trace

MAX_BUNDLE_BYTES = 500 * 1024 * 1024
_ZIP_MARK = b"PK"


@dataclass(frozen=True)
class Imported:
    run_id: str
    new: bool
    """False where the run was stored already, and is left as it is."""
    message: str


@dataclass(frozen=True)
class ImportResult:
    """What came of one file. A faulty bundle in a zip does not keep the others out."""

    imported: list[Imported]
    refusals: list[str]
    is_zip: bool
    """Whether the file could hold any number of runs, and not just one."""
    notes: Sequence[str] = ()


def is_bundle(path: Path) -> bool:
    """Whether a file is meant as a bundle or a zip of them, damaged or not."""
    try:
        data = read_bytes(path) if path.suffix.lower() in (".json", ".zip") else b""
        if data.startswith(_ZIP_MARK):
            return any(FORMAT.encode() in content[:1000] for _, content in _zipped(data, path.name))
        return f'"{FORMAT}"' in decode(data, path.name)
    except InputError:
        return False


def import_runs(database: Database, data: bytes, name: str) -> ImportResult:
    """Store the run in a bundle, or those in a zip of bundles."""
    if not data.startswith(_ZIP_MARK):
        return ImportResult([import_bundle(database, data, name)], [], is_zip=False)
    batch = ImportResult([], [], is_zip=True)
    try:
        for member, content in _zipped(data, name):
            try:
                batch.imported.append(import_bundle(database, content, f"{excerpt(member)} in {name}"))
            except InputError as error:
                batch.refusals.append(str(error))
    except InputError as error:
        batch.refusals.append(str(error))
    return batch


def _zipped(data: bytes, name: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file in a zip, but for the hidden ones that macOS adds."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.rpartition("/")[2].startswith(".")
            ]
            if not any(member.filename.lower().endswith(".json") for member in members):
                raise InputError(f"{name} holds no run. Give a zip of runs that were exported as JSON.")
            if sum(member.file_size for member in members) > MAX_BUNDLE_BYTES:
                raise InputError(f"{name} passes the limit of 500 MB once unpacked. Import it in parts.")
            for member in members:
                # Python unpacks the other methods with no bound on memory.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(
                        f"{name} is compressed in an unusual way. Unzip it, and import its files."
                    )
                with archive.open(member) as file:
                    yield member.filename, file.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        raise InputError(f"{name} is damaged or has a password. Download the runs again.") from None


def import_bundle(database: Database, data: bytes, name: str) -> Imported:
    bundle = read_bundle(data, name)
    log = without_keys([_as_import(event) for event in bundle.log])
    trace = fold(log)
    if trace.live:
        # Whatever was at work on it is on another machine.
        log.append(events.RunEnded(status="interrupted", seq=trace.seq + 1, at=trace.at, t=trace.t))
        apply(trace, log[-1])
    try:
        create_run(database, trace, log, files=bundle.files.get)
    except RunExistsError:
        return Imported(trace.run_id, False, _already_here(fold(read_log(database, trace.run_id)), trace))
    save_feedback(database, trace.run_id, bundle.feedback)
    facts = [
        trace.status,
        simulation_words(trace),
        "without personas or contexts" * trace.spec.stripped,
    ]
    said = f"Imported run {trace.run_id} of {excerpt(trace.squad.name)} ({', '.join(filter(None, facts))})."
    return Imported(trace.run_id, True, said)


def _as_import(event: events.Event) -> events.Event:
    if not isinstance(event, events.RunCreated):
        return event
    # Its experiment stayed behind.
    spec = event.spec.model_copy(update={"origin": "import", "experiment": None})
    return event.model_copy(update={"spec": spec})


def _already_here(stored: Trace, brought: Trace) -> str:
    said = f"Run {stored.run_id} is here already, so nothing was imported."
    fuller = brought.at > stored.at or (stored.spec.stripped and not brought.spec.stripped)
    return f"{said} The bundle holds more of it: delete the stored run, and import again." if fuller else said


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BUNDLE_BYTES:
            raise InputError(f"{path} is larger than the limit of 500 MB for a bundle.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a bundle.") from None
