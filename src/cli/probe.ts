import { foldMessage } from "../translate/response/fold.ts";
import { isObject } from "../util/json.ts";
import type { Message, MessagesEvent } from "../protocol/messages/reply.ts";
import { EventParser } from "../protocol/responses/event_stream.ts";
import type { Proxy } from "./proxy.ts";

function eventsIn(text: string): Record<string, unknown>[] {
  const parser = new EventParser();
  return [...parser.parse(text.split(/\r\n?|\n/)), ...parser.end()];
}

/** Sends a request through a proxy as a client would, and keeps what the upstream said of its usage on the way. */
export class Probe {
  #upstreamText = "";

  /** `source` makes the real calls. */
  constructor(private source: typeof fetch = fetch) {}

  /** The `fetch` to give the proxy. */
  fetch: typeof fetch = async (input, init) => {
    const response = await this.source(input, init);
    if (init?.method !== "POST" || !response.ok || !response.body) return response;
    const decoder = new TextDecoder();
    this.#upstreamText = "";
    const tap = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, controller) => {
        this.#upstreamText += decoder.decode(chunk, { stream: true });
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body.pipeThrough(tap), response);
  };

  /** Returns the reply, and two lines that set the upstream's usage beside the client's. Throws the reply's error. */
  async ask(handle: Proxy["handle"], body: Record<string, unknown>): Promise<{ message: Message; usage: string[] }> {
    const request = new Request("http://localhost/v1/messages", {
      method: "POST",
      headers: { "anthropic-version": "2023-06-01" },
      body: JSON.stringify(body),
    });
    const text = await (await handle(request)).text();
    const events = /^\s*\{/.test(text) ? [JSON.parse(text)] : eventsIn(text);
    const { error } = events.at(-1) ?? {};
    if (isObject(error)) throw new Error(String(error.message));

    const message = body.stream ? await foldMessage(events as MessagesEvent[]) : events[0] as Message;
    const upstream = eventsIn(this.#upstreamText).map((event) => isObject(event.response) ? event.response : event)
      .findLast(({ usage }) => isObject(usage));
    return {
      message,
      usage: [
        `upstream usage  ${JSON.stringify(upstream?.usage) ?? "not reported"}`,
        `client usage    ${JSON.stringify(message.usage, (_, value) => value ?? undefined)}`,
      ],
    };
  }
}
