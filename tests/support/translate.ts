import { toResponsesRequest, type TranslateOptions } from "../../mod.ts";
import { ASK } from "./proxy.ts";
import type { Json } from "./script.ts";

/** Every body that `translated` has made in this test file. */
export const bodies: Json[] = [];

/** The upstream body for a request, as it goes over the wire. */
export function translated(fields: Json, options?: TranslateOptions): Json {
  bodies.push(JSON.parse(JSON.stringify(toResponsesRequest({ ...ASK, ...fields }, options).body)));
  return bodies.at(-1)!;
}

export const user = (...content: Json[]) => ({ role: "user", content });
export const assistant = (...content: Json[]) => ({ role: "assistant", content });
export const say = (text: string) => ({ type: "text", text, citations: null });
export const use = (id: string, name = "Read", input = {}) => ({ type: "tool_use", id, name, input });
export const result = (id: string, content: unknown, more = {}) => ({
  type: "tool_result",
  tool_use_id: id,
  content,
  ...more,
});
export const tool = (name: string, more = {}) => ({ name, input_schema: { type: "object" }, ...more });
export const shown = (text: string) => ({ type: "input_text", text });
