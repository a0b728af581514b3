import { type Catalogue, type ChosenModels, UpstreamCatalogue } from "../models/catalogue.ts";
import type { Model } from "../models/families.ts";
import { type MessagesRequest, parseMessagesRequest } from "../protocol/messages/request.ts";
import { refuseContinuedThread } from "../protocol/messages/thread.ts";
import { badField } from "../protocol/proxy_error.ts";
import { TranslationMemory } from "../translate/memory.ts";
import type { Issuer } from "../translate/request/replay.ts";
import { toCacheKey } from "../translate/request/conversation.ts";
import { type TranslatedTurn, translateRequest } from "../translate/request/to_responses_request.ts";
import { findWithheld } from "../translate/request/withheld.ts";
import { HttpTransport } from "../transport/http.ts";
import { callJson } from "../transport/json_call.ts";
import type { Transport } from "../transport/transport.ts";
import { resolveUpstream, type UpstreamOptions } from "../transport/upstream.ts";
import { WebSocketTransport } from "../transport/websocket/websocket.ts";
import { abortable } from "../util/abortable.ts";
import { RecentMap } from "../util/recent_map.ts";
import { Attempt } from "./attempt.ts";
import type { Backend, Outcome, Reply, Target, Turn } from "./backend.ts";
import { withCompaction } from "./compaction.ts";
import { combineMends, findMend, type Mend } from "./mends.ts";
import { without } from "./optional_fields.ts";
import { beginOutcome } from "./outcome.ts";
import { withRule } from "./rules.ts";
import { TokenCounter } from "./token_counter.ts";

const CATALOGUE_TIMEOUT_MS = 5000;
const MOST_ATTEMPTS = 6;
const REMEMBERED = 1000;

/** The reasoning that a request replays: how many items, and a key that tells them from those of other requests. */
function reasoningIn({ body, conversationId }: TranslatedTurn): { count: number; key: string } {
  const items = body.input.filter((item) => item.type === "reasoning");
  return { count: items.length, key: `${conversationId} ${items.at(-1)?.encrypted_content.slice(-64)}` };
}

/** A turn whose request has been checked. */
type CheckedTurn = Pick<Turn, "id" | "sessionId"> & { request: MessagesRequest; owner?: string };

/** Answers turns from a Responses upstream, and mends the requests that it refuses. */
export class ResponsesBackend implements Backend {
  readonly name: string;
  readonly catalogue: Catalogue;
  readonly hasBundledModels: boolean;
  readonly secrets: string[];
  #transport: Transport;
  #counter: TokenCounter;
  #memory = new TranslationMemory();
  // These three only save time. The last two serve clients that take no thinking blocks, and so no signatures.
  #mendsByModel = new RecentMap<Mend>(REMEMBERED);
  #unreadableReasoning = new RecentMap<true>(REMEMBERED);
  #turnStates = new RecentMap<string>(REMEMBERED);

  constructor(options: UpstreamOptions, chosen: ChosenModels, private issuer: Issuer) {
    const upstream = resolveUpstream(options);
    const { isAtOpenAi, route: { isPlan, modelsPath } } = upstream;
    const fetchList = (): Promise<unknown> => callJson(upstream, { path: modelsPath, timeoutMs: CATALOGUE_TIMEOUT_MS });
    this.name = issuer.name;
    this.catalogue = new UpstreamCatalogue({ describesModels: isPlan, isAtOpenAi, fetchList }, chosen);
    this.hasBundledModels = isAtOpenAi;
    this.secrets = upstream.secrets;
    const http = new HttpTransport(upstream);
    this.#transport = upstream.transport === "http" ? http : new WebSocketTransport(http);
    this.#counter = new TokenCounter(upstream);
  }

  async reply(turn: Turn, target: Target, signal: AbortSignal): Promise<Reply> {
    const { id, sessionId, client, branch, json } = turn;
    const owner = `${client} ${branch}`;
    refuseContinuedThread(json, () => turn.headersWithoutKey().find(([name]) => name === "x-stainless-helper")?.[1]);
    const request = parseMessagesRequest(withRule(json, target));
    if (request.max_tokens === undefined) throw badField("max_tokens", "is required");
    const model = await abortable(this.catalogue.resolve(target.model), signal);
    return await withCompaction(
      request,
      (asked) => this.#answer({ id, sessionId, owner, request: asked }, model, signal),
    );
  }

