import { createHash } from "node:crypto";

import { StructuredTool, type ToolParams, type ToolRunnableConfig } from "@langchain/core/tools";
import { z } from "zod";

import { answerText, type Envelope } from "./envelope.js";
import { runSquad, type RunOptions } from "./gateway.js";
import type { AgentDefinition, SquadConfig } from "./squad.js";

const schema = z.object({
  input: z.string().describe("The whole request for the squad, with all that it needs to know."),
});

/** Takes `{input}`. Its content is the accepted answer, and its artifact the envelope. */
export class ElroiSquadTool extends StructuredTool<typeof schema> {
  name: string;
  description: string;
  schema = schema;
  private readonly squadId: string;
  private readonly options?: RunOptions;

  /** The agents only describe a squad that has no description: the gateway runs its own. */
  constructor(
    config: SquadConfig,
    agents: AgentDefinition[] = [],
    fields: ToolParams & { name?: string; description?: string; options?: RunOptions } = {},
  ) {
    super({ responseFormat: "content_and_artifact", ...fields });
    const purpose = config.description || `Its agents: ${agents.map((agent) => agent.name ?? agent.id).join(", ")}.`;
    this.name = fields.name ?? toolName(config.id);
    this.description = fields.description ?? `Ask the squad ${config.name}. ${purpose}`.slice(0, 1024);
    this.squadId = config.id;
    this.options = fields.options;
  }

  protected async _call(
    { input }: z.output<typeof schema>,
    _manager?: unknown,
    config?: ToolRunnableConfig,
  ): Promise<[string, Envelope]> {
    const envelope = await runSquad(this.squadId, input, this.options, config?.signal);
    return [answerText(envelope), envelope];
  }
}

/** As `elroi schema` has it: an id that providers would refuse is respelled, and gains a digest. */
function toolName(id: string): string {
  if (/^[\w-]{1,64}$/.test(id)) return id;
  const words = id.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").match(/\w+/g);
  return `${words?.join("-").slice(0, 57) ?? "squad"}-${createHash("sha256").update(id).digest("hex").slice(0, 6)}`;
}
