import { type Route, type RouteName, ROUTES } from "../../models/routes.ts";
import { newId } from "../../protocol/ids.ts";
import { type MessagesRequest, parseMessagesRequest } from "../../protocol/messages/request.ts";
import type { ReplyContext } from "../reply_context.ts";
import type { ResponsesRequest } from "../../protocol/responses/request.ts";
import { identify } from "./conversation.ts";
import { History, withoutReasoning } from "./history.ts";
import { type Model, modelByName } from "../../models/families.ts";
import { toDisplay, toReasoning } from "./reasoning.ts";
import { qualifiesAsStrict, repairSchema } from "./schema.ts";
import { Toolbox } from "./toolbox.ts";

/** A translated request. */
export interface Translation {
  /** The body for `POST /responses`. */
  body: ResponsesRequest;
  /** What {@linkcode MessagesStream} needs to translate the reply. */
  reply: ReplyContext;
  /** Claude Code's session id, or else a hash of the conversation's opening. */
  conversationId: string;
}

/** Options for {@linkcode toResponsesRequest}. */
export interface TranslateOptions {
  /** The route whose rules the body must follow. Defaults to `api`. */
  route?: RouteName;
  /** The upstream model. Defaults to the one that the request names. */
  model?: string;
  /** The client's `x-claude-code-session-id` header, from which the cache key is made. */
  sessionId?: string;
}

/** The least `max_output_tokens` that the upstream takes. */
const MIN_OUTPUT_TOKENS = 16;

/** Claude Code's first system line changes between requests, which would defeat the cache. */
const BILLING_LINE = /^x-anthropic-billing-header:.*\n*/;

function toTextField({ output_config, output_format }: MessagesRequest): ResponsesRequest["text"] {
  const format = output_config?.format ?? output_format;
  if (!format) return undefined;
  const schema = repairSchema(format.schema);
  return { format: { type: "json_schema", name: "output", schema, strict: qualifiesAsStrict(schema) } };
}

/** Builds the upstream body from an allow-list: a field that is not named here is not sent. */
export function translate(request: MessagesRequest, model: Model, route: Route, sessionId?: string): Translation {
  const toolbox = new Toolbox(request.tools);
  const history = new History(request.messages, toolbox, route.toolNamespace);
  const tools = toolbox.toFields(request.tool_choice, route.toolNamespace);
  const system = request.system.map(({ text }) => text.replace(BILLING_LINE, ""));
  const prompt = {
    instructions: [...system, ...toolbox.instructions()].filter(Boolean).join("\n\n"),
    input: model.efforts?.length === 0 ? withoutReasoning(history.items) : history.items,
  };
  const { conversationId, cacheKey } = identify(request, sessionId, prompt);

  const reasoning = toReasoning(request, model);
  const include: ResponsesRequest["include"] = reasoning ? ["reasoning.encrypted_content"] : [];
  if (tools.tools?.some(({ type }) => type === "web_search")) include.push("web_search_call.action.sources");

  const body: ResponsesRequest = {
    model: model.slug,
    ...prompt,
    ...tools,
    reasoning,
    include: include.length > 0 ? include : undefined,
    text: toTextField(request),
    prompt_cache_key: cacheKey,
    stream: true,
    store: false,
  };
  if (route.takes.maxOutputTokens && request.max_tokens !== undefined) {
    body.max_output_tokens = Math.max(request.max_tokens, MIN_OUTPUT_TOKENS);
  }
  if (route.takes.sampling && !reasoning) {
    body.temperature = request.temperature ?? undefined;
    body.top_p = request.top_p ?? undefined;
  }
  if (route.takes.priorityTier && request.speed === "fast") body.service_tier = "priority";

  const reply: ReplyContext = {
    id: newId("msg"),
    model: request.model,
    thinking: toDisplay(request),
    stopSequences: request.stop_sequences,
    toolNames: toolbox.names(),
    callIds: new Set(history.calls.keys()),
    isJson: body.text !== undefined,
    maxOutputTokens: body.max_output_tokens,
  };
  return { body, reply, conversationId };
}

/**
 * Translates the body of a Messages request into that of a Responses request.
 *
 * @throws {ProxyError} A 400 that names the field, if the body is not a request that can be served.
 *
 * @example
 * ```ts
 * import { toResponsesRequest } from "@thinkthrough/proxy";
 * import { assertEquals } from "@std/assert";
 *
 * const { body } = toResponsesRequest({
 *   model: "gpt-5.5",
 *   max_tokens: 1024,
 *   output_config: { effort: "max" },
 *   messages: [{ role: "user", content: "Hello" }],
 * });
 * assertEquals(body.reasoning?.effort, "xhigh");
 * ```
 */
export function toResponsesRequest(body: unknown, options: TranslateOptions = {}): Translation {
  const request = parseMessagesRequest(body);
  const model = modelByName(options.model ?? request.model);
  return translate(request, model, ROUTES[options.route ?? "api"], options.sessionId);
}
