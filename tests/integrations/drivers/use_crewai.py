"""Runs in CrewAI's environment. Prints, as its last line, what a crew with the tool made of each request."""

import json
import sys

from crewai import LLM, Agent, Crew, Task
from crewai.tools.tool_failure import ToolExecutionFailedError
from crewai_tool import ElroiSquadTool

definition, model_url, *requests = sys.argv[1:]
results = []
for request in requests:
    model = LLM(model="openai/gpt-6-luna", base_url=model_url, api_key="test")
    tools = [ElroiSquadTool.from_definition(definition)]
    agent = Agent(role="Crew member", goal="Find out", backstory="Asks.", llm=model, tools=tools)
    task = Task(description=request, expected_output="An answer", agent=agent)
    try:
        results.append(Crew(agents=[agent], tasks=[task]).kickoff().raw)
    except ToolExecutionFailedError as error:
        results.append(error.record.failure.details["envelope"])
print("\n" + json.dumps(results))
