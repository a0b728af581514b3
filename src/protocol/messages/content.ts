// The content blocks of a Messages request. Fields that are not listed are ignored; blocks that are not are refused.

import * as v from "valibot";
import { isObject, type JsonObject, nestsWithin } from "../../util/json.ts";
import { LIMITS } from "../limits.ts";

export const jsonObject = v.pipe(
  v.custom<JsonObject>(isObject, "expected an object"),
  v.check((value) => nestsWithin(value, LIMITS.nesting), `nests deeper than the limit of ${LIMITS.nesting} levels`),
);

export const nonEmpty = v.pipe(v.string(), v.nonEmpty("must not be empty"));

/** A list of blocks. A string stands for one text block, so that both spellings translate to the same bytes. */
export function blocks<T>(block: v.GenericSchema<unknown, T>): v.GenericSchema<unknown, T[]> {
  return v.pipe(
    v.unknown(),
    v.transform((value): unknown => typeof value === "string" ? [{ type: "text", text: value }] : value),
    v.array(block, "expected a string or a list of content blocks"),
  );
}

export const text = v.object({ type: v.literal("text"), text: v.string() });

const urlSource = v.object({ type: v.literal("url"), url: nonEmpty });
const base64Source = v.object({ type: v.literal("base64"), media_type: nonEmpty, data: nonEmpty });

const image = v.object({ type: v.literal("image"), source: v.variant("type", [base64Source, urlSource]) });

const document = v.object({
  type: v.literal("document"),
  source: v.variant("type", [
    base64Source,
    urlSource,
    v.object({ type: v.literal("text"), data: v.string() }),
    v.object({ type: v.literal("content"), content: blocks(v.variant("type", [text, image])) }),
  ]),
  title: v.nullish(v.string()),
  context: v.nullish(v.string()),
});

const searchResult = v.object({
  type: v.literal("search_result"),
  source: v.string(),
  title: v.string(),
  content: blocks(text),
});

const toolReference = v.object({ type: v.literal("tool_reference"), tool_name: nonEmpty });

/** What a user or a tool can show to the model. */
export const inputBlock = v.variant("type", [text, image, document, searchResult, toolReference]);

const outcome = { tool_use_id: nonEmpty, content: v.nullish(blocks(inputBlock), []), is_error: v.nullish(v.boolean()) };

export const toolResult = v.object({
  type: v.literal("tool_result"),
  ...outcome,
  status: v.nullish(v.picklist(["completed", "failed"])),
});

const toolUse = v.object({
  type: v.picklist(["tool_use", "server_tool_use", "mcp_tool_use"]),
  id: nonEmpty,
  name: nonEmpty,
  input: jsonObject,
});

/** The results of tools that ran on a server, in an earlier reply. */
const serverResult = v.variant("type", [
  v.object({ type: v.literal("mcp_tool_result"), ...outcome }),
  v.object({
    type: v.literal("web_fetch_tool_result"),
    tool_use_id: nonEmpty,
    content: v.variant("type", [
      v.object({ type: v.literal("web_fetch_result"), url: v.string(), content: document }),
      v.object({ type: v.literal("web_fetch_tool_result_error"), error_code: v.string() }),
    ]),
  }),
  v.object({
    type: v.literal("tool_search_tool_result"),
    tool_use_id: nonEmpty,
    content: v.object({ tool_references: v.optional(v.array(toolReference), []), error_code: v.optional(v.string()) }),
  }),
  v.object({
    type: v.picklist([
      "web_search_tool_result",
      "advisor_tool_result",
      "code_execution_tool_result",
      "bash_code_execution_tool_result",
      "text_editor_code_execution_tool_result",
    ]),
    tool_use_id: nonEmpty,
    content: v.union([v.array(jsonObject), jsonObject]),
  }),
]);

export const assistantContent = v.variant("type", [
  text,
  toolUse,
  v.object({ type: v.literal("thinking"), thinking: v.string(), signature: v.nullish(v.string(), "") }),
  serverResult,
  // Only Anthropic's servers can read these.
  v.object({ type: v.picklist(["redacted_thinking", "fallback", "mcp_tool_listing"]) }),
]);

export type InputBlock = v.InferOutput<typeof inputBlock>;
export type ToolResult = v.InferOutput<typeof toolResult>;
export type ToolUse = v.InferOutput<typeof toolUse>;
export type ServerResult = v.InferOutput<typeof serverResult>;
