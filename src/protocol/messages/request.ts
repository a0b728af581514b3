// The Messages request. Unknown fields are ignored, because every release of Claude Code adds some.

import * as v from "valibot";
import { badField, type ProxyError } from "../proxy_error.ts";
import { LIMITS } from "../limits.ts";
import { checkedOnce } from "./checked_once.ts";
import { assistantContent, blocks, inputBlock, jsonObject, nonEmpty, text, toolResult } from "./content.ts";
import { EFFORTS } from "../responses/request.ts";
import { tagged } from "./tagged.ts";
import { refuseContinuedThread } from "./thread.ts";

const flag = v.nullish(v.boolean());
const count = v.pipe(v.number(), v.safeInteger("expected a whole number"), v.minValue(0));
const fraction = v.nullish(v.pipe(v.number(), v.minValue(0), v.maxValue(1)));
const effort = v.nullish(v.picklist(EFFORTS));
const format = v.nullish(v.object({ type: v.literal("json_schema"), schema: jsonObject }));
const domains = v.nullish(v.array(v.string()), []);
const place = v.nullish(v.string());
const needsAnthropic = "is not supported: it needs Anthropic's own servers";

/** A list that is refused for its length before its entries are looked at. */
function listOf<T>(entry: v.GenericSchema<unknown, T>, limit: number): v.GenericSchema<unknown, T[]> {
  const isShortEnough = (list: unknown): boolean => !Array.isArray(list) || list.length <= limit;
  return v.pipe(v.unknown(), v.check(isShortEnough, `is longer than the limit of ${limit}`), v.array(entry));
}

const clientTool = {
  name: nonEmpty,
  input_examples: v.nullish(v.array(jsonObject)),
  strict: flag,
  defer_loading: flag,
};

/** The tools that Anthropic defines and the client runs. A later version may take other arguments, so it is refused. */
const predefinedType = v.picklist([
  "bash_20241022",
  "bash_20250124",
  "text_editor_20241022",
  "text_editor_20250124",
  "text_editor_20250429",
  "text_editor_20250728",
  "memory_20250818",
]);

/** Claude Code leaves its advisor tool out, and goes on, after an error that names it in just these words. */
function describeTool(issue: v.BaseIssue<unknown>): string {
  return describe(issue).replace(/^"(advisor_\d+)"/, "Input tag '$1'") +
    "; of the tools that Anthropic defines, only bash, the text editor, memory, web search and tool search are served";
}

const tool = v.variant("type", [
  v.object({
    type: v.nullish(v.literal("custom")),
    ...clientTool,
    description: v.nullish(v.string()),
    input_schema: jsonObject,
  }),
  v.object({
    type: v.pipe(v.string(), v.regex(/^web_search_\d+$/)),
    name: v.literal("web_search"),
    allowed_domains: domains,
    blocked_domains: domains,
    max_uses: v.nullish(count),
    user_location: v.nullish(v.object({ city: place, region: place, country: place, timezone: place })),
    defer_loading: flag,
  }),
  v.object({ type: v.pipe(v.string(), v.regex(/^tool_search_tool_/)), name: nonEmpty }),
  v.object({ type: predefinedType, ...clientTool, max_characters: v.nullish(count) }),
], describeTool);

const namedTool = v.object({ type: v.literal("tool_reference"), name: nonEmpty });

const toolChange = v.variant("type", [
  v.object({
    type: v.literal("tool_addition"),
    tool: v.variant("type", [namedTool, v.object({ type: v.literal("tool_definition"), definition: tool })]),
  }),
  v.object({ type: v.literal("tool_removal"), tool: namedTool }),
]);

const compaction = v.object({
  type: v.literal("compaction"),
  content: v.nullish(v.string()),
  tool_changes: v.nullish(v.array(toolChange), []),
});

