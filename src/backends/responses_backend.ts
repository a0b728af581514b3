import { Catalogue, type ChosenModels } from "../models/catalogue.ts";
import type { MessagesRequest } from "../protocol/messages/request.ts";
import { BAD_REASONING } from "../protocol/responses/errors.ts";
import { withoutReasoning } from "../translate/request/history.ts";
import { translate } from "../translate/request/to_responses_request.ts";
import { HttpTransport } from "../transport/http.ts";
import { callJson } from "../transport/json_call.ts";
import type { Transport } from "../transport/transport.ts";
import { resolveUpstream, type UpstreamOptions } from "../transport/upstream.ts";
import { abortable } from "../util/abortable.ts";
import { Attempt } from "./attempt.ts";
import type { Backend, Reply, Turn } from "./backend.ts";
import { TokenCounter } from "./token_counter.ts";

const CATALOGUE_TIMEOUT_MS = 5000;

/** Answers turns from a Responses upstream. */
export class ResponsesBackend implements Backend {
  readonly catalogue: Catalogue;
  #transport: Transport;
  #counter: TokenCounter;

  constructor(options: UpstreamOptions, chosen: ChosenModels) {
    const upstream = resolveUpstream(options);
    const listCall = { path: upstream.route.modelsPath, timeoutMs: CATALOGUE_TIMEOUT_MS };
    this.catalogue = new Catalogue(upstream.route, () => callJson(upstream, listCall), chosen);
    this.#transport = new HttpTransport(upstream);
    this.#counter = new TokenCounter(upstream);
  }

  async reply({ id, request, sessionId }: Turn, signal: AbortSignal): Promise<Reply> {
    const model = await abortable(this.catalogue.resolve(request.model), signal);
    const translation = translate(request, model, this.#transport.upstream.route, sessionId);
    translation.reply.id = id;
    const reply = await Attempt.start(this.#transport, translation, request.stream === true, signal);
    if (reply.refusal?.code !== BAD_REASONING) return reply;
    const input = withoutReasoning(translation.body.input);
    if (input.length === translation.body.input.length) return reply;
    const mended = { ...translation, body: { ...translation.body, input } };
    return Attempt.start(this.#transport, mended, request.stream === true, signal);
  }

  async countTokens(request: MessagesRequest, signal: AbortSignal): Promise<number> {
    const model = await abortable(this.catalogue.resolve(request.model), signal);
    return await this.#counter.count(translate(request, model, this.#transport.upstream.route).body, signal);
  }
}
