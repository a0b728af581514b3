// Builds Responses streams in the shape of the recorded ones.
// deno-lint-ignore-file no-explicit-any

export type Json = Record<string, any>;

/** An output item as it is announced, the events in between, and the item when it is done. */
export interface Item {
  added: Json;
  events: Json[];
  done: Json;
}

export interface Script {
  items: Item[];
  usage?: Json | null;
  /** Fields of the terminal event's response, such as `incomplete_details`. */
  end?: Json;
  /** Fields that every `response` object repeats. */
  echo?: Json;
}

export const USAGE = { input_tokens: 420, output_tokens: 518, output_tokens_details: { reasoning_tokens: 163 } };

let serial = 0;
const id = (prefix: string) => `${prefix}_${String(++serial).padStart(24, "0")}`;

function deltas(type: string, whole: string | string[], fields: Json = {}): Json[] {
  const pieces = typeof whole === "string" ? whole.match(/.{1,4}/gsu) ?? [] : whole;
  return pieces.map((delta) => ({ type: `response.${type}.delta`, ...fields, delta, obfuscation: "MuF250eZCE1" }));
}

/** A message. A string is cut into deltas of four characters; a list gives the deltas. */
export function text(content: string | string[], annotations: Json[] = []): Item {
  const part = { type: "output_text", text: [content].flat().join(""), annotations };
  const item = { id: id("msg"), type: "message", role: "assistant" };
  return {
    added: { ...item, content: [] },
    events: [
      { type: "response.content_part.added", content_index: 0, part: { ...part, text: "", annotations: [] } },
      ...deltas("output_text", content, { content_index: 0, logprobs: [] }),
      { type: "response.output_text.done", content_index: 0, text: part.text },
      { type: "response.content_part.done", content_index: 0, part },
    ],
    done: { ...item, status: "completed", content: [part] },
  };
}

/** A reasoning item with one summary part, or with one for each entry of a list. */
export function reasoning(summary: string | string[], encrypted: string): Item {
  const parts = [summary].flat().filter(Boolean).map((text) => ({ type: "summary_text", text }));
  const item = { id: id("rs"), type: "reasoning" };
  return {
    added: { ...item, summary: [], encrypted_content: "not-final" },
    events: parts.flatMap((part, summary_index) => [
      { type: "response.reasoning_summary_part.added", summary_index, part: { ...part, text: "" } },
      ...deltas("reasoning_summary_text", part.text, { summary_index }),
      { type: "response.reasoning_summary_text.done", summary_index, text: part.text },
      { type: "response.reasoning_summary_part.done", summary_index, part },
    ]),
    done: { ...item, summary: parts, encrypted_content: encrypted },
  };
}

/** A function call. A string is taken as the raw arguments. */
export function call(name: string, input: Json | string, callId = id("call")): Item {
  const json = typeof input === "string" ? input : JSON.stringify(input);
  const item = { id: id("fc"), type: "function_call", call_id: callId, name };
  return {
    added: { ...item, arguments: "" },
    events: [
      ...deltas("function_call_arguments", json),
      { type: "response.function_call_arguments.done", arguments: json },
    ],
    done: { ...item, status: "completed", arguments: json },
  };
}

export function search(query: string, urls: string[]): Item {
  const item = { id: id("ws"), type: "web_search_call" };
  const action = { type: "search", query, sources: urls.map((url) => ({ type: "url", url })) };
  return { added: item, events: [], done: { ...item, status: "completed", action } };
}

export function itemEvents({ added, events, done }: Item, output_index: number): Json[] {
  return [
    { type: "response.output_item.added", output_index, item: added },
    ...events.map((event) => ({ ...event, item_id: added.id, output_index })),
    { type: "response.output_item.done", output_index, item: done },
  ];
}

/** The events of several items. They begin in order, and after that `picks` decides whose event comes next. */
export function interleave(items: Item[], picks: readonly number[]): Json[] {
  const queues = items.map(itemEvents);
  const merged: Json[] = [];
  for (let turn = 0, announced = 0; queues.some((queue) => queue.length > 0); turn++) {
    const ready = queues.slice(0, announced + 1).filter((queue) => queue.length > 0);
    const queue = ready[picks[turn % picks.length] % ready.length];
    if (queue === queues[announced]) announced++;
    merged.push(queue.shift()!);
  }
  return merged;
}

export function upstreamEvents({ items, usage = USAGE, end, echo }: Script): Json[] {
  const response = { id: id("resp"), object: "response", model: "gpt-5.5-2026-04-23", output: [], ...echo };
  const status = end?.incomplete_details ? "incomplete" : "completed";
  return [
    { type: "response.created", response: { ...response, status: "in_progress" } },
    { type: "response.in_progress", response: { ...response, status: "in_progress" } },
    ...items.flatMap(itemEvents),
    { type: `response.${status}`, response: { ...response, status, usage, ...end } },
  ].map((event, sequence_number) => ({ ...event, sequence_number }));
}

export function sse(events: Json[]): string {
  return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
}

/** Text that does not compress. */
export const noise = (bytes: number) => crypto.getRandomValues(new Uint8Array(bytes)).toBase64();
