import { readFileSync, statSync, existsSync } from "node:fs";
import { basename, dirname, extname, join, resolve } from "node:path";

import { parse } from "yaml";

import { ElroiError } from "./errors.js";

/** What a client needs of a squad. The gateway checks and runs its own copy, which it finds by `id`. */
export interface SquadConfig {
  id: string;
  name: string;
  description: string;
}

/** An agent, as `squad.yaml` has it. */
export interface AgentDefinition {
  id?: string;
  name?: string;
  short_description?: string;
  description?: string;
  [key: string]: unknown;
}

const MAX_BYTES = 5 * 1024 * 1024;

/** `path` is a squad's folder, or its `squad.yaml`. */
export function loadSquadFromYaml(path: string): { config: SquadConfig; agents: AgentDefinition[] } {
  const file = squadFile(resolve(path));
  const data = read(file) as { name?: unknown; description?: unknown; agents?: unknown } | null;
  if (!Array.isArray(data?.agents) || data.agents.length === 0) {
    throw new ElroiError(`${file} lists no agents. \`elroi validate\` says more, and \`elroi import\` converts.`);
  }
  const inFolder = /^squad\.ya?ml$/i.test(basename(file));
  const id = (inFolder ? basename(dirname(file)) : basename(file, extname(file))).normalize("NFC");
  const config = { id, name: String(data.name ?? id), description: String(data.description ?? "").trim() };
  return { config, agents: data.agents };
}

function squadFile(path: string): string {
  const candidates = [join(path, "squad.yaml"), join(path, "squad.yml"), path];
  const file = candidates.find((candidate) => existsSync(candidate) && statSync(candidate).isFile());
  if (file === undefined) {
    throw new ElroiError(`There is no squad at ${path}. Give a folder that holds squad.yaml.`);
  }
  if (statSync(file).size > MAX_BYTES) {
    throw new ElroiError(`${file} is past the limit of 5 MB. Make it smaller.`);
  }
  return file;
}

function read(file: string): unknown {
  try {
    return parse(decode(readFileSync(file)).replace(/\r\n?/g, "\n"), { merge: true, logLevel: "error" });
  } catch (error) {
    throw new ElroiError(`Cannot read ${file}: ${(error as Error).message}`);
  }
}

/** UTF-8, UTF-16 or Windows-1252, as editors save them. */
function decode(bytes: Buffer): string {
  if ((bytes[0] === 0xff && bytes[1] === 0xfe) || bytes[1] === 0) return new TextDecoder("utf-16le").decode(bytes);
  if ((bytes[0] === 0xfe && bytes[1] === 0xff) || bytes[0] === 0) return new TextDecoder("utf-16be").decode(bytes);
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}
