import { LIMITS } from "../../protocol/limits.ts";
import type { Message, MessagesEvent } from "../../protocol/messages/reply.ts";
import { badUpstream, ProxyError } from "../../protocol/proxy_error.ts";
import { fromUpstreamError } from "../../protocol/responses/upstream_error.ts";
import {
  asIndex,
  asText,
  type EndedResponse,
  EVENTS,
  type ItemType,
  type OutputItem,
  read,
  readItem,
  type ResponsesEvent,
} from "../../protocol/responses/events.ts";
import type { ReplyContext } from "../reply_context.ts";
import { toReplyUsage } from "../usage.ts";
import { BlockWriter } from "./block_writer.ts";
import type { Draft, PartKey } from "./draft.ts";
import { DraftIndex } from "./draft_index.ts";
import { checkForEndlessBlanks } from "./endless_blanks.ts";
import { addressOf } from "./item_address.ts";
import { reasonForCut, reasonForEnd } from "./stop_reason.ts";
import { isBilledSearch } from "./web_search.ts";

/** A kind of text: the type of the item that holds it, and whether it is a summary or a refusal. */
interface TextKind {
  type: ItemType;
  isSummary?: true;
  isRefusal?: true;
}

const TEXT_KINDS: Record<string, TextKind> = {
  output_text: { type: "message" },
  refusal: { type: "message", isRefusal: true },
  function_call_arguments: { type: "function_call" },
  reasoning_text: { type: "reasoning" },
  reasoning_summary_text: { type: "reasoning", isSummary: true },
};

function kindsByEvent(suffix: string): Map<unknown, TextKind> {
  return new Map(Object.entries(TEXT_KINDS).map(([name, kind]) => [`response.${name}.${suffix}`, kind]));
}

const DELTAS = kindsByEvent("delta");
const FINAL_TEXTS = kindsByEvent("done");

function partKeyOf(event: ResponsesEvent, { isSummary }: TextKind): PartKey {
  if (isSummary) return `summary ${asIndex(event.summary_index, "summary_index", event) ?? 0}`;
  return asIndex(event.content_index, "content_index", event) ?? 0;
}

/** The first event of a reply. Its usage is all zeros, because Claude Code can keep an estimate as fact. */
export function messageStart({ id, model }: Pick<ReplyContext, "id" | "model">): MessagesEvent {
  const message: Message = {
    id,
    type: "message",
    role: "assistant",
    model,
    content: [],
    stop_reason: null,
    stop_sequence: null,
    stop_details: null,
    container: null,
    context_management: null,
    diagnostics: null,
    usage: toReplyUsage(undefined),
  };
  return { type: "message_start", message };
}

/**
 * The one state machine, for every transport and both modes: Responses events in, Messages events out.
 * It reads events into drafts of the output items, which its {@linkcode BlockWriter} then writes as blocks.
 */
export class ReplyTranslator {
  /** The response of the terminal event, which holds the usage and the model that answered. */
  response: EndedResponse | undefined;
  /** Whether `message_stop` has been given. */
  isComplete = false;
  /** Whether the model has written anything that the client will get. */
  hasFirstToken = false;
  #hasStarted = false;
  #hasRefused = false;
  #length = 0;
  #drafts = new DraftIndex();
  #writer: BlockWriter;

  /** Without `isLive`, blocks are written only at the end, when every final value is known. */
  constructor(private context: ReplyContext, private isLive = true) {
    this.#writer = new BlockWriter(this.#drafts.all, context);
  }

  /**
   * Returns the Messages events for a batch of Responses events. Deltas that came together leave as one.
   * After it has thrown, {@linkcode fail} gives the reply's last events.
   */
  translate(events: readonly ResponsesEvent[]): MessagesEvent[] {
    for (const event of events) if (!this.isComplete) this.#read(event);
    if (this.isLive) this.#writer.write();
    return this.#writer.takeWritten();
  }

  /** Ends the reply with an error, after what had come before it. */
  fail(error: ProxyError): MessagesEvent[] {
    return [...this.#writer.takeWritten(), { type: "error", error }];
  }

  /** The error for events that end before the reply has. */
  errorForEarlyEnd(): ProxyError {
    if (this.response) return fromUpstreamError(this.response);
    const message = "The upstream's stream ended before the reply was complete. Try again.";
    return new ProxyError(502, message, { code: "stream_cut" });
  }

  #read(event: ResponsesEvent): void {
    if (event.type === "error") this.#throwAfterOutput(fromUpstreamError(event));
    if (this.response) return;
    const deltaKind = DELTAS.get(event.type);
    if (deltaKind) return this.#readDelta(event, deltaKind);
    const finalKind = FINAL_TEXTS.get(event.type);
    if (finalKind) return this.#readFinalText(event, finalKind);

    switch (event.type) {
      case "response.content_part.done":
      case "response.reasoning_summary_part.done":
        return this.#readFinalPart(event);
      case "response.output_text.annotation.added":
        return this.#readAnnotation(event);
      case "response.output_item.added":
      case "response.output_item.done":
        return this.#readItem(event);
      case "response.completed":
      case "response.incomplete":
      case "response.failed":
        return this.#readEnd(event);
    }
  }

