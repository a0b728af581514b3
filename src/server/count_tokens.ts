import { translate } from "../translate/request/to_responses_request.ts";
import { estimateOffThread } from "../tokens/worker.ts";
import { callJson } from "../transport/call.ts";
import type { Upstream } from "../transport/upstream.ts";
import { toTokenCounts } from "../translate/usage.ts";
import { readJson } from "./request_body.ts";
import { toProxyError } from "../protocol/proxy_error.ts";
import { parseMessagesRequest } from "../protocol/messages/request.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import type { Services } from "./services.ts";

const TIMEOUT_MS = 10_000;

/** Upstreams that have turned out not to count. */
const cannotCount = new WeakSet<Upstream>();

let lastTurn: Promise<unknown> = Promise.resolve();

/** Claude Code sends some 25 counts at once. Each gets its own turn of the event loop, so that streams go on. */
function takeTurn(): Promise<unknown> {
  return lastTurn = lastTurn.then(() => new Promise((resolve) => setTimeout(resolve)));
}

/** The upstream's exact count, or `null` if it has none to give just now. */
async function countUpstream(upstream: Upstream, body: ResponsesRequest): Promise<number | null> {
  if (!upstream.route.countPath || cannotCount.has(upstream)) return null;
  const { model, instructions, input, tools, tool_choice, parallel_tool_calls, reasoning, text } = body;
  const params = { model, instructions, input, tools, tool_choice, parallel_tool_calls, reasoning, text };
  try {
    const count = toTokenCounts(await callJson(upstream, upstream.route.countPath, TIMEOUT_MS, params)).input_tokens;
    if (count === null) cannotCount.add(upstream);
    return count;
  } catch (error) {
    const { status, code } = toProxyError(error);
    if ([404, 405, 501].includes(status) && code !== "model_not_found") cannotCount.add(upstream);
    return null;
  }
}

/** `POST /v1/messages/count_tokens` */
export async function countTokens(request: Request, { upstream, catalogue }: Services): Promise<unknown> {
  await takeTurn();
  const params = parseMessagesRequest(await readJson(request));
  const { body } = translate(params, await catalogue.resolve(params.model), upstream.route);
  return { input_tokens: await countUpstream(upstream, body) ?? await estimateOffThread(body) };
}
