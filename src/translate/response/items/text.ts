import type { Annotation, OutputItem, Part } from "../../../protocol/responses/events.ts";
import { Item, type PartKey } from "./item.ts";

/** A message becomes one text block, or none if it is empty. */
export class TextItem extends Item<"message"> {
  #wholeTexts = new Map<PartKey, string>();
  #annotations = new Map<PartKey, Annotation[]>();

  annotate(part: PartKey, annotation: Annotation): void {
    this.#annotations.getOrInsert(part, []).push(annotation);
  }

  override settle(part: PartKey, whole: string): void {
    if (whole) this.#wholeTexts.set(part, whole);
    super.settle(part, whole);
  }

  settlePart(index: number, { text, refusal, annotations }: Part): void {
    if (refusal) this.findings.refused = true;
    if (annotations.length > 0) this.#annotations.set(index, annotations);
    this.settle(index, text || refusal);
  }

  protected write(text: string): void {
    if (!this.lane.isOpen) this.lane.start({ type: "text", text: "" });
    this.lane.delta({ type: "text_delta", text });
  }

  /** Citations go last, because they point into the whole text. */
  protected complete(item: OutputItem<"message"> | undefined): void {
    item?.content.forEach((part, index) => this.settlePart(index, part));
    if (!this.lane.isOpen) return;
    for (const [part, annotations] of this.#annotations) {
      for (const { type, url, title, start_index, end_index } of annotations) {
        if (type !== "url_citation") continue;
        const cited_text = this.#wholeTexts.get(part)?.slice(start_index, end_index).toWellFormed() ?? "";
        this.lane.delta({
          type: "citations_delta",
          citation: { type: "web_search_result_location", url, title: title || null, cited_text, encrypted_index: "" },
        });
      }
    }
  }
}
