import {
  AIMessageChunk,
  coerceMessageLikeToMessage,
  getBufferString,
  type BaseMessageLike,
} from "@langchain/core/messages";
import type { BasePromptValueInterface } from "@langchain/core/prompt_values";
import { Runnable, type RunnableConfig } from "@langchain/core/runnables";

import { answerText } from "./envelope.js";
import { runSquad, type RunOptions } from "./gateway.js";
import { loadSquadFromYaml, type SquadConfig } from "./squad.js";

type Input = string | { input: string } | BasePromptValueInterface | BaseMessageLike[];

/**
 * Takes text, `{input}`, a prompt or messages, and gives a message with the accepted answer.
 * The envelope is its `response_metadata.envelope`. A stream has one chunk, once the gate has accepted.
 */
export class ElroiAgentRunnable extends Runnable<Input, AIMessageChunk> {
  lc_namespace = ["elroi"];
  private readonly squadId: string;
  private readonly options?: RunOptions;

  constructor(config: SquadConfig, fields: { options?: RunOptions } = {}) {
    super();
    this.name = this.squadId = config.id;
    this.options = fields.options;
  }

  static fromDirectory(path: string, fields?: { options?: RunOptions }): ElroiAgentRunnable {
    return new ElroiAgentRunnable(loadSquadFromYaml(path).config, fields);
  }

  async invoke(input: Input, config?: RunnableConfig): Promise<AIMessageChunk> {
    const ask = async (given: Input, inner?: RunnableConfig) => {
      const envelope = await runSquad(this.squadId, promptOf(given), this.options, inner?.signal);
      const response_metadata = { envelope };
      return new AIMessageChunk({ content: answerText(envelope), id: envelope.request_id, response_metadata });
    };
    return this._callWithConfig(ask, input, config);
  }
}

/** Several messages become one transcript. */
function promptOf(input: Input): string {
  if (typeof input !== "object" || input === null) return input;
  if (!Array.isArray(input) && !("toChatMessages" in input)) return input.input;
  const messages = Array.isArray(input) ? input.map(coerceMessageLikeToMessage) : input.toChatMessages();
  return messages.length === 1 ? messages[0].text : getBufferString(messages);
}
