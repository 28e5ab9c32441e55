// Runs beside the built package. Cancels its last run when a line comes on standard input.
import assert from "node:assert/strict";
import { once } from "node:events";

import { CircuitOpenError, ElroiAgentRunnable, ElroiSquadTool, loadSquadFromYaml } from "@elroi/langchain-adapter";
import { StringOutputParser } from "@langchain/core/output_parsers";
import { ChatPromptTemplate } from "@langchain/core/prompts";
import { StructuredTool } from "@langchain/core/tools";

const folder = process.argv[2];
const { config, agents } = loadSquadFromYaml(folder);
const tool = new ElroiSquadTool(config, agents);
assert(tool instanceof StructuredTool);
assert.equal(new ElroiSquadTool({ ...config, id: "Análise 2" }).name, process.argv[3]);
assert.throws(() => loadSquadFromYaml(`${folder}/nowhere`), /no squad at/);

const call = { type: "tool_call", id: "1", name: tool.name, args: { input: "When?" } };
const message = await tool.invoke(call);
const chain = ChatPromptTemplate.fromTemplate("About {topic}?")
  .pipe(ElroiAgentRunnable.fromDirectory(folder))
  .pipe(new StringOutputParser());
const answers = [message.content, ...(await chain.batch([{ topic: "apples" }]))];
for await (const piece of await chain.stream({ topic: "bees" })) answers.push(piece);

const opened = await tool.invoke({ input: "Something hopeless" }).catch((error) => error);
assert(opened instanceof CircuitOpenError);

const stopping = new AbortController();
const endless = tool.invoke({ input: "Something endless" }, { signal: stopping.signal });
await once(process.stdin, "data");
stopping.abort();
await assert.rejects(endless);

process.env.ELROI_API_KEY = "a.wrong.token";
await assert.rejects(tool.invoke(call), /answered 401/);
delete process.env.ELROI_API_KEY;
const simulated = await tool.invoke(call);
console.log(JSON.stringify([answers, message.artifact, opened.envelope, simulated.content, simulated.artifact]));
