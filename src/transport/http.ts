import { TextLineStream } from "@std/streams/text-line-stream";
import { badUpstream } from "../protocol/proxy_error.ts";
import { ResponsesEventStream } from "../protocol/responses/event_stream.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import { Batcher } from "./batching.ts";
import { fromHttpError } from "./errors.ts";
import { signedFetch } from "./signed_fetch.ts";
import type { Transport, UpstreamReply, UpstreamTurn } from "./transport.ts";
import type { Upstream } from "./upstream.ts";

/** Item by item, because one string of the wrong inner form makes V8 start the whole body again on its slow path. */
function serialize(body: ResponsesRequest): string {
  const pieces = [JSON.stringify({ ...body, input: undefined }).slice(0, -1), ',"input":['];
  body.input.forEach((item, n) => pieces.push(n === 0 ? "" : ",", JSON.stringify(item)));
  pieces.push("]}");
  return pieces.join("");
}

async function failureOf(response: Response): Promise<ReadableStream<never>> {
  const error = response.ok ? badUpstream("The upstream's reply has no body.") : await fromHttpError(response);
  return new ReadableStream({ start: (controller) => controller.error(error) });
}

/** The Responses API over HTTP: one POST, answered by server-sent events. */
export class HttpTransport implements Transport {
  #batcher = new Batcher();

  constructor(readonly upstream: Upstream) {}

  async send({ body, turnState }: UpstreamTurn, signal: AbortSignal): Promise<UpstreamReply> {
    const names = this.upstream.route.headers;
    const headers: Record<string, string> = { accept: "text/event-stream" };
    if (names.cacheKey) headers[names.cacheKey] = body.prompt_cache_key;
    if (names.turnState && turnState) headers[names.turnState] = turnState;
    const request = { path: "/responses", headers, body: serialize(body) };
    const { response, redact } = await signedFetch(this.upstream, request, signal);

    const events = response.ok && response.body
      ? this.#batcher.pipe(response.body, [new TextLineStream(), new ResponsesEventStream()], signal)
      : await failureOf(response);
    const newState = names.turnState && response.headers.get(names.turnState);
    return {
      headers: response.headers,
      turnState: newState || undefined,
      events,
      redact,
      bytesSent: request.body.length,
    };
  }
}
