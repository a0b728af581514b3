import { hash } from "node:crypto";
import { type Catalogue, UpstreamCatalogue } from "../../models/catalogue.ts";
import { ANTHROPIC_URL } from "../../models/routes.ts";
import { valueAt } from "../../protocol/messages/unchecked.ts";
import { badUpstream, NO_RETRY, ProxyError, toProxyError } from "../../protocol/proxy_error.ts";
import { EFFORTS } from "../../protocol/responses/request.ts";
import { conversationOf } from "../../translate/request/conversation.ts";
import { count } from "../../translate/usage.ts";
import { Batcher, decodingText } from "../../transport/batching.ts";
import { ERROR_BODY_MS, fromHttpError, fromNetworkError } from "../../transport/errors.ts";
import { quotaOfAnthropicHeaders } from "../../transport/quota.ts";
import { withoutSecrets } from "../../transport/redact.ts";
import { resolveServer, type Server, type ServerOptions } from "../../transport/upstream.ts";
import { Watchdog } from "../../transport/watchdog.ts";
import { tryParseJson } from "../../util/json.ts";
import { type Backend, failedReply, type Outcome, type Relay, type Reply, type Target, type Turn } from "../backend.ts";
import { beginOutcome } from "../outcome.ts";
import { countOurThinking, NOT_PASSED_ON, toBody, toHeaders } from "./outgoing.ts";
import { type Head, RelayedReply } from "./relayed_reply.ts";

/** An upstream that speaks the Messages API itself. Without `apiKey`, it gets the client's own credentials. */
export interface AnthropicOptions extends ServerOptions {
  /** Requests are passed on as they are. */
  route: "anthropic";
}

interface Call {
  path: string;
  headers: Record<string, string>;
  body?: Uint8Array<ArrayBuffer>;
  signal?: AbortSignal;
  timeoutMs?: number;
}

const LIST_TIMEOUT_MS = 5000;

const NO_CREDENTIALS = "The request has no Claude credentials to pass on. Send the proxy's key as x-thinkthrough-key " +
  "and your own as usual, or give this upstream a key with api_key_env.";

/** Passes turns on to Anthropic, and its replies back, and notes their usage. */
export class AnthropicBackend implements Backend {
  readonly catalogue: Catalogue;
  readonly hasBundledModels = false;
  readonly secrets: string[];
  #server: Server;
  #ownHeaders: Record<string, string>;
  #batcher = new Batcher();

  constructor(options: AnthropicOptions, readonly name: string) {
    const baseUrl = String(options.baseUrl ?? ANTHROPIC_URL).trim().replace(/\/v1(\/messages)?\/*(?=\?|$)/, "");
    const server = this.#server = resolveServer(options, baseUrl);
    this.#ownHeaders = { ...server.apiKey && { "x-api-key": server.apiKey }, ...server.headers };
    this.secrets = server.secrets;
    const source = { describesModels: false, isAtOpenAi: false, hasClaude: true, fetchList: () => this.#list() };
    this.catalogue = new UpstreamCatalogue(source, {});
  }

  /** Anthropic's limits are for one account and one family of models. */
  quotaKey(turn: Turn, target: Target): string {
    const { authorization, "x-api-key": key } = toHeaders(turn, target, this.#ownHeaders);
    return hash("sha256", `${this.name} ${target.model} ${authorization} ${key}`);
  }

  async reply(turn: Turn, target: Target, signal: AbortSignal): Promise<Reply | Relay> {
    const dropped = countOurThinking(turn.json);
    const [headers, body] = [this.#headersFor(turn, target), toBody(turn, target, dropped > 0)];
    const effort = target.effort ?? valueAt(turn.json, "output_config", "effort");
    const asked = beginOutcome({
      conversationId: conversationOf(turn),
      upstream: this.name,
      route: "anthropic",
      model: target.model,
      effort: EFFORTS.find((each) => each === effort) ?? null,
      droppedReasoning: dropped > 0 ? { other_upstream: dropped } : {},
      withheld: [],
    });
    asked.bytesSent = body.length;
    try {
      const { reply, head } = await this.#call({ path: `/v1/messages${turn.query()}`, headers, body, signal });
      asked.quota = quotaOfAnthropicHeaders(head.headers) ?? null;
      const outcome = Promise.withResolvers<Outcome>();
      reply.onEnd((facts) => outcome.resolve({ ...asked, ...facts, model: facts.model ?? asked.model }));
      const refusal = await reply.begin(target.hasFallback === true);
      return refusal ? failedReply(refusal, outcome.promise) : { ...head, texts: reply, outcome: outcome.promise };
    } catch (thrown) {
      const error = toProxyError(thrown);
      return failedReply(error, Promise.resolve({ ...asked, error }));
    }
  }

  async countTokens(turn: Turn, target: Target, signal: AbortSignal): Promise<unknown> {
    const body = toBody(turn, { ...target, fast: undefined }, countOurThinking(turn.json) > 0);
    const path = `/v1/messages/count_tokens${turn.query()}`;
    const headers = this.#headersFor(turn, target);
    const reply = await this.#callForJson({ path, headers, body, signal });
    if (count(reply, "input_tokens") === null) throw badUpstream("The upstream gave no token count.");
    return reply;
  }

  #headersFor(turn: Turn, target: Target): Record<string, string> {
    const headers = toHeaders(turn, target, this.#ownHeaders);
    if (headers.authorization || headers["x-api-key"] || this.#server.origin !== ANTHROPIC_URL) return headers;
    throw new ProxyError(401, NO_CREDENTIALS, { code: "not_signed_in", headers: NO_RETRY });
  }

  /** A client's credentials are for its own requests, so without a key there is no list. */
  async #list(): Promise<unknown> {
    if (!this.#server.apiKey) return { data: [] };
    const headers = { "anthropic-version": "2023-06-01", ...this.#ownHeaders };
    return await this.#callForJson({ path: "/v1/models?limit=1000", headers, timeoutMs: LIST_TIMEOUT_MS });
  }

  async #callForJson(call: Call): Promise<unknown> {
    const { reply } = await this.#call(call);
    const refusal = await reply.begin(false);
    if (refusal) throw refusal;
    return tryParseJson((await Array.fromAsync(reply)).join(""));
  }

  async #call({ path, headers, body, signal, timeoutMs }: Call): Promise<{ reply: RelayedReply; head: Head }> {
    const { origin, url, fetch, idleTimeoutMs } = this.#server;
    const watchdog = new Watchdog(origin, timeoutMs ?? idleTimeoutMs, signal);
    let response: Response;
    try {
      const method = body === undefined ? "GET" : "POST";
      response = await fetch(url(path), { method, headers, body, redirect: "manual", signal: watchdog.signal });
      if (response.status >= 300 && response.status < 400) throw await fromHttpError(response);
      if (!response.body || response.status > 599) {
        throw badUpstream("The upstream's reply has no body, or no known status.");
      }
    } catch (error) {
      watchdog.abort(error);
      throw fromNetworkError(error, origin);
    }
    const passed = [...response.headers].filter(([name]) =>
      !NOT_PASSED_ON.test(name) && !name.startsWith("access-control-")
    );
    const head = { status: response.status, headers: Object.fromEntries(passed) };
    const bursts = this.#batcher.read(response.body, decodingText(), watchdog.signal);
    if (!response.ok) Deno.unrefTimer(setTimeout(() => bursts.end(), ERROR_BODY_MS));
    const redact = (text: string): string => withoutSecrets(this.secrets, text);
    return { reply: new RelayedReply(bursts, head, { origin, watchdog, redact }), head };
  }
}
