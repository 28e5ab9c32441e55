"""An MCP server on the official SDK. With the argument `http` it prints its port and serves there."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

server = MCPServer("building", log_level="ERROR")
both_here = asyncio.Barrier(2)


@server.tool()
def residents(block: int) -> str:
    """How many people live in a block."""
    if block > 9:
        raise ToolError(f"There is no block {block}.")
    return f"O bloco {block} tem {block * 100} moradores à mesa."


@server.tool()
async def meet() -> int:
    """Answers, with this process's id, only once two calls wait at the same time."""
    await both_here.wait()
    return os.getpid()


def guarded(app):
    async def guard(scope, receive, send):
        allowed = scope["type"] != "http" or (b"authorization", b"Bearer open-sesame") in scope["headers"]
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    return guard


if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(guarded(server.streamable_http_app()), log_level="error")).run([listener])
else:
    server.run()
