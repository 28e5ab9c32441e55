export type { Envelope } from "./envelope.js";
export { CircuitOpenError, ElroiError } from "./errors.js";
export type { RunOptions } from "./gateway.js";
export { ElroiAgentRunnable } from "./runnable.js";
export { loadSquadFromYaml, type AgentDefinition, type SquadConfig } from "./squad.js";
export { ElroiSquadTool } from "./tool.js";
