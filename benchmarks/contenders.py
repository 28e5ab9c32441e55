"""Each way of making the same calls: a plan, its steps, and an answer. One process holds one contender."""

import asyncio
import json
import operator
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypedDict

from benchmarks.memory import peak_mib
from benchmarks.server import MODEL
from benchmarks.workload import MANAGER, PROMPT, WORKER, write_squad

OneRun = Callable[[], Awaitable[str]]
Ask = Callable[[str, str, bool], Awaitable[str]]
"""A persona, a message, and whether a plan is wanted."""

FIXED_STEPS = ("classify", "retrieve", "draft", "review")
PLAN_FORMAT: Any = {"type": "json_schema", "json_schema": {"name": "plan", "schema": {"type": "object"}}}


def elroi_run(*, early_start: bool = True) -> OneRun:
    import elroi
    from elroi.engine.scheduling import Schedule

    if not early_start:
        Schedule.may_start_early = False  # type: ignore[assignment,method-assign]
    with tempfile.TemporaryDirectory() as folder:
        squad = elroi.load_squad(write_squad(Path(folder)))

    async def run() -> str:
        result = (await elroi.arun(squad, PROMPT)).result
        return result.output if result else ""

    return run


def elroi_fixed() -> OneRun:
    import elroi
    from elroi.service.runs import load

    agents = "".join(f"- {{id: {name}, description: {json.dumps(WORKER)}}}\n" for name in FIXED_STEPS)
    with tempfile.TemporaryDirectory() as folder:
        text = (
            f"model: openai/{MODEL}\nquality_gate: false\nplan: [{', '.join(FIXED_STEPS)}]\nagents:\n{agents}"
        )
        Path(folder, "squad.yaml").write_text(text, encoding="utf-8")
        squad = elroi.load_squad(folder)
    if (calls := len(load(str(elroi.run(squad, PROMPT).request_id)).calls)) != len(FIXED_STEPS):
        raise RuntimeError(f"a fixed plan of {len(FIXED_STEPS)} steps made {calls} calls")

    async def run() -> str:
        result = (await elroi.arun(squad, PROMPT)).result
        return result.output if result else ""

    return run


def in_a_chain(ask: Ask) -> OneRun:
    async def run() -> str:
        texts = [PROMPT]
        for _ in FIXED_STEPS:
            texts.append(await ask(WORKER, "\n".join(texts), False))
        return texts[-1]

    return run


def elroi_on_responses() -> OneRun:
    home = Path(tempfile.mkdtemp(dir=os.environ["ELROI_HOME"]))
    (home / "config.yaml").write_text("providers: {openai: {api: responses}}", encoding="utf-8")
    os.environ["ELROI_HOME"] = str(home)
    return elroi_run()


def by_hand(ask: Ask, *, parallel: bool = True) -> OneRun:
    async def run() -> str:
        steps = json.loads(await ask(MANAGER, PROMPT, True))["steps"]
        calls = (ask(WORKER, f"{PROMPT}\n{step['instruction']}", False) for step in steps)
        outputs = await asyncio.gather(*calls) if parallel else [await call for call in calls]
        return await ask(MANAGER, "\n".join((PROMPT, *outputs)), False)

    return run


def sdk(*, streaming: bool, parallel: bool = True, fixed: bool = False) -> OneRun:
    from openai import AsyncOpenAI, omit

    create = partial(AsyncOpenAI().chat.completions.create, model=MODEL)

    async def ask(persona: str, message: str, plan: bool) -> str:
        messages = [{"role": "system", "content": persona}, {"role": "user", "content": message}]
        request: dict[str, Any] = {"messages": messages, "response_format": PLAN_FORMAT if plan else omit}
        if streaming:
            request |= {"stream": True, "stream_options": {"include_usage": True}}
        reply: Any = await create(**request)
        if not streaming:
            return str(reply.choices[0].message.content)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in reply if chunk.choices])

    return in_a_chain(ask) if fixed else by_hand(ask, parallel=parallel)


def sdk_on_responses() -> OneRun:
    from openai import AsyncOpenAI, omit

    create = partial(AsyncOpenAI().responses.create, model=MODEL, store=False)
    plan_format = {"format": {"type": "json_schema", **PLAN_FORMAT["json_schema"]}}

    async def ask(persona: str, message: str, plan: bool) -> str:
        request: dict[str, Any] = {"instructions": persona, "input": message, "stream": True}
        request["text"] = plan_format if plan else omit
        reply: Any = await create(**request)
        return "".join([event.delta async for event in reply if event.type == "response.output_text.delta"])

    return by_hand(ask)


