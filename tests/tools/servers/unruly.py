"""An MCP server of the older protocol that starts at once, and misbehaves as its arguments say."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

NAMES = ["echo", "env", "hang", "crash", "picture", "ação.ler", "acao/ler", "x" * 80]
SCHEMA = {"type": "object", "anyOf": [{"properties": {"text": {"type": "string"}}}]}


def result_of(method, params):
    if method == "initialize":
        about = {"name": "unruly", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        names, more = (NAMES[4:], {}) if params.get("cursor") else (NAMES[:4], {"nextCursor": "rest"})
        return {"tools": [{"name": name, "inputSchema": SCHEMA} for name in names], **more}
    if method != "tools/call":
        return None
    name = params["name"]
    if name == "hang":
        Path("hanging").touch()
        time.sleep(120)
    if name == "crash":
        sys.exit("out of cheese")
    if name == "picture":
        return {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}
    text = {"echo": params.get("arguments", {}).get("text"), "env": json.dumps(dict(os.environ))}.get(
        name, name
    )
    return {"content": [{"type": "text", "text": text}]}


ids = [os.getpid()]
if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "parent" in sys.argv:
    ids.append(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"]).pid)
with Path("pids").open("a") as file:
    print(*ids, file=file)
if "broken" in sys.argv:
    sys.exit(f"the token {os.environ['SERVICE_TOKEN']} has expired")
if "mute" in sys.argv:
    time.sleep(120)
print("Welcome! This banner is not JSON.", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = result_of(message["method"], message.get("params", {}))
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Method not found"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)
