import type { ReplyContext } from "../../reply_context.ts";
import type { ItemType, OutputItem } from "../../../protocol/responses/events.ts";
import type { Lane } from "../block_order.ts";

/** What the items of one reply find out, which decides how it ends. */
export interface Findings {
  /** The ids given to this reply's calls. */
  callIds: Set<string>;
  /** Set if a call lacks its name or whole arguments: `cut` if the upstream said so itself. */
  brokenCall?: "cut" | "malformed";
  refused: boolean;
  searches: number;
}

/** Names a run of text within an item: a content part by its index, or a summary part. */
export type PartKey = number | `summary ${number}`;

/**
 * Writes one output item as blocks. An item's text may come in deltas, in `.done` events or in both, so this class
 * counts what it has passed on of each part, and passes on only the rest.
 */
export abstract class Item<T extends ItemType = ItemType> {
  #sent = new Map<PartKey, number>();

  constructor(protected lane: Lane, protected context: ReplyContext, protected findings: Findings) {}

  get finished(): boolean {
    return this.lane.ended;
  }

  /** Takes the item as it is announced. */
  announce(_item: OutputItem<T>): void {}

  /** Takes more text of a part. */
  append(part: PartKey, text: string): void {
    if (!text || this.finished) return;
    const sent = this.#sent.get(part) ?? 0;
    this.write(text, sent === 0 && this.#sent.size > 0);
    this.#sent.set(part, sent + text.length);
  }

  /** Takes the whole text of a part. */
  settle(part: PartKey, whole: string): void {
    this.append(part, whole.slice(this.#sent.get(part) ?? 0));
  }

  /** Ends the item, with its final form if the upstream gave one. */
  finish(item?: OutputItem<T>): void {
    if (this.finished) return;
    this.complete(item);
    this.lane.end();
  }

  protected abstract write(text: string, opensLaterPart: boolean): void;
  protected abstract complete(item: OutputItem<T> | undefined): void;
}
