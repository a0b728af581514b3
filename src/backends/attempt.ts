import { STATUS_CODE } from "@std/http/status";
import { nextTick } from "node:process";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import type { MessagesRequest } from "../protocol/messages/request.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import type { ReplyContext } from "../translate/reply_context.ts";
import type { TranslatedTurn } from "../translate/request/to_responses_request.ts";
import { isTurnState } from "../translate/signature_notes.ts";
import { ReplyTranslator } from "../translate/response/reply_translator.ts";
import { explainError, fromNetworkError } from "../transport/errors.ts";
import { quotaOfEvents, quotaOfHeaders, toQuotaHeaders } from "../transport/quota.ts";
import type { Redact } from "../transport/redact.ts";
import type { EventReader, Transport, UpstreamReply } from "../transport/transport.ts";
import type { Upstream } from "../transport/upstream.ts";
import { Watchdog } from "../transport/watchdog.ts";
import { within } from "../util/abortable.ts";
import type { Outcome, Reply } from "./backend.ts";
import { type Expectations, noteEnd, noteResponse } from "./outcome.ts";
import { explainRefusedMedia } from "./refused_media.ts";

/** How long the upstream gets after its terminal event: to give the reason for a failure, or to end its body. */
const LINGER_MS = 1000;

/** What an attempt sends. */
export interface AttemptPlan {
  request: MessagesRequest;
  client: string | undefined;
  translated: TranslatedTurn;
  turnState?: string;
  /** What is known before it is sent. The attempt completes it. */
  outcome: Outcome;
}

export interface AttemptedReply extends Reply {
  /** The turn state that was sent or, if none was, the one that came. */
  turnState?: string;
}

/** One try at a reply. It sends the request, and translates the upstream's events no faster than they are taken. */
export class Attempt implements AsyncIterable<MessagesEvent[]> {
  #outcome: Outcome;
  #ending = Promise.withResolvers<Outcome>();
  #expected: Expectations;
  /** It is needed to explain a refusal, and let go of at the first output. */
  #body: ResponsesRequest | undefined;
  #turnState: string | undefined;
  #context: ReplyContext;
  /** Whether no earlier signature carries the turn state. */
  #notesTurnState: boolean;
  #translator: ReplyTranslator;
  #watchdog: Watchdog;
  #reader!: EventReader;
  /** The first batch, which was needed to tell a reply from a refusal. */
  #waiting: MessagesEvent[] | undefined;
  #hasEnded = false;
  #redact: Redact | undefined;

  private constructor(private upstream: Upstream, plan: AttemptPlan, signal: AbortSignal) {
    const { body, reply, userTurn } = plan.translated;
    this.#outcome = plan.outcome;
    this.#expected = { maxTokens: plan.request.max_tokens ?? Infinity, isFast: body.service_tier === "priority" };
    this.#body = body;
    this.#turnState = plan.turnState;
    this.#context = reply;
    this.#notesTurnState = userTurn?.state === undefined;
    this.#translator = new ReplyTranslator(reply, plan.request.stream === true);
    this.#watchdog = new Watchdog(upstream.origin, upstream.idleTimeoutMs, signal);
  }

  /** Resolves at the first output or failure, and never rejects. */
  static async start(transport: Transport, plan: AttemptPlan, signal: AbortSignal): Promise<AttemptedReply> {
    const attempt = new Attempt(transport.upstream, plan, signal);
    const { translated: { body, reply }, turnState, client } = plan;
    const turn = { body, turnState, client, takesNotes: reply.thinking !== "none" };
    const first = await attempt.#open(transport.send(turn, attempt.#watchdog.signal));
    attempt.#waiting = first;
    attempt.#body = undefined;
    return {
      headers: toQuotaHeaders(plan.outcome.quota),
      events: attempt,
      outcome: attempt.#ending.promise,
      turnState: attempt.#turnState,
      refusal: first[0].type === "error" ? first[0].error : undefined,
    };
  }

  [Symbol.asyncIterator](): AsyncIterator<MessagesEvent[]> {
    return this;
  }

  async next(): Promise<IteratorResult<MessagesEvent[], undefined>> {
    const value = this.#waiting;
    this.#waiting = undefined;
    if (value) return { value };
    return this.#hasEnded ? { done: true, value: undefined } : { value: await this.#translateMore() };
  }

  async #open(sending: Promise<UpstreamReply>): Promise<MessagesEvent[]> {
    try {
      const { headers, turnState, events, redact, transport, bytesSent, previousEnd } = await sending;
      Object.assign(this.#outcome, { transport, bytesSent, quota: quotaOfHeaders(headers) ?? null });
      if (turnState && isTurnState(turnState)) this.#turnState ??= turnState;
      const notes = this.#context.notes!;
      if (this.#notesTurnState) notes.turnState = this.#turnState;
      if (previousEnd) [notes.previousEnd, this.#context.needsNotes] = [previousEnd, true];
      this.#reader = events;
      this.#redact = redact;
    } catch (error) {
      return this.#fail(error);
    }
    return await this.#translateMore();
  }

  /** Reads the upstream's events until there is something to tell the client. */
  async #translateMore(): Promise<MessagesEvent[]> {
    const translator = this.#translator;
    const outcome = this.#outcome;
    try {
      while (true) {
        this.#watchdog.signal.throwIfAborted();
        this.#watchdog.touch();
        const reading = this.#reader.read().catch(this.#throwNetworkError);
        const events = (await (translator.response ? within(LINGER_MS, reading) : reading))?.value;
        if (!events) throw translator.errorForEarlyEnd();
        outcome.quota = quotaOfEvents(events) ?? outcome.quota;
        const batch = translator.translate(events);
        if (translator.hasFirstToken) outcome.firstTokenAt ??= performance.now();
        if (translator.isComplete) {
          this.#linger();
          return this.#end(batch);
        }
        if (batch.length > 0) return batch;
      }
    } catch (error) {
      return this.#fail(error);
    }
  }

  #throwNetworkError = (error: unknown): never => {
    throw fromNetworkError(error, this.upstream.origin);
  };

  #fail(thrown: unknown): MessagesEvent[] {
    let error = explainError(thrown, this.upstream, this.#redact);
    if (this.#body && this.#redact) error = explainRefusedMedia(error, this.#body);
    Object.assign(error.headers, toQuotaHeaders(this.#outcome.quota, error.status === STATUS_CODE.TooManyRequests));
    this.#watchdog.abort(error);
    return this.#end(this.#translator.fail(error));
  }

  /** Reads on to the end of a finished reply, so that its connection can be used again. */
  async #linger(): Promise<void> {
    this.#watchdog.stop();
    let isOver = false;
    let timer: ReturnType<typeof setTimeout> | undefined;
    // Mostly the end has come already, and no timer is needed.
    nextTick(() => isOver || (timer = setTimeout(() => this.#watchdog.abort(), LINGER_MS)));
    try {
      while (!(await this.#reader.read()).done);
    } catch {
      this.#watchdog.abort(); // The reply is whole, so only its connection is lost.
    }
    isOver = true;
    clearTimeout(timer);
  }

  #end(lastBatch: MessagesEvent[]): MessagesEvent[] {
    const { response } = this.#translator;
    if (response) noteResponse(this.#outcome, response, this.#expected, this.#redact!);
    noteEnd(this.#outcome, lastBatch);
    this.#hasEnded = true;
    this.#ending.resolve(this.#outcome);
    return lastBatch;
  }
}
