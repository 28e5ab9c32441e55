import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import type { Envelope } from "./envelope.js";
import { CircuitOpenError, ElroiError } from "./errors.js";

/** What the gateway lets a caller change about a run. */
export interface RunOptions {
  model?: string;
  temperature?: number;
  top_p?: number;
  seed?: number;
  max_tokens?: number;
  variables?: Record<string, string>;
  limits?: { max_calls?: number; max_tokens?: number; max_cost_usd?: number };
}

interface Reply {
  status: number;
  retryAfter: number;
  body: Partial<Envelope> & { error?: { message?: string; envelope?: Envelope } };
}

const TRIES = 3;
const PASSING = [429, 502, 503, 504];

/** One run. Every try carries one idempotency key, so a retry never pays twice. Aborting cancels the run. */
export async function runSquad(
  squadId: string,
  input: string,
  options?: RunOptions,
  signal?: AbortSignal,
): Promise<Envelope> {
  if (typeof input !== "string" || !input.trim()) {
    throw new ElroiError("The input is empty, or is not text. Write the request in it.");
  }
  const token = process.env.ELROI_API_KEY?.trim();
  if (!token) return warnOf(placeholder(squadId, input), "Set ELROI_API_KEY to run it on a gateway.");
  if (!/^[!-~]+$/.test(token)) {
    throw new ElroiError("ELROI_API_KEY is not a token. Set it to what `elroi token --tenant NAME` prints.");
  }
  signal?.throwIfAborted();
  const base = (process.env.ELROI_GATEWAY_URL?.trim() || "http://localhost:3000").replace(/(\/v1)?\/*$/, "");
  const url = `${base}/v1/squads/${encodeURIComponent(squadId)}/run`;
  const request = {
    method: "POST",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", "Idempotency-Key": randomUUID() },
    body: JSON.stringify({ input, options }),
  };
  try {
    return warnOf(accepted(await persist(url, request, signal)), "Give the gateway a provider's key.");
  } catch (error) {
    if (signal?.aborted) await cancel(base, url, request).catch(() => undefined);
    throw error;
  }
}

async function persist(url: string, request: RequestInit, signal?: AbortSignal): Promise<Reply> {
  for (let tries = 1; ; tries++) {
    let seconds = tries / 2;
    try {
      const reply = await send(url, { ...request, signal });
      if (tries === TRIES || !PASSING.includes(reply.status) || reply.body.request_id) return reply;
      seconds = Math.min(reply.retryAfter || seconds, 30);
    } catch (error) {
      signal?.throwIfAborted();
      const code = (error as { cause?: { code?: string } }).cause?.code;
      // Node gives up on any reply after five minutes. The run goes on, so that is no failure.
      if (code === "UND_ERR_HEADERS_TIMEOUT") tries--;
      if (tries === TRIES) {
        const cure = "Start it with `elroi serve`, or correct ELROI_GATEWAY_URL.";
        throw new ElroiError(`Cannot reach the gateway (${code ?? "no answer"}). ${cure}`);
      }
    }
    await sleep(seconds * 1000, undefined, { signal });
  }
}

async function send(url: string, request: RequestInit): Promise<Reply> {
  const response = await fetch(url, request);
  const reply = { status: response.status, retryAfter: Number(response.headers.get("retry-after")) };
  const text = await response.text();
  try {
    return { ...reply, body: JSON.parse(text) ?? {} };
  } catch {
    return { ...reply, body: {} };
  }
}

async function cancel(base: string, url: string, request: RequestInit): Promise<void> {
  const brief = { ...request, signal: AbortSignal.timeout(5000) };
  // The key leads to the run, whose id has not come yet.
  const { body } = await send(`${url}?wait=false`, brief);
  if (body.request_id) await send(`${base}/v1/runs/${body.request_id}/cancel`, brief);
}

function accepted({ status, body }: Reply): Envelope {
  if (status === 200 && body.result) return body as Envelope;
  if (body.circuit_breaker?.status === "open") throw new CircuitOpenError(body as Envelope);
  const reason = body.error?.message ?? "That is not how an Elroi gateway answers. Check ELROI_GATEWAY_URL.";
  throw new ElroiError(`The gateway answered ${status}. ${reason}`, body.error?.envelope);
}

function warnOf(envelope: Envelope, cure: string): Envelope {
  if (envelope.simulated) {
    console.warn(`The squad ${envelope.contract.squad_id} was simulated: no model answered. ${cure}`);
  }
  return envelope;
}

/** This package has no engine, so with no gateway nothing runs and nothing is stored. */
function placeholder(squadId: string, input: string): Envelope {
  const model = "simulated/none";
  return {
    schema_version: "1.0.0",
    request_id: randomUUID(),
    timestamp: new Date().toISOString(),
    sender: { agent_id: "user", tenant_id: "default" },
    contract: { squad_id: squadId, agent_id: "none", input, model },
    result: {
      output: `The squad ${squadId} was not run. It would have been asked: ${input}`,
      quality_score: null,
      tokens_used: 0,
      latency_ms: 0,
      model_used: model,
    },
    circuit_breaker: { attempt: 1, status: "closed" },
    simulated: true,
    warnings: ["ELROI_API_KEY is not set, so no run was made."],
  };
}
