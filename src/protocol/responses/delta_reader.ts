// Nearly all events are deltas, and those of one kind differ only in a few values. A pattern that is made from the
// first of a kind reads the others in a fraction of the time that `JSON.parse` takes.

import { isObject, tryParseJson } from "../../util/json.ts";
import type { ResponsesEvent } from "./events.ts";

const LONGEST_DELTA = 1024;
const MOST_LAYOUTS = 16;
/** After so many deltas that fit no pattern, the upstream is taken to write them in a way that none will. */
const MOST_LESSONS = 256;

const INDEX = String.raw`(0|[1-9]\d{0,8})`;
const PLAIN_CHARACTER = String.raw`[^"\\\0-\x1f]`;
const STRING = String.raw`"${PLAIN_CHARACTER}*(?:\\(?:["\\/bfnrt]|u[\da-fA-F]{4})${PLAIN_CHARACTER}*)*"`;

/** The members that the proxy reads. Each pattern has one group. */
const READ = new Map([
  ["delta", `(${STRING})`],
  ["item_id", `"(${PLAIN_CHARACTER}*)"`],
  ["output_index", INDEX],
  ["content_index", INDEX],
  ["summary_index", INDEX],
]);
const PASSED_OVER = new Map([
  ["sequence_number", String.raw`(?:0|[1-9]\d*)`],
  ["obfuscation", STRING],
  ["logprobs", String.raw`\[\]`],
]);

/** A longer slice would keep all of the text that it was cut from in memory. */
const LONGEST_SLICE = 12;

function toText(literal: string): string {
  return literal.length <= LONGEST_SLICE + 2 && !literal.includes("\\") ? literal.slice(1, -1) : JSON.parse(literal);
}

function toIndex(digits: string | undefined): number | undefined {
  return digits === undefined ? undefined : +digits;
}

/** Reads a delta with one type and one order of members, and gives `undefined` for any other text. */
type Layout = (text: string) => ResponsesEvent | undefined;

/** There is none for an event with a member that is not known here. */
function layoutOf(event: ResponsesEvent): Layout | undefined {
  const { type } = event;
  const names = Object.keys(event);
  const values = names.map((name) =>
    name === "type" ? RegExp.escape(JSON.stringify(type)) : READ.get(name) ?? PASSED_OVER.get(name)
  );
  if (typeof type !== "string" || values.includes(undefined)) return undefined;
  const pattern = new RegExp(`^\\{${names.map((name, n) => `"${name}": ?${values[n]}`).join(", ?")}\\}$`);
  const groups = names.filter((name) => READ.has(name));
  const [delta, item, output, content, summary] = READ.keys().map((name) => groups.indexOf(name) + 1);
  return (text) => {
    const match = pattern.exec(text);
    if (!match) return undefined;
    return {
      type,
      delta: toText(match[delta]),
      item_id: item ? match[item] : undefined,
      output_index: toIndex(output ? match[output] : undefined),
      content_index: toIndex(content ? match[content] : undefined),
      summary_index: toIndex(summary ? match[summary] : undefined),
    };
  };
}

/** Parses the events of one upstream. What it learns of their layout changes no result. */
export class DeltaReader {
  /** The one that has matched last comes first. */
  #layouts: Layout[] = [];
  #lessons = 0;

  /** As {@linkcode tryParseJson}, but a delta may lack the members that the proxy never reads. */
  readonly parse = (text: string): unknown => {
    if (text.length > LONGEST_DELTA) return tryParseJson(text);
    const layouts = this.#layouts;
    for (let n = 0; n < layouts.length; n++) {
      const delta = layouts[n](text);
      if (!delta) continue;
      if (n > 0) layouts.unshift(...layouts.splice(n, 1));
      return delta;
    }
    const event = tryParseJson(text);
    if (isObject(event) && typeof event.delta === "string") this.#learn(event, text);
    return event;
  };

  #learn(event: ResponsesEvent, text: string): void {
    if (this.#layouts.length === MOST_LAYOUTS || this.#lessons++ >= MOST_LESSONS) return;
    const layout = layoutOf(event);
    if (layout?.(text)) this.#layouts.unshift(layout);
  }
}
