"""A squad as an AutoGen agent, which calls the gateway.

agent = ElroiSquadAgent("copywriting")
result = await agent.run(task="Crie 5 headlines para um SaaS de produtividade")
"""

import asyncio
import json
import re
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage, TextMessage
from autogen_core import CancellationToken
from elroi_gateway import Run, answer_text

REMEMBERED_MESSAGES = 20


class ElroiSquadAgent(BaseChatAgent):
    """The squad reads the conversation so far. Each reply has its envelope, as JSON, in `metadata`.

    An open breaker raises `elroi_gateway.CircuitOpenError`, which carries the envelope.
    """

    def __init__(self, squad_id: str, name: str | None = None, description: str | None = None) -> None:
        # AutoGen wants a Python identifier.
        super().__init__(
            name or re.sub(r"\W|^(?=\d)", "_", squad_id), description or f"The {squad_id} squad."
        )
        self._squad_id = squad_id
        self._heard: deque[tuple[str, str]] = deque(maxlen=REMEMBERED_MESSAGES)

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (TextMessage,)

    async def on_messages(
        self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken
    ) -> Response:
        self._heard.extend((message.source, message.to_model_text()) for message in messages)
        run = Run(self._squad_id, self._request())
        waiting = asyncio.ensure_future(asyncio.to_thread(run.wait))
        cancellation_token.link_future(waiting)
        try:
            envelope = await waiting
        except asyncio.CancelledError:
            await asyncio.to_thread(run.cancel)
            raise
        self._heard.append((self.name, envelope["result"]["output"]))
        metadata = {"envelope": json.dumps(envelope)}
        return Response(
            chat_message=TextMessage(content=answer_text(envelope), source=self.name, metadata=metadata)
        )

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        self._heard.clear()

    async def save_state(self) -> Mapping[str, Any]:
        return {"heard": list(self._heard)}

    async def load_state(self, state: Mapping[str, Any]) -> None:
        self._heard = deque(((source, text) for source, text in state["heard"]), maxlen=REMEMBERED_MESSAGES)

    def _request(self) -> str:
        if len(self._heard) == 1:
            return self._heard[0][1]
        return "\n\n".join(f"{source}: {text}" for source, text in self._heard)
