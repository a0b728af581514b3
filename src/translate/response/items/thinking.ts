import type { OutputItem } from "../../../protocol/responses/events.ts";
import { toSignature } from "../../signature.ts";
import { Item } from "./item.ts";

/** A reasoning item becomes one thinking block, whose signature carries the reasoning to the next turn. */
export class ThinkingItem extends Item<"reasoning"> {
  /** The block opens at once, so that a long silence can be filled with empty deltas. */
  override announce(): void {
    if (this.context.thinking === "none" || this.lane.isOpen) return;
    this.lane.start({ type: "thinking", thinking: "", signature: "" });
  }

  protected write(text: string, opensLaterPart: boolean): void {
    if (this.context.thinking !== "text") return;
    this.announce();
    this.lane.delta({ type: "thinking_delta", thinking: opensLaterPart ? `\n\n${text}` : text });
  }

  protected complete(item: OutputItem<"reasoning"> | undefined): void {
    if (this.context.thinking === "none") return;
    this.announce();
    item?.summary.forEach(({ text }, index) => this.settle(`summary ${index}`, text));
    item?.content.forEach(({ text }, index) => this.settle(index, text));
    this.lane.delta({ type: "signature_delta", signature: toSignature(item?.id, item?.encrypted_content) });
  }
}
