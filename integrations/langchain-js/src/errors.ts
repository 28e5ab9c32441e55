import type { Envelope } from "./envelope.js";

/** The squad gave no answer. Where a run was made, `envelope` is its root envelope. */
export class ElroiError extends Error {
  override name = "ElroiError";

  constructor(
    message: string,
    readonly envelope?: Envelope,
  ) {
    super(message);
  }
}

/** The squad has used its attempts. Asking again would only multiply them. */
export class CircuitOpenError extends ElroiError {
  override name = "CircuitOpenError";
  declare readonly envelope: Envelope;

  constructor(envelope: Envelope) {
    super(`The circuit breaker opened. ${envelope.circuit_breaker?.last_error ?? ""}`.trim(), envelope);
  }
}
