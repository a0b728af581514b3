// The Responses events and output items that the proxy reads. Servers differ, so most fields are optional.

import * as v from "valibot";
import { badUpstream, type ProxyError } from "../proxy_error.ts";
import { isObject, type JsonObject } from "../../util/json.ts";
import { TIER_NAME } from "../limits.ts";

/** An event of a reply: parsed, but not yet checked. Every transport delivers these. */
export type ResponsesEvent = JsonObject;

const text = v.nullish(v.string(), "");
const index = v.nullish(v.number(), 0);

const annotation = v.object({ type: text, url: text, title: text, start_index: index, end_index: index });
const part = v.object({ type: text, text, refusal: text, annotations: v.nullish(v.array(annotation), []) });
const parts = v.nullish(v.array(part), []);

const ITEMS = {
  message: v.object({ type: v.literal("message"), id: text, phase: text, content: parts }),
  reasoning: v.object({
    type: v.literal("reasoning"),
    id: text,
    summary: parts,
    content: parts,
    encrypted_content: text,
  }),
  function_call: v.object({
    type: v.literal("function_call"),
    id: text,
    call_id: text,
    name: text,
    arguments: text,
    status: text,
  }),
  web_search_call: v.object({
    type: v.literal("web_search_call"),
    id: text,
    status: text,
    action: v.nullish(
      v.object({
        type: v.nullish(v.string(), "search"),
        query: text,
        queries: v.nullish(v.array(v.string()), []),
        url: text,
        pattern: text,
        sources: v.nullish(v.array(v.object({ url: text, title: text })), []),
      }),
      {},
    ),
  }),
};

export type ItemType = keyof typeof ITEMS;
export type OutputItem<T extends ItemType = ItemType> = v.InferOutput<typeof ITEMS[T]>;
export type Part = v.InferOutput<typeof part>;
export type Annotation = v.InferOutput<typeof annotation>;

/** The shapes that events share. */
export const EVENTS = {
  part: v.object({ part }),
  annotation: v.object({ annotation }),
  end: v.object({
    response: v.object({
      status: text,
      model: v.fallback(v.string(), ""),
      service_tier: v.fallback(v.optional(v.pipe(v.string(), v.regex(TIER_NAME))), undefined),
      output: v.nullish(v.array(v.unknown()), []),
      usage: v.optional(v.unknown()),
      error: v.optional(v.unknown()),
      input_transformations: v.fallback(
        v.optional(v.array(v.object({ type: text, action: text, reason: text }))),
        undefined,
      ),
      end_turn: v.nullish(v.boolean()),
      incomplete_details: v.nullish(v.object({ reason: text })),
      tool_usage: v.fallback(
        v.optional(
          v.object({ web_search: v.object({ num_requests: v.pipe(v.number(), v.safeInteger(), v.minValue(0)) }) }),
        ),
        undefined,
      ),
    }),
  }),
};

export type EndedResponse = v.InferOutput<typeof EVENTS.end>["response"];

function malformed({ type }: { type?: unknown }, field: string | null): ProxyError {
  return badUpstream(`The upstream sent a ${type} with a bad "${field}".`);
}

/** Reads an event or item that the reply depends on, and throws a 502 if it is malformed. */
export function read<T>(schema: v.GenericSchema<unknown, T>, value: { type?: unknown }): T {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  throw malformed(value, v.getDotPath(result.issues[0]));
}

// Nearly every event is a delta, so its few fields are checked by hand. The caller looks the value up, because V8 is
// slow to look up one of several names in one place.

/** Checks the value of an event's text field, which a server may leave out. */
export function asText(value: unknown, field: string, event: ResponsesEvent): string | undefined {
  if (typeof value === "string" || value === undefined || value === null) return value ?? undefined;
  throw malformed(event, field);
}

/** The same for an index. */
export function asIndex(value: unknown, field: string, event: ResponsesEvent): number | undefined {
  if (typeof value === "number" || value === undefined || value === null) return value ?? undefined;
  throw malformed(event, field);
}

/** Reads an output item. One of an unknown type gives `undefined`. */
export function readItem(item: unknown): OutputItem | undefined {
  if (!isObject(item) || typeof item.type !== "string") throw badUpstream("The upstream sent an item with no type.");
  return Object.hasOwn(ITEMS, item.type) ? read<OutputItem>(ITEMS[item.type as ItemType], item) : undefined;
}
