import { STATUS_CODE } from "@std/http/status";

/** What a {@linkcode ProxyError} carries beside its status and message. */
export interface ProxyErrorOptions {
  /** A short name for the cause that is safe to log, such as `context_length_exceeded`. */
  code?: string;
  /** The `details` of the error in the reply. The SDKs act on its `error_code`. */
  details?: Record<string, unknown>;
  /** Headers for the reply, such as `retry-after`. */
  headers?: Record<string, string>;
  /** The field of the upstream's request that the upstream found fault with. */
  param?: string;
  /** The error behind this one. It never reaches a client. */
  cause?: unknown;
}

/** Anthropic's own status for an overloaded service. */
export const OVERLOADED = 529;

/** Stops Anthropic's clients from retrying, which they would otherwise do for minutes. */
export const NO_RETRY = { "x-should-retry": "false" };

const ERROR_TYPES: Record<number, string> = {
  [STATUS_CODE.Unauthorized]: "authentication_error",
  [STATUS_CODE.PaymentRequired]: "billing_error",
  [STATUS_CODE.Forbidden]: "permission_error",
  [STATUS_CODE.NotFound]: "not_found_error",
  [STATUS_CODE.ContentTooLarge]: "request_too_large",
  [STATUS_CODE.TooManyRequests]: "rate_limit_error",
  [STATUS_CODE.GatewayTimeout]: "timeout_error",
  [OVERLOADED]: "overloaded_error",
};

/** The status that Anthropic gives with an error of this type. */
export function statusOfErrorType(type: unknown): number {
  const found = Object.keys(ERROR_TYPES).find((status) => ERROR_TYPES[Number(status)] === type);
  return Number(found ?? (type === "invalid_request_error" ? 400 : 500));
}

/**
 * A failure, as the client will see it. Throw one from a credentials provider to choose the reply.
 *
 * @example
 * ```ts
 * import { ProxyError } from "@thinkthrough/proxy";
 * import { assertEquals } from "@std/assert";
 *
 * const error = new ProxyError(401, "Sign in first.");
 * assertEquals(error.toJSON(), { type: "authentication_error", message: "Sign in first." });
 * ```
 */
export class ProxyError extends Error {
  /** The HTTP status of the reply. */
  readonly status: number;
  /** Anthropic's error type for that status. */
  readonly type: string;
  /** A short name for the cause that is safe to log. */
  readonly code: string;
  /** The `details` of the error in the reply, if it has any. */
  readonly details: Record<string, unknown> | undefined;
  /** Headers for the reply. */
  readonly headers: Record<string, string>;
  /** The field of the upstream's request that the upstream found fault with, if it said. */
  readonly param: string | undefined;

  /** Makes an error whose type follows from its status. */
  constructor(status: number, message: string, options: ProxyErrorOptions = {}) {
    const { code, details, headers = {}, param, cause } = options;
    super(message, { cause });
    this.name = "ProxyError";
    this.status = status;
    this.type = ERROR_TYPES[status] ?? (status < 500 ? "invalid_request_error" : "api_error");
    this.code = code ?? this.type;
    this.details = details;
    this.headers = headers;
    this.param = param;
  }

  /** The error as Anthropic's API writes it. */
  toJSON(): { type: string; message: string; details?: Record<string, unknown> } {
    return { type: this.type, message: this.message, ...this.details && { details: this.details } };
  }

  /** The error as a whole reply. */
  toResponse(requestId: string): Response {
    return Response.json({ type: "error", error: this, request_id: requestId }, {
      status: this.status,
      headers: { ...this.headers, "request-id": requestId },
    });
  }
}

/** A 400 that names the field at fault. */
export function badField(path: string, problem: string): ProxyError {
  return new ProxyError(400, `${path}: ${problem}`);
}

/** The code of an error for a reply that breaks the Responses protocol. */
export const BAD_UPSTREAM = "bad_upstream_reply";

/** A 502 for a reply that breaks the Responses protocol. */
export function badUpstream(problem: string): ProxyError {
  return new ProxyError(502, `${problem} Try again.`, { code: BAD_UPSTREAM });
}

/** A 529, which clients retry, for a request that a shutdown ends. */
export function shuttingDown(): ProxyError {
  return new ProxyError(OVERLOADED, "The proxy is shutting down. Try again.", { code: "shutdown" });
}

/** What is safe to say of an unexpected error. Its message could hold anything. */
export function kindOf(error: unknown): string {
  return error instanceof Error ? error.name : typeof error;
}

/** Anything thrown, as an error for the client. */
export function toProxyError(error: unknown): ProxyError {
  if (error instanceof ProxyError) return error;
  return new ProxyError(500, `thinkthrough failed unexpectedly (${kindOf(error)}).`, {
    code: "internal",
    cause: error,
  });
}
