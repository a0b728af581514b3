import { TextLineStream } from "@std/streams/text-line-stream";
import { Buffer } from "node:buffer";
import { badUpstream } from "../protocol/proxy_error.ts";
import { DeltaReader } from "../protocol/responses/delta_reader.ts";
import { ResponsesEventStream } from "../protocol/responses/event_stream.ts";
import { flowOf } from "../util/flow.ts";
import { Batcher } from "./batching.ts";
import { BodyCompressor } from "./body_compressor.ts";
import { fromHttpError } from "./errors.ts";
import { signedFetch } from "./signed_fetch.ts";
import type { Transport, UpstreamReply, UpstreamTurn } from "./transport.ts";
import type { Upstream } from "./upstream.ts";

async function failureOf(response: Response): Promise<UpstreamReply["events"]> {
  const error = response.ok ? badUpstream("The upstream's reply has no body.") : await fromHttpError(response);
  return () => Promise.reject(error);
}

/** The Responses API over HTTP: one POST, answered by server-sent events. */
export class HttpTransport implements Transport {
  #batcher = new Batcher();
  readonly reader = new DeltaReader();
  #compressor: BodyCompressor;

  constructor(readonly upstream: Upstream) {
    this.#compressor = new BodyCompressor(upstream);
  }

  async send(turn: UpstreamTurn, signal: AbortSignal): Promise<UpstreamReply> {
    const { body, turnState } = turn;
    const names = this.upstream.route.headers;
    const headers: Record<string, string> = { accept: "text/event-stream" };
    if (names.cacheKey) headers[names.cacheKey] = body.prompt_cache_key;
    if (names.turnState && turnState) headers[names.turnState] = turnState;
    let bytesSent = 0;
    const { response, redact } = await this.#compressor.send(turn, (sent, encoding) => {
      bytesSent += Buffer.byteLength(sent);
      return signedFetch(
        this.upstream,
        { path: "/responses", headers: { ...headers, ...encoding }, body: sent },
        signal,
      );
    });

    const events = response.ok && response.body
      ? flowOf(this.#batcher.pipe(response.body, [new TextLineStream(), new ResponsesEventStream(this.reader)], signal))
      : await failureOf(response);
    const newState = names.turnState && response.headers.get(names.turnState);
    return {
      headers: response.headers,
      turnState: newState || undefined,
      events,
      redact,
      bytesSent,
      transport: "http",
    };
  }
}
