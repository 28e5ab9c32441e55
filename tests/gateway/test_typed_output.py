"""`result.data` at each way in."""

import json
from pathlib import Path

import jsonschema
import pytest
from mcp import Client

from elroi.adapters.langchain import ElroiAgentRunnable
from elroi.gateway.mcp_server import SquadTools
from elroi.squad.library.lookup import open_library
from tests import ROOT

DATA = {"category": "refund", "urgent": False}


@pytest.fixture(autouse=True)
def typed(desk, server):
    (desk / "squad.yaml").write_text("quality_gate: false\nagents: [{id: a, output_schema: ticket.json}]")
    (desk / "ticket.json").write_text('{"properties": {"category": {"type": "string"}}}')
    server.use("openai").respond(json.dumps(DATA))


def test_the_gateways_routes_and_an_adapter_through_it_give_the_value(gateway, desk, monkeypatch):
    envelope = gateway.run().json()
    jsonschema.validate(envelope, json.loads(Path(ROOT, "schemas/envelope.schema.json").read_text()))
    chat = {"model": "desk", "messages": [{"role": "user", "content": "Hi"}]}
    completion = gateway.http.post("/v1/chat/completions", json=chat).json()
    for name, value in gateway.env.items():
        monkeypatch.setenv(name, value)
    message = ElroiAgentRunnable.from_directory(desk).invoke("Hi")
    envelopes = (envelope, completion["envelope"], message.response_metadata["envelope"])
    assert [(each["schema_version"], each["result"]["data"]) for each in envelopes] == [("1.0.0", DATA)] * 3


async def test_mcp_gives_the_value(desk):
    async with Client(SquadTools(open_library(desk.parent), lambda *_: None).server) as client:
        result = await client.call_tool("desk", {"input": "Hi"})
    assert result.structured_content["result"]["data"] == DATA