class _State(TypedDict, total=False):
    steps: list[dict[str, str]]
    instruction: str
    outputs: Annotated[list[str], operator.add]
    answer: str


def langgraph(*, streaming: bool) -> OneRun:
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    model: Any = ChatOpenAI(model=MODEL, stream_usage=True, use_responses_api=False)
    planner = model.bind(extra_body={"response_format": PLAN_FORMAT})

    async def plan(state: _State) -> _State:
        return {
            "steps": json.loads((await planner.ainvoke([("system", MANAGER), ("user", PROMPT)])).text)[
                "steps"
            ]
        }

    async def step(state: _State) -> _State:
        reply = await model.ainvoke([("system", WORKER), ("user", f"{PROMPT}\n{state['instruction']}")])
        return {"outputs": [reply.text]}

    async def answer(state: _State) -> _State:
        reply = await model.ainvoke([("system", MANAGER), ("user", "\n".join((PROMPT, *state["outputs"])))])
        return {"answer": reply.text}

    builder: Any = StateGraph(_State)
    builder.add_node(plan).add_node(step).add_node(answer).add_edge(START, "plan").add_edge("step", "answer")
    builder.add_conditional_edges(
        "plan", lambda s: [Send("step", {"instruction": x["instruction"]}) for x in s["steps"]]
    )
    graph = builder.compile()

    async def run() -> str:
        if not streaming:
            return str((await graph.ainvoke({"outputs": []}))["answer"])
        parts = graph.astream({"outputs": []}, stream_mode="messages")
        return "".join([chunk.text async for chunk, about in parts if about["langgraph_node"] == "answer"])

    return run


def agents_sdk(*, streaming: bool) -> OneRun:
    from agents import Agent, ModelSettings, OpenAIChatCompletionsModel, Runner
    from openai import AsyncOpenAI

    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI())

    def agent(persona: str, plan: bool) -> Any:
        settings = ModelSettings(
            include_usage=True, extra_body={"response_format": PLAN_FORMAT} if plan else None
        )
        return Agent(name="agent", instructions=persona, model=model, model_settings=settings)

    team = {key: agent(*key) for key in ((MANAGER, True), (MANAGER, False), (WORKER, False))}

    async def ask(persona: str, message: str, plan: bool) -> str:
        if not streaming:
            return str((await Runner.run(team[persona, plan], message)).final_output)
        result = Runner.run_streamed(team[persona, plan], message)
        async for _ in result.stream_events():
            continue
        return str(result.final_output)

    return by_hand(ask)


FLOOR = "SDK floor, streaming"
ELROI = "Elroi, streaming and recording"
RESPONSES_FLOOR = "SDK floor on Responses, streaming"
RESPONSES = "Elroi on Responses"
WAITING = "Elroi, waiting for the whole plan"
FIXED = "Elroi, a fixed plan"
FIXED_FLOOR = "SDK floor, the same calls in a chain"
CONTENDERS: dict[str, Callable[[], OneRun]] = {
    "SDK floor": partial(sdk, streaming=False),
    FLOOR: partial(sdk, streaming=True),
    ELROI: elroi_run,
    RESPONSES_FLOOR: sdk_on_responses,
    RESPONSES: elroi_on_responses,
    WAITING: partial(elroi_run, early_start=False),
    FIXED: elroi_fixed,
    FIXED_FLOOR: partial(sdk, streaming=True, fixed=True),
    "Step by step": partial(sdk, streaming=False, parallel=False),
    "LangGraph": partial(langgraph, streaming=False),
    "LangGraph, streaming": partial(langgraph, streaming=True),
    "OpenAI Agents SDK": partial(agents_sdk, streaming=False),
    "OpenAI Agents SDK, streaming": partial(agents_sdk, streaming=True),
}


async def _serve(run: OneRun) -> None:
    """For each number on standard input, makes that many runs at once and prints what they took."""
    while line := await asyncio.to_thread(sys.stdin.readline):
        began, cpu = time.perf_counter(), time.process_time()
        answers = await asyncio.gather(*(run() for _ in range(int(line))))
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
        if not all("word" in answer for answer in answers):
            raise RuntimeError("a run came back without its answer")
        print(json.dumps([seconds, cpu, peak_mib()]), flush=True)


if __name__ == "__main__":
    asyncio.run(_serve(CONTENDERS[sys.argv[1]]()))
