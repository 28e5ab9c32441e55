"""Runs in AutoGen's environment. Cancels its last run when a line comes on standard input."""

import asyncio
import json
import sys
from contextlib import suppress

from autogen_agent import ElroiSquadAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core import CancellationToken
from elroi_gateway import CircuitOpenError


async def main():
    team = RoundRobinGroupChat([ElroiSquadAgent("desk"), ElroiSquadAgent("desk", "second")], max_turns=2)
    messages = (await team.run(task="When?")).messages[1:]
    await team.load_state(json.loads(json.dumps(await team.save_state())))
    results = [
        [m.source, m.content, json.loads(m.metadata["envelope"])["contract"]["input"]] for m in messages
    ]
    try:
        await ElroiSquadAgent("desk").run(task="Something hopeless")
    except CircuitOpenError as error:
        results.append(error.envelope)
    token = CancellationToken()
    endless = asyncio.create_task(
        ElroiSquadAgent("desk").run(task="Something endless", cancellation_token=token)
    )
    await asyncio.to_thread(sys.stdin.readline)
    token.cancel()
    with suppress(asyncio.CancelledError):
        await endless
    print(json.dumps(results))


asyncio.run(main())