const message = tagged("role", [
  v.object({ role: v.literal("user"), content: blocks(tagged("type", [toolResult, inputBlock, toolChange])) }),
  v.object({ role: v.literal("assistant"), content: blocks(tagged("type", [assistantContent, compaction])) }),
  v.object({
    role: v.literal("system"),
    content: v.nullish(blocks(tagged("type", [text, toolChange])), []),
    output_config: v.nullish(v.object({ effort })),
    clear_at: v.nullish(v.picklist(["next_user_message", "never"])),
  }),
]);

const request = v.object({
  model: v.pipe(nonEmpty, v.maxLength(LIMITS.modelNameLength)),
  messages: v.pipe(
    listOf(checkedOnce(message, ({ content }) => content), LIMITS.messages),
    v.nonEmpty("must hold at least one message"),
  ),
  max_tokens: v.optional(count),
  stream: flag,
  system: v.nullish(blocks(text), []),
  tools: v.nullish(v.array(checkedOnce(tool, (checked) => [checked])), []),
  tool_choice: v.nullish(v.variant("type", [
    v.object({ type: v.picklist(["auto", "any", "none"]), disable_parallel_tool_use: flag }),
    v.object({ type: v.literal("tool"), name: nonEmpty, disable_parallel_tool_use: flag }),
  ])),
  thinking: v.nullish(v.object({
    type: v.picklist(["enabled", "adaptive", "between_tools", "disabled"]),
    budget_tokens: v.nullish(count),
    display: v.nullish(v.string()),
  })),
  output_config: v.nullish(v.object({ effort, format })),
  output_format: format,
  stop_sequences: v.nullish(
    listOf(v.pipe(nonEmpty, v.maxLength(LIMITS.stopSequenceLength)), LIMITS.stopSequences),
    [],
  ),
  temperature: fraction,
  top_p: fraction,
  speed: v.nullish(v.picklist(["standard", "fast"])),
  metadata: v.nullish(v.object({ user_id: v.nullish(v.string()) })),
  container: v.nullish(v.never(needsAnthropic)),
  compaction: v.nullish(v.object({ type: v.literal("summarize"), instructions: v.nullish(v.string()) })),
  mcp_servers: v.nullish(v.pipe(v.array(v.unknown()), v.empty(needsAnthropic))),
  inference_geo: v.nullish(v.literal("global", needsAnthropic)),
  thread: v.nullish(v.object({ type: v.literal("create") })),
});

export type MessagesRequest = v.InferOutput<typeof request>;
export type MessageParam = v.InferOutput<typeof message>;
export type ToolParam = v.InferOutput<typeof tool>;
export type PredefinedToolType = v.InferOutput<typeof predefinedType>;
export type ToolChange = v.InferOutput<typeof toolChange>;

/** Says what is wrong with a value. It quotes only what looks like a keyword, so that no prompt gets into an error. */
function describe({ input, type, expected }: v.BaseIssue<unknown>): string {
  if (input === undefined) return "is required";
  if (type === "max_length") return `is longer than the limit of ${expected?.slice(2)}`;
  const isKeyword = /variant|picklist|literal/.test(type) && typeof input === "string" && /^\w{1,64}$/.test(input);
  if (!isKeyword) return `expected ${expected ?? type}`;
  return `"${input}" is not supported` + (type === "variant" ? "" : `; expected ${expected}`);
}

function toError([issue]: v.BaseIssue<unknown>[]): ProxyError {
  return badField(v.getDotPath(issue) ?? "body", issue.message);
}

const withModel = v.pick(request, ["model"]);

/** Checks only a request's `model`, and returns it. */
export function parseModelName(body: unknown): string {
  const result = v.safeParse(withModel, body, { abortEarly: true, message: describe });
  if (result.success) return result.output.model;
  throw toError(result.issues);
}

/** Checks a request body. Throws a 400 that names the first field at fault. */
export function parseMessagesRequest(body: unknown): MessagesRequest {
  const result = v.safeParse(request, body, { abortEarly: true, message: describe });
  if (result.success) return result.output;
  refuseContinuedThread(body);
  throw toError(result.issues);
}
