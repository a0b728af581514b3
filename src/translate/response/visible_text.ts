// What a client must not see of a message: OpenAI's citation markers, and everything from a stop sequence on.
// Responses has no stop sequences, so they are applied here.

/** The first character of a marker such as `\ue200cite\ue202turn0search1\ue201`. Icon fonts use it too. */
export const MARKER_START = "\ue200";

const MARKERS = /\ue200[a-z]{0,12}cite\ue202[^\ue200\ue201\s]{0,512}\ue201/g;
const UNFINISHED_MARKER = /\ue200[a-z]{0,12}cite\ue202[^\ue200\ue201\s]{0,512}$/;
const POSSIBLE_MARKER = /\ue200[a-z]{0,16}$/;

/** A text, divided. */
export interface VisibleText {
  /** What can go to the client now. */
  shown: string;
  /** The end that more text could turn into a marker or a stop sequence. It goes before the next text. */
  held: string;
  /** The sequence at which the reply ends, if one was met. */
  stopSequence?: string;
}

export function withoutMarkers(text: string): string {
  return text.replace(MARKERS, "");
}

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

/** Divides the next text of a message. With `isLast`, no more will come, and so nothing is held. */
export function toVisibleText(next: string, stopSequences: readonly string[], isLast: boolean): VisibleText {
  const unmarked = withoutMarkers(next);
  const marker = unmarked.match(UNFINISHED_MARKER) ?? (isLast ? null : unmarked.match(POSSIBLE_MARKER));
  const text = unmarked.slice(0, marker?.index);

  const match = firstMatch(text, stopSequences);
  if (match) return { shown: text.slice(0, match.at), held: "", stopSequence: match.sequence };
  if (isLast) return { shown: text, held: "" };
  const cut = startOfPartialMatch(text, stopSequences);
  return { shown: text.slice(0, cut), held: unmarked.slice(cut) };
}
