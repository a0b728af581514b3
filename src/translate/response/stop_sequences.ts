import type { BlockEvent } from "../../protocol/messages/reply.ts";

/** The sequence that is complete first, as a model writing a character at a time would meet it. */
function firstMatch(text: string, sequences: readonly string[]): { at: number; sequence: string } | undefined {
  return sequences
    .map((sequence) => ({ at: text.indexOf(sequence), sequence }))
    .filter(({ at }) => at !== -1)
    .sort((a, b) => a.at + a.sequence.length - (b.at + b.sequence.length) || a.at - b.at)[0];
}

/** Where the longest end of the text starts that more text could turn into a sequence. */
function startOfPartialMatch(text: string, sequences: readonly string[]): number {
  let start = text.length;
  for (const sequence of sequences) {
    let at = text.indexOf(sequence[0], text.length - sequence.length + 1);
    while (at !== -1 && at < start && !sequence.startsWith(text.slice(at))) at = text.indexOf(sequence[0], at + 1);
    if (at !== -1) start = Math.min(start, at);
  }
  return start;
}

/**
 * Responses has no stop sequences, so the text is cut here. At a match the block is closed, and nothing more passes.
 * Only text that may be the start of a sequence is held back.
 */
export class StopSequences {
  /** The sequence that ended the reply, if one did. */
  matched: string | null = null;
  #held = "";
  #sequences: readonly string[];
  #emit: (event: BlockEvent) => void;

  constructor(sequences: readonly string[], emit: (event: BlockEvent) => void) {
    this.#sequences = sequences;
    this.#emit = emit;
  }

  push(event: BlockEvent): void {
    if (this.#sequences.length === 0) return this.#emit(event);
    if (this.matched !== null) return;
    const { index } = event;
    if (event.type !== "content_block_delta" || event.delta.type !== "text_delta") {
      this.#emitText(index, this.#held);
      this.#held = "";
      return this.#emit(event);
    }

    const text = this.#held + event.delta.text;
    const match = firstMatch(text, this.#sequences);
    const cut = match?.at ?? startOfPartialMatch(text, this.#sequences);
    this.#emitText(index, text.slice(0, cut));
    this.#held = text.slice(cut);
    if (match) {
      this.matched = match.sequence;
      this.#emit({ type: "content_block_stop", index });
    }
  }

  #emitText(index: number, text: string): void {
    if (text) this.#emit({ type: "content_block_delta", index, delta: { type: "text_delta", text } });
  }
}
