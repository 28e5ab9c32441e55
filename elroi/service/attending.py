"""Runs a squad in this process for a caller who stays with it: when the caller gives up, the run stops."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import anyio

from elroi.engine.trace import Trace
from elroi.errors import ElroiError
from elroi.service.handles import RunHandle


async def attend(start: Callable[[], RunHandle]) -> Trace:
    starting = asyncio.ensure_future(asyncio.to_thread(start))
    try:
        return await (await asyncio.shield(starting)).finished()
    except asyncio.CancelledError:
        # Under anyio, as in the MCP server, every later wait would be cancelled too.
        with anyio.CancelScope(shield=True), suppress(ElroiError):
            handle = await starting
            await asyncio.to_thread(handle.stop)
            await handle.finished()
        raise
