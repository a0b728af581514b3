import { LIMITS } from "../../protocol/limits.ts";
import { badUpstream } from "../../protocol/proxy_error.ts";
import type { Annotation, ItemType, OutputItem } from "../../protocol/responses/events.ts";
import { isSameJson } from "../../util/json.ts";

/** Names a run of text within an item: a content part by its index, or a summary part. */
export type PartKey = number | `summary ${number}`;

/** One run of an item's text. */
export interface TextPart {
  key: PartKey;
  text: string;
  /** Whether the upstream has stated this text as a whole. */
  isFinal: boolean;
  annotations: Annotation[];
}

/** The parts of a finished item. A call has one, its arguments. */
function partsOf(item: OutputItem): { text: string; annotations?: Annotation[] }[] {
  if (item.type === "function_call") return [{ text: item.arguments }];
  if (item.type === "reasoning") return [...item.summary, ...item.content];
  if (item.type === "message") {
    return item.content.map(({ text, refusal, annotations }) => ({ text: text || refusal, annotations }));
  }
  return [];
}

/**
 * One output item, as far as it has come. Its text arrives in deltas, and then once more as a final value for each
 * part and for the whole item. A final value replaces the deltas, but it must agree with what the client already has.
 */
export class Draft {
  /** The start of the text, which has gone to the client. */
  sent = "";
  /** The rest of the text. */
  unsent = "";
  parts: TextPart[] = [];
  /** A call's name and id, and a message's phase, once they are known. */
  name = "";
  callId = "";
  phase = "";
  /** The item as the upstream stated it at its end. */
  final: OutputItem | undefined;
  /** Whether any final value has come, even an empty one. */
  hasFinalValue = false;
  /** The length of the run of blank deltas that the text ends in. */
  blanks = 0;
  #lastPart: TextPart | undefined;

  constructor(readonly type: ItemType) {}

  get text(): string {
    return this.sent + this.unsent;
  }

  /** The part that a delta extends: the last one, or a new one if that has another key or is final. */
  openPart(key: PartKey): TextPart {
    const last = this.#lastPart;
    if (last?.key === key && !last.isFinal) return last;
    if (last) this.unsent += this.#separator;
    this.parts.push(this.#lastPart = { key, text: "", isFinal: false, annotations: [] });
    return this.#lastPart;
  }

  /** Notes what the item says of itself when it is announced or finished. */
  describe(item: OutputItem): void {
    if (item.type === "message") this.phase = item.phase || this.phase;
    if (item.type !== "function_call") return;
    this.callId ||= item.call_id;
    this.setName(item.name);
  }

  setName(name: string): void {
    if (name && this.name && name !== this.name) throw badUpstream("The upstream gave one tool call two names.");
    this.name ||= name;
  }

  /** Takes the final value of one part. Some servers send an empty one after the deltas, which says nothing. */
  finishPart(key: PartKey, text: string, annotations: Annotation[] = []): void {
    if (this.final) return this.checkLateText(text);
    this.hasFinalValue ||= text !== "" || this.text === "";
    if (!text) return;
    const part = this.#partFinishedBy(key, text) ?? this.openPart(key);
    const isNews = part.text !== text;
    part.key = key;
    part.text = text;
    part.isFinal = true;
    if (annotations.length > 0) part.annotations = annotations;
    if (isNews) this.#adoptParts();
  }

  /** Takes the final value of the whole item. If it comes twice, it must be the same. */
  finish(item: OutputItem): void {
    this.describe(item);
    const stated = partsOf(item).filter(({ text }) => text);
    if (this.final) {
      const text = this.#join(stated);
      if (!text || this.#agrees(this.#join(this.parts), text)) return;
      throw badUpstream("The upstream gave two different final values for one item.");
    }
    this.final = item;
    this.hasFinalValue = true;
    if (stated.length === 0) return;
    this.parts = stated.map(({ text, annotations }, key) => (
      { key, text, isFinal: true, annotations: annotations?.length ? annotations : this.parts[key]?.annotations ?? [] }
    ));
    this.#lastPart = this.parts.at(-1);
    this.#adoptParts();
  }

  /** Text that comes after the item's end can only repeat a piece of it. */
  checkLateText(text: string): void {
    if (!this.text.includes(text)) throw badUpstream("The upstream sent more text for an item that it had finished.");
  }

  get #separator(): string {
    return this.type === "reasoning" ? "\n\n" : "";
  }

  #join(parts: { text: string }[]): string {
    return parts.map(({ text }) => text).join(this.#separator);
  }

  /** The part with this key or, where the deltas had another key or none, the open part that the text extends. */
  #partFinishedBy(key: PartKey, text: string): TextPart | undefined {
    const keyed = this.parts.findLast((part) => part.key === key);
    if (keyed && (!keyed.isFinal || this.#agrees(keyed.text, text))) return keyed;
    const last = this.#lastPart;
    return last && !last.isFinal && text.startsWith(last.text) ? last : undefined;
  }

  /** Some servers trim a final text, or write final arguments with other spacing. */
  #agrees(earlier: string, final: string): boolean {
    if (earlier === final || earlier.trim() === final) return true;
    return this.type === "function_call" && isSameJson(earlier, final, LIMITS.nesting);
  }

  #adoptParts(): void {
    const text = this.#join(this.parts);
    if (text.startsWith(this.sent)) this.unsent = text.slice(this.sent.length);
    else if (this.#agrees(this.sent, text)) this.unsent = "";
    else throw badUpstream("The upstream's final value for an item differs from the deltas that it had sent.");
  }
}
