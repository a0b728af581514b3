import { toProxyError } from "../protocol/proxy_error.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import { estimateTokens } from "../tokens/estimate.ts";
import { toTokenCounts } from "../translate/usage.ts";
import { callJson } from "../transport/json_call.ts";
import type { Upstream } from "../transport/upstream.ts";

const TIMEOUT_MS = 10_000;

/** Counts a request's input tokens: exactly where the upstream can, and otherwise by estimate. */
export class TokenCounter {
  /** Where the upstream counts. It is forgotten if the upstream turns out not to. */
  #path: string | undefined;

  constructor(private upstream: Upstream) {
    this.#path = upstream.route.countPath;
  }

  async count(body: ResponsesRequest, signal: AbortSignal): Promise<number> {
    const exact = await this.#askUpstream(body, signal);
    signal.throwIfAborted();
    return exact ?? await estimateTokens(body, signal);
  }

  /** Gives `null` if the upstream has no count to give just now. */
  async #askUpstream(request: ResponsesRequest, signal: AbortSignal): Promise<number | null> {
    if (!this.#path) return null;
    const { model, instructions, input, tools, tool_choice, parallel_tool_calls, reasoning, text } = request;
    const body = { model, instructions, input, tools, tool_choice, parallel_tool_calls, reasoning, text };
    try {
      const reply = await callJson(this.upstream, { path: this.#path, timeoutMs: TIMEOUT_MS, body, signal });
      const count = toTokenCounts(reply).input_tokens;
      if (count === null) this.#path = undefined;
      return count;
    } catch (error) {
      const { status, code } = toProxyError(error);
      if ([404, 405, 501].includes(status) && code !== "model_not_found") this.#path = undefined;
      return null;
    }
  }
}
