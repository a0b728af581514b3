import { TextLineStream } from "@std/streams/text-line-stream";
import { withoutReasoning } from "../translate/request/history.ts";
import type { Translation } from "../translate/request/to_responses_request.ts";
import { BAD_REASONING } from "../protocol/responses/errors.ts";
import { MessagesStream, STREAM_CUT } from "../translate/response/messages_stream.ts";
import { badUpstream, ProxyError } from "../protocol/proxy_error.ts";
import { isObject, type JsonObject } from "../util/json.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import type { Call } from "./call.ts";
import { fromNetworkError } from "./errors.ts";
import { pipeInBatches } from "./lines.ts";
import { pumpText } from "./pump.ts";
import { quotaOfEvent } from "./quota.ts";

/** How long the upstream gets to end its body after the terminal event. If it does, the connection is reused. */
const LINGER_MS = 1000;

export interface ReplyListener {
  /** Gets each event. While a promise that it returns is pending, the upstream is not read. */
  onEvent(event: MessagesEvent): Promise<void> | void;
  /** Gets the response of the terminal event, which holds the usage and the model that answered. */
  onResponse(response: JsonObject): void;
}

/** Item by item, because one string of the wrong inner form makes V8 start the whole body again on its slow path. */
function serialize({ input, ...rest }: ResponsesRequest): string {
  const items = input.flatMap((item) => [",", JSON.stringify(item)]).slice(1);
  return [JSON.stringify(rest).slice(0, -1), ',"input":['].concat(items, "]}").join("");
}

async function attempt(call: Call, { body, reply }: Translation, listener: ReplyListener): Promise<void> {
  const response = await call.send("/responses", serialize(body), body.prompt_cache_key);
  if (!response.body) throw badUpstream("The upstream's reply has no body.");

  const onUpstreamEvent = (event: JsonObject): void => {
    if (isObject(event.response)) listener.onResponse(event.response);
    else if (event.type === "codex.rate_limits") call.quota = quotaOfEvent(event) ?? call.quota;
  };
  const lines = new TextLineStream({ allowCR: true });
  const messages = new MessagesStream(reply, { onUpstreamEvent });
  const events = messages.readable.getReader();
  pipeInBatches(lines.readable, messages.writable);
  let isPumping = true;
  const pumped = pumpText(response.body, lines.writable, call).finally(() => isPumping = false);

  try {
    while (true) {
      const event = (await events.read()).value!;
      if (event.type === "error") throw event.error;
      const ready = listener.onEvent(event);
      if (event.type === "message_stop") break;
      if (ready) await ready;
    }
  } catch (error) {
    const cause = error instanceof ProxyError && error.code === STREAM_CUT && await pumped;
    throw cause ? fromNetworkError(cause, call.upstream.origin) : error;
  }

  if (isPumping) {
    events.read().catch(() => {}); // Nothing more comes, but the pipe moves only while it is read.
    const timer = setTimeout(() => call.abort(), LINGER_MS);
    pumped.finally(() => clearTimeout(timer));
  }
}

/**
 * Asks the upstream for a reply, and hands its events to the listener up to `message_stop`.
 * Reasoning that the upstream cannot decrypt, as after a change of account, is left out of one more try.
 */
export async function streamReply(call: Call, translation: Translation, listener: ReplyListener): Promise<void> {
  let hasBegun = false;
  const watching: ReplyListener = {
    onResponse: (response) => listener.onResponse(response),
    onEvent(event): Promise<void> | void {
      hasBegun = true;
      return listener.onEvent(event);
    },
  };
  try {
    await attempt(call, translation, watching);
  } catch (error) {
    const input = withoutReasoning(translation.body.input);
    const canMend = error instanceof ProxyError && error.code === BAD_REASONING && !hasBegun &&
      input.length < translation.body.input.length;
    if (!canMend) throw error;
    await attempt(call, { ...translation, body: { ...translation.body, input } }, listener);
  }
}