  quotaKey(): string {
    return this.name;
  }

  async #answer(turn: CheckedTurn, model: Model, signal: AbortSignal): Promise<Reply> {
    let mend = this.#mendsByModel.get(model.slug) ?? {};
    let translated = this.#translate(turn, model, mend);
    const reasoning = reasoningIn(translated);
    if (reasoning.count > 0 && this.#unreadableReasoning.get(reasoning.key)) {
      translated = this.#translate(turn, model, mend = { ...mend, skipsReasoning: true });
    }
    const { userTurn } = translated;
    const turnState = userTurn && (userTurn.state ?? this.#turnStates.get(userTurn.key));

    for (let attempts = 1;; attempts++) {
      const outcome = this.#beginOutcome(turn.request, translated, mend, reasoning.count);
      const plan = { request: turn.request, owner: turn.owner, translated, turnState, outcome };
      const reply = await Attempt.start(this.#transport, plan, signal);
      if (!reply.refusal) {
        if (userTurn && reply.turnState) this.#turnStates.set(userTurn.key, reply.turnState);
        if (attempts > 1) this.#remember(mend, model, reasoning.key);
        return reply;
      }
      const next = attempts < MOST_ATTEMPTS && findMend(reply.refusal, translated.body);
      if (!next) return reply;
      translated = this.#translate(turn, model, mend = combineMends(mend, next));
    }
  }

  async countTokens({ json }: Turn, target: Target, signal: AbortSignal): Promise<unknown> {
    const request = parseMessagesRequest(withRule(json, target));
    const model = await abortable(this.catalogue.resolve(target.model), signal);
    const { body } = this.#translate({ id: "", request }, model, this.#mendsByModel.get(model.slug) ?? {});
    return { input_tokens: await this.#counter.count(body, signal), context_management: null };
  }

  async prepare(sessionId: string): Promise<boolean> {
    return await this.#transport.prepare?.(toCacheKey(sessionId)) ?? false;
  }

  close(): void {
    this.#transport.close?.();
  }

  #translate(turn: CheckedTurn, model: Model, mend: Mend): TranslatedTurn {
    const { skipsReasoning, lacks = [], efforts = model.efforts } = mend;
    const features = model.features.filter((feature) => !lacks.includes(feature));
    const { route } = this.#transport.upstream;
    const translated = translateRequest(turn, {
      model: { slug: model.slug, efforts, features },
      route,
      skipsReasoning,
      issuer: this.issuer,
      memory: this.#memory,
    });
    return mend.without ? { ...translated, body: without(mend.without, translated.body) } : translated;
  }

  /** `replayable` is how many reasoning items the request would hold with no mend. */
  #beginOutcome(request: MessagesRequest, translated: TranslatedTurn, mend: Mend, replayable: number): Outcome {
    const { body, conversationId, effort, foreignReasoning } = translated;
    const droppedReasoning: Outcome["droppedReasoning"] = {};
    if (mend.skipsReasoning && replayable > 0) droppedReasoning.unreadable = replayable;
    if (foreignReasoning > 0) droppedReasoning.other_upstream = foreignReasoning;
    return beginOutcome({
      conversationId,
      upstream: this.name,
      route: this.#transport.upstream.name,
      model: body.model,
      effort: effort ?? null,
      droppedReasoning,
      withheld: findWithheld(request, body, { effort, hasPatterns: !mend.without?.includes("pattern") }),
    });
  }

  /** Only a mend that has worked is known to have been the cause. */
  #remember({ skipsReasoning, ...forModel }: Mend, model: Model, reasoningKey: string): void {
    this.#mendsByModel.set(model.slug, forModel);
    if (skipsReasoning) this.#unreadableReasoning.set(reasoningKey, true);
  }
}
