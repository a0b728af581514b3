import { toClaudeUsage } from "../usage.ts";
import type { JsonObject } from "../../util/json.ts";
import type { MessagesEvent } from "../../protocol/messages/reply.ts";
import type { ReplyContext } from "../reply_context.ts";
import { EVENTS, type ItemType, read, readDelta, readItem } from "../../protocol/responses/events.ts";
import { BlockOrder } from "./block_order.ts";
import { fromUpstreamError } from "../../protocol/responses/errors.ts";
import { CallItem } from "./items/call.ts";
import type { Findings, Item } from "./items/item.ts";
import { SearchItem } from "./items/search.ts";
import { TextItem } from "./items/text.ts";
import { ThinkingItem } from "./items/thinking.ts";
import { toStopReason } from "./stop_reason.ts";
import { StopSequences } from "./stop_sequences.ts";

const WRITERS = { message: TextItem, reasoning: ThinkingItem, function_call: CallItem, web_search_call: SearchItem };
type Writer<T extends ItemType> = InstanceType<typeof WRITERS[T]>;

/** The first event of a reply. Its usage is all zeros, because Claude Code can keep an estimate as fact. */
export function messageStart({ id, model }: ReplyContext): MessagesEvent {
  const empty = { content: [], stop_reason: null, stop_sequence: null, usage: toClaudeUsage(undefined) };
  return { type: "message_start", message: { id, type: "message", role: "assistant", model, ...empty } };
}

/** The state machine: takes Responses events, and emits Messages events. A failure is thrown as a `ProxyError`. */
export class Translator {
  /** Whether the message is complete. */
  ended = false;
  #started = false;
  #findings: Findings = { callIds: new Set(), refused: false, searches: 0 };
  /** Each type's items in order, and by `output_index`: some servers change an item's id from event to event. */
  #items = new Map<ItemType, { all: Item[]; at: Map<number, Item> }>();
  #order: BlockOrder;
  #stops: StopSequences;
  #context: ReplyContext;
  #emit: (event: MessagesEvent) => void;

  constructor(context: ReplyContext, emit: (event: MessagesEvent) => void) {
    this.#context = context;
    this.#emit = emit;
    this.#stops = new StopSequences(context.stopSequences, emit);
    this.#order = new BlockOrder((event) => this.#stops.push(event));
  }

  push(event: JsonObject): void {
    switch (event.type) {
      case "response.output_text.delta":
        return this.#delta("message", event);
      case "response.function_call_arguments.delta":
        return this.#delta("function_call", event);
      case "response.reasoning_text.delta":
        return this.#delta("reasoning", event);
      case "response.reasoning_summary_text.delta":
        return this.#delta("reasoning", event, "summary");
      case "response.refusal.delta":
        this.#findings.refused = true;
        return this.#delta("message", event);
      case "response.output_text.done":
        return this.#done("message", event);
      case "response.function_call_arguments.done":
        return this.#done("function_call", event);
      case "response.reasoning_text.done":
        return this.#done("reasoning", event);
      case "response.reasoning_summary_text.done":
        return this.#done("reasoning", event, "summary");
      case "response.refusal.done":
        this.#findings.refused = true;
        return this.#done("message", event);
      case "response.content_part.done":
      case "response.reasoning_summary_part.done":
        return this.#partDone(event);
      case "response.output_text.annotation.added": {
        const { output_index, content_index, annotation } = read(EVENTS.annotation, event);
        return this.#at("message", output_index).annotate(content_index, annotation);
      }
      case "response.output_item.added":
      case "response.output_item.done":
        return this.#item(event);
      case "response.completed":
      case "response.incomplete":
      case "response.failed":
        return this.#end(event);
      case "error":
        throw fromUpstreamError(event);
    }
  }

  #start(): void {
    if (!this.#started) this.#emit(messageStart(this.#context));
    this.#started = true;
  }

  #ofType(type: ItemType): { all: Item[]; at: Map<number, Item> } {
    return this.#items.getOrInsertComputed(type, () => ({ all: [], at: new Map() }));
  }

  #open(type: ItemType, index: number): Item {
    this.#start();
    const item = new WRITERS[type](this.#order.addLane(), this.#context, this.#findings);
    const { all, at } = this.#ofType(type);
    all.push(item);
    at.set(index, item);
    return item;
  }

  #at<T extends ItemType>(type: T, index: number): Writer<T> {
    return (this.#ofType(type).at.get(index) ?? this.#open(type, index)) as Writer<T>;
  }

  #delta(type: ItemType, event: JsonObject, summary?: "summary"): void {
    const { index, part, delta } = readDelta(event, summary ? "summary_index" : "content_index");
    this.#at(type, index).append(summary ? `summary ${part}` : part, delta);
  }

  #done(type: ItemType, event: JsonObject, summary?: "summary"): void {
    const done = read(EVENTS.done, event);
    const item = this.#at(type, done.output_index);
    if (item instanceof CallItem) item.name(done.name);
    const part = summary ? `summary ${done.summary_index}` as const : done.content_index;
    item.settle(part, done.text || done.refusal || done.arguments);
  }

  #partDone(event: JsonObject): void {
    const { output_index, content_index, summary_index, part } = read(EVENTS.part, event);
    if (part.type === "summary_text") this.#at("reasoning", output_index).settle(`summary ${summary_index}`, part.text);
    else if (part.type === "reasoning_text") this.#at("reasoning", output_index).settle(content_index, part.text);
    else if (part.text || part.refusal) this.#at("message", output_index).settlePart(content_index, part);
  }

  #item(event: JsonObject): void {
    const { output_index, item: raw } = read(EVENTS.item, event);
    const item = readItem(raw);
    if (!item) return;
    const writer: Item = this.#at(item.type, output_index);
    if (event.type === "response.output_item.done") writer.finish(item);
    else (writer.finished ? this.#open(item.type, output_index) : writer).announce(item);
  }

  /** The terminal event's `output` is empty on Codex, and the only content where a server does not stream. */
  #finishItems(output: unknown[]): void {
    const seen = new Map<ItemType, number>();
    for (const item of output.map(readItem)) {
      if (!item) continue;
      const position = seen.get(item.type) ?? 0;
      seen.set(item.type, position + 1);
      (this.#ofType(item.type).all[position] ?? this.#open(item.type, -1)).finish(item);
    }
    for (const { all } of this.#items.values()) for (const item of all) item.finish();
  }

  #end(event: JsonObject): void {
    const { response } = read(EVENTS.end, event);
    if (event.type === "response.failed" || /^(failed|cancelled)$/.test(response.status)) {
      throw fromUpstreamError(response);
    }
    this.#finishItems(response.output);

    const incomplete = event.type === "response.incomplete" || response.status === "incomplete";
    const stop_sequence = this.#stops.matched;
    const stop_reason = stop_sequence === null ? toStopReason(response, incomplete, this.#findings) : "stop_sequence";
    const searches = response.tool_usage?.web_search.num_requests || this.#findings.searches;
    const usage = toClaudeUsage(response.usage, searches);
    this.#start();
    this.#emit({ type: "message_delta", delta: { stop_reason, stop_sequence }, usage });
    this.#emit({ type: "message_stop" });
    this.ended = true;
  }
}