  #draftOf(event: ResponsesEvent, { type, isRefusal }: TextKind): Draft {
    this.#start();
    this.#hasRefused ||= isRefusal === true;
    const id = asText(event.item_id, "item_id", event) || undefined;
    const callId = asText(event.call_id, "call_id", event) || undefined;
    return this.#drafts.find({ type, id, callId, index: asIndex(event.output_index, "output_index", event) });
  }

  #readDelta(event: ResponsesEvent, kind: TextKind): void {
    const delta = asText(event.delta, "delta", event);
    if (!delta) return;
    const draft = this.#draftOf(event, kind);
    if (draft.final) return draft.checkLateText(delta);
    this.#noteOutput(kind.type, delta.length);
    draft.openPart(partKeyOf(event, kind)).text += delta;
    draft.unsent += delta;
    const isJson = kind.type === "function_call" || (kind.type === "message" && this.context.isJson);
    if (isJson) checkForEndlessBlanks(draft, delta);
  }

  #readFinalText(event: ResponsesEvent, kind: TextKind): void {
    const text = asText(event.text, "text", event) || asText(event.refusal, "refusal", event) ||
      asText(event.arguments, "arguments", event);
    const draft = this.#draftOf(event, kind);
    if (kind.type === "function_call") draft.setName(asText(event.name, "name", event) ?? "");
    draft.finishPart(partKeyOf(event, kind), text ?? "");
  }

  #readFinalPart(event: ResponsesEvent): void {
    const { type, text, refusal, annotations } = read(EVENTS.part, event).part;
    if (!text && !refusal) return;
    const name = type === "summary_text" ? "reasoning_summary_text" : type === "reasoning_text" ? type : "output_text";
    const kind = TEXT_KINDS[refusal ? "refusal" : name];
    this.#draftOf(event, kind).finishPart(partKeyOf(event, kind), text || refusal, annotations);
  }

  #readAnnotation(event: ResponsesEvent): void {
    const { annotation } = read(EVENTS.annotation, event);
    const draft = this.#draftOf(event, TEXT_KINDS.output_text);
    const key = partKeyOf(event, TEXT_KINDS.output_text);
    (draft.parts.findLast((part) => part.key === key) ?? draft.openPart(key)).annotations.push(annotation);
  }

  #readItem(event: ResponsesEvent): void {
    const item = readItem(event.item);
    if (!item) return;
    this.#start();
    const address = addressOf(item, asIndex(event.output_index, "output_index", event));
    if (event.type === "response.output_item.added") return this.#drafts.announce(address).describe(item);
    this.#noteFinished(item);
    this.#drafts.find(address).finish(item);
  }

  #noteFinished(item: OutputItem): void {
    this.#noteOutput(item.type);
    this.#hasRefused ||= item.type === "message" && item.content.some(({ refusal }) => refusal);
  }

  /** The terminal event's `output` is empty on Codex, and the only content where a server does not stream. */
  #readEnd(event: ResponsesEvent): void {
    const response = this.response = read(EVENTS.end, event).response;
    if (response.error) this.#throwAfterOutput(fromUpstreamError(response));
    // With no error in it, a failure may still get its reason from an `error` event.
    if (event.type === "response.failed" || /^(failed|cancelled)$/.test(response.status)) return;
    if (event.type === "response.incomplete") response.status = "incomplete";

    const output = response.output.flatMap((item) => readItem(item) ?? []);
    output.forEach((item) => this.#noteFinished(item));
    this.#drafts.finishAll(output, response.status === "incomplete");
    const cut = reasonForCut(response, this.#drafts.all, this.context.maxOutputTokens);
    this.#start();
    this.#writer.write(cut ? "cut" : "whole");

    const { stopSequence: stop_sequence, callIds } = this.#writer;
    const stop_reason = stop_sequence !== null
      ? "stop_sequence"
      : cut ?? reasonForEnd(response, callIds.size > 0, this.#hasRefused);
    const searches = response.tool_usage?.web_search.num_requests ||
      this.#drafts.all.filter(({ final }) => isBilledSearch(final)).length;
    const usage = toReplyUsage(response.usage, searches);
    const delta = { stop_reason, stop_sequence, stop_details: null, container: null };
    this.#writer.emit({ type: "message_delta", delta, usage, context_management: null });
    this.#writer.emit({ type: "message_stop" });
    this.isComplete = true;
  }

  #start(): void {
    if (!this.#hasStarted) this.#writer.emit(messageStart(this.context));
    this.#hasStarted = true;
  }

  #noteOutput(type: ItemType, length = 0): void {
    this.hasFirstToken ||= type !== "reasoning" || this.context.thinking !== "none";
    this.#length += length;
    if (this.#length > LIMITS.replyLength) throw badUpstream("The upstream's reply is over the limit of 64 MiB.");
  }

  /** What the model wrote before the upstream failed is sound, and a client can resume from it. */
  #throwAfterOutput(error: ProxyError): never {
    if (this.isLive) this.#writer.write();
    throw error;
  }
}
