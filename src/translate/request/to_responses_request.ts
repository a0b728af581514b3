import { withoutBillingLine } from "../../protocol/messages/billing_line.ts";
import { type Feature, type Model, modelByName } from "../../models/families.ts";
import { featuresOn, type Route, type RouteName, ROUTES } from "../../models/routes.ts";
import { newId } from "../../protocol/ids.ts";
import { type MessagesRequest, parseMessagesRequest } from "../../protocol/messages/request.ts";
import type { Effort, InputItem, ResponsesRequest } from "../../protocol/responses/request.ts";
import { TranslationMemory } from "../memory.ts";
import type { ReplyContext } from "../reply_context.ts";
import { identify, startOfUserTurn, userTurnKey } from "./conversation.ts";
import { textParts } from "./parts.ts";
import { toPrefix } from "./prefix.ts";
import { toDisplay } from "./reasoning.ts";
import type { Issuer } from "./replay.ts";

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

/** A translation, with what the proxy itself needs beside it. */
export interface TranslatedTurn extends Translation {
  /** The effort in force at the end of the input. That at the head of the body may be an earlier one. */
  effort: Effort | undefined;
  /** How many reasoning items were left out because another upstream issued them. */
  foreignReasoning: number;
  /** On a route with turn state: a key for this user turn, and its state if a signature holds it. */
  userTurn?: { key: string; state: string | undefined };
}

/** For whom a request is translated. */
export interface Target {
  model: Model;
  route: Route;
  /** Leaves out all earlier reasoning, for an upstream that could not read it. */
  skipsReasoning?: boolean;
  issuer?: Issuer;
  memory?: TranslationMemory;
}

/** The least `max_output_tokens` that the upstream takes. */
const MIN_OUTPUT_TOKENS = 16;

function joinTexts(texts: string[]): string {
  return texts.filter(Boolean).join("\n\n");
}

/**
 * On OpenAI's models the system prompt is a first developer message, since the newer ones never cache `instructions`.
 * Those count for one turn there, and so suit the texts that may change. Other servers make their one system message
 * from `instructions`.
 */
function placePrompt(
  systemPrompt: string,
  forThisTurn: string[],
  input: InputItem[],
  features: ReadonlySet<Feature>,
): Pick<ResponsesRequest, "instructions" | "input"> {
  const [lasting, fleeting] = features.has("bound_reasoning")
    ? [systemPrompt, joinTexts(forThisTurn)]
    : [joinTexts([systemPrompt, ...forThisTurn]), ""];
  if (!features.has("developer")) return { instructions: lasting || undefined, input };
  const first: InputItem[] = lasting ? [{ type: "message", role: "developer", content: textParts(lasting) }] : [];
  return { instructions: fleeting || undefined, input: first.concat(input) };
}

/** Builds the upstream body from an allow-list: a field that is not named here is not sent. */
export function translateRequest(
  { id, request, sessionId }: { id: string; request: MessagesRequest; sessionId?: string },
  { model, route, skipsReasoning = false, issuer, memory = new TranslationMemory() }: Target,
): TranslatedTurn {
  const features = featuresOn(route, model);
  const prefix = toPrefix(request, { model, features, namespace: route.toolNamespace, skipsReasoning, issuer, memory });
  const { layout, toolFields, wanted, history, toolbox } = prefix;
  const systemPrompt = joinTexts(request.system.map(({ text }) => withoutBillingLine(text)));
  const { conversationId, cacheKey } = identify(request, sessionId, systemPrompt, history.opening);
  const thinking = toDisplay(request);

  const include: ResponsesRequest["include"] = layout.effort ? ["reasoning.encrypted_content"] : [];
  if (wanted.tools.get("web_search")?.type === "web_search") include.push("web_search_call.action.sources");
  const forThisTurn = [...toolbox.instructions(), ...history.turnInstructions];
  const { instructions, input } = placePrompt(systemPrompt, forThisTurn, layout.input, features);
  const { takes } = route;
  const samples = takes.sampling && !layout.effort;
  const body: ResponsesRequest = {
    model: model.slug,
    instructions,
    input,
    tools: toolFields.tools,
    tool_choice: toolFields.tool_choice,
    parallel_tool_calls: toolFields.parallel_tool_calls,
    reasoning: layout.effort && { effort: layout.effort, summary: thinking === "text" ? "auto" : undefined },
    include: include.length > 0 ? include : undefined,
    text: layout.format && { format: layout.format },
    max_output_tokens: takes.maxOutputTokens && request.max_tokens !== undefined
      ? Math.max(request.max_tokens, MIN_OUTPUT_TOKENS)
      : undefined,
    temperature: samples ? request.temperature ?? undefined : undefined,
    top_p: samples ? request.top_p ?? undefined : undefined,
    service_tier: takes.priorityTier && request.speed === "fast" ? "priority" : undefined,
    prompt_cache_key: cacheKey,
    stream: true,
    store: false,
  };

  const reply: ReplyContext = {
    id,
    model: request.model,
    thinking,
    stopSequences: request.stop_sequences,
    toolNames: toolbox.names(),
    callIds: new Set(history.calls.keys()),
    isJson: wanted.format !== undefined,
    maxOutputTokens: body.max_output_tokens,
    notes: prefix.notes,
    needsNotes: prefix.needsNotes,
    bindsReasoning: features.has("bound_reasoning"),
  };
  const start = startOfUserTurn(request.messages);
  const userTurn = route.headers.turnState
    ? { key: userTurnKey(cacheKey, request.messages, start), state: prefix.replay.turnStateAfter(start) }
    : undefined;
  return { body, reply, conversationId, effort: wanted.effort, userTurn, foreignReasoning: prefix.replay.foreign };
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
  const route = ROUTES[options.route ?? "api"];
  const model = modelByName(options.model ?? request.model, route.isPlan);
  const translated = translateRequest({ id: newId("msg"), request, sessionId: options.sessionId }, { model, route });
  return { body: translated.body, reply: translated.reply, conversationId: translated.conversationId };
}
