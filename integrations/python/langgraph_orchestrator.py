"""A LangGraph orchestrator with the branding, copywriting and design squads as its tools.

    pip install langgraph langchain-openai
    python integrations/python/langgraph_orchestrator.py "Lance um app de finanças para autônomos"

With OPENAI_API_KEY set, a model decides which squads to ask. Without it, all three are asked once.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from elroi import RunError
from elroi.adapters.langchain import ElroiSquadTool, load_squad_from_yaml

SQUADS = Path(__file__).resolve().parents[2] / "squads" / "_tier-2-revenue"
ROLE = SystemMessage(
    "You run a product launch. Ask the branding squad first, and pass what it decides on to the copywriting "
    "and design squads. Then put their work together, in the user's language. A squad that fails has had its "
    "attempts: say so, and do not ask it again."
)


def build_orchestrator(model: BaseChatModel | None = None, squads: Path = SQUADS) -> Any:
    tools = [
        ElroiSquadTool(*load_squad_from_yaml(squads / name)) for name in ("branding", "copywriting", "design")
    ]

    def coordinate(state: MessagesState) -> dict[str, list[BaseMessage]]:
        if model is None:
            return {"messages": [ask_everyone(state["messages"], tools)]}
        return {"messages": [model.bind_tools(tools).invoke([ROLE, *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("coordinator", coordinate)
    graph.add_node("tools", ToolNode(tools, handle_tool_errors=report_failure))
    graph.add_edge(START, "coordinator")
    graph.add_conditional_edges("coordinator", tools_condition)
    graph.add_edge("tools", "coordinator")
    return graph.compile()


def report_failure(error: RunError) -> str:
    """One squad's open breaker leaves the others' work standing."""
    return f"{error} See run {error.envelope.request_id}."


def ask_everyone(messages: Sequence[BaseMessage], tools: Sequence[ElroiSquadTool]) -> AIMessage:
    if answers := [message for message in messages if isinstance(message, ToolMessage)]:
        return AIMessage("\n\n".join(f"## {answer.name}\n\n{answer.text}" for answer in answers))
    request = {"input": messages[-1].text}
    return AIMessage("", tool_calls=[{"name": tool.name, "args": request, "id": tool.name} for tool in tools])


def main(request: str) -> None:
    model = None
    if os.environ.get("OPENAI_API_KEY"):
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(model="gpt-6-luna", use_responses_api=False)
    print(build_orchestrator(model).invoke({"messages": [("user", request)]})["messages"][-1].text)


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or sys.exit(__doc__))
