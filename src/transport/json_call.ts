import { abortable } from "../util/abortable.ts";
import { tryParseJson } from "../util/json.ts";
import { explainError, fromHttpError, fromNetworkError } from "./errors.ts";
import { signedFetch } from "./signed_fetch.ts";
import type { Upstream } from "./upstream.ts";
import { Watchdog } from "./watchdog.ts";

export interface JsonCall {
  path: string;
  timeoutMs: number;
  body?: unknown;
  signal?: AbortSignal;
}

/** Makes a call whose reply is one JSON document. Gives `undefined` for a success that is not JSON. */
export async function callJson(upstream: Upstream, call: JsonCall): Promise<unknown> {
  const watchdog = new Watchdog(upstream.origin, call.timeoutMs, call.signal);
  const request = { path: call.path, headers: { accept: "application/json" }, body: JSON.stringify(call.body) };
  try {
    const { response, redact } = await signedFetch(upstream, request, watchdog.signal);
    if (!response.ok) throw explainError(await fromHttpError(response), upstream, redact);
    const text = await abortable(response.text(), watchdog.signal).catch((error) => {
      throw fromNetworkError(error, upstream.origin);
    });
    return tryParseJson(text);
  } catch (error) {
    watchdog.abort(error);
    throw error;
  } finally {
    watchdog.stop();
  }
}
