// A model behind OpenAI's rules for the prefix, from its guides `keep-prefix-unchanged` and `latest-model`:
// a cache that matches from the start, reasoning that is bound to all before it, and arguments compared as bytes.

import { createHash } from "node:crypto";
import { functionsIn, generation } from "./route_rules.ts";
import type { Item, Json, Script } from "./script.ts";

const levels = ["low", "medium", "high", "xhigh"].map((effort) => ({ effort }));
const listed = (slug: string, supports_reasoning_effort_updates: boolean) => (
  { slug, supported_reasoning_levels: levels, supports_reasoning_effort_updates, supports_search_tool: true }
);
export const CATALOGUE = {
  models: [listed("gpt-6.2-sol", true), listed("gpt-6-luna", false), listed("gpt-5.5", false)],
};

/** What the model makes of a request. */
export interface View {
  body: Json;
  effort: string;
  format: Json | undefined;
  /** The tools that it may call, by name. */
  tools: Map<string, Json>;
  /** All the text that it sees. */
  text: string;
}

/** One request, as the server accounts for it. */
export interface Bill extends View {
  replayed: number;
  dropped: number;
  uncached: number;
  /** The tokens that the conversation had never held before, in any place or form. No proxy could pay for fewer. */
  least: number;
}

const tokens = (value: unknown) => Math.ceil((JSON.stringify(value)?.length ?? 0) / 4);
const extend = (prefix: string, piece: unknown) =>
  createHash("sha256").update(prefix + JSON.stringify(piece)).digest("hex");
const nameOf = (tool: Json) => tool.name ?? tool.type;

/** An item as the model reads it, whether it was input or output. */
export function rendered(item: Json): unknown {
  if (item.type === "reasoning") return item.encrypted_content;
  if (item.type === "function_call") return [item.call_id, item.namespace, item.name, item.arguments];
  if (item.type === "web_search_call") return [item.id, item.action.query, item.action.sources];
  if (item.role !== "assistant") return item;
  return [item.phase, typeof item.content === "string" ? item.content : item.content[0].text];
}

function view(body: Json): View | string {
  let [effort, format] = [body.reasoning?.effort, body.text?.format];
  const tools = new Map(functionsIn(body.tools).map((tool) => [nameOf(tool), tool]));
  for (const item of body.input) {
    if (item.type === "additional_tools" || item.type === "tool_search_output") {
      for (const tool of functionsIn(item.tools)) {
        if (tools.has(nameOf(tool))) return "a tool is defined twice";
        tools.set(nameOf(tool), item.type === "additional_tools" ? tool : { namespace: tool.name, ...tool });
      }
    } else if (item.type === "configuration_update") {
      const entry = CATALOGUE.models.find(({ slug }) => slug === body.model);
      if (!entry?.supports_reasoning_effort_updates) return "this model takes no updates";
      effort = item.reasoning?.effort ?? effort;
      if (item.text) format = item.text.format.type === "text" ? undefined : item.text.format;
      for (const reference of item.tools?.remove ?? []) if (!tools.delete(nameOf(reference))) return "no such tool";
      for (const { definition } of item.tools?.add ?? []) tools.set(nameOf(definition), definition);
    } else if (item.type === "function_call" && tools.has(item.name)) {
      if (item.namespace !== tools.get(item.name)!.namespace) return "a call has the wrong namespace";
    }
  }
  const choice = body.tool_choice;
  const allowed: Json[] | undefined = choice === "none" ? [] : choice?.tools ?? (choice?.name && [choice]);
  if (allowed?.some((each) => !tools.has(nameOf(each)) || tools.get(nameOf(each))!.namespace !== each.namespace)) {
    return "tool_choice names no such tool";
  }
  for (const name of tools.keys()) if (allowed && !allowed.some((each) => nameOf(each) === name)) tools.delete(name);
  return { body, effort, format, tools, text: JSON.stringify([body.input, body.instructions]) };
}

/** `write` says what the model answers, and `conversationOf` which conversation a request belongs to. */
export function prefixModel(write: (view: View) => Item[], conversationOf = (_body: Json) => "main") {
  const cache = new Set<string>();
  const known = new Set<string>();
  const bills: Bill[] = [];
  const state = { account: "first" };
  let serial = 0;

  /** The tokens of a piece if the conversation has never held it. Calls and tools count once under their names. */
  function news(body: Json, piece: Json): number {
    if (piece.type === "configuration_update" || piece.type === "tool_search_call") return 0;
    if (piece.tools) return functionsIn(piece.tools).reduce((sum, tool) => sum + news(body, tool), 0);
    const name = piece.type === "function" ? piece.name : piece.type === "function_call" ? piece.call_id : undefined;
    const key = extend(
      conversationOf(body),
      name ?? (piece.role === "assistant" ? (rendered(piece) as [])[1 as never] : rendered(piece)),
    );
    return known.has(key) ? 0 : (known.add(key), tokens(rendered(piece)));
  }

  function respond(body: Json, request: Request): Script | Response {
    const seen = view(body);
    if (typeof seen === "string") {
      return Response.json({ error: { code: "broken_rule", message: seen } }, { status: 400 });
    }
    const isBound = generation(body.model) >= 6.2;
    const cacheKey = request.headers.get("session-id") ?? body.prompt_cache_key;
    const usage = { input_tokens: 0, input_tokens_details: { cached_tokens: 0 }, output_tokens: 100 };
    let prefix = body.model;
    function read(piece: unknown, isInput = true): void {
      prefix = extend(prefix, piece);
      if (isInput) usage.input_tokens += tokens(piece);
      if (isInput && cache.has(cacheKey + prefix)) usage.input_tokens_details.cached_tokens = usage.input_tokens;
      cache.add(cacheKey + prefix);
    }

    const input_transformations = [];
    for (const piece of [body.tools, body.text, body.reasoning?.effort, !isBound && body.instructions]) read(piece);
    for (const item of body.input) {
      const [account, boundTo] = item.encrypted_content?.split(":") ?? [];
      if (account && account !== state.account) {
        const message = `The encrypted content for item ${item.id} could not be verified.`;
        return Response.json({ error: { code: "invalid_encrypted_content", message } }, { status: 400 });
      }
      if (account && isBound && boundTo !== prefix) {
        input_transformations.push({ id: item.id, type: "reasoning", action: "removed", reason: "prefix_mismatch" });
      } else read(rendered(item));
    }
    if (isBound) usage.input_tokens += tokens(body.instructions);
    bills.push({
      ...seen,
      replayed: body.input.filter(({ type }: Json) => type === "reasoning").length,
      dropped: input_transformations.length,
      uncached: usage.input_tokens - usage.input_tokens_details.cached_tokens,
      least: [...functionsIn(body.tools), ...body.input].reduce((sum, piece) => sum + news(body, piece), 0),
    });

    const items = write(seen).map((item, n, all) => {
      const done = { ...item.done };
      if (done.type === "reasoning") done.encrypted_content = `${state.account}:${prefix}:${++serial}`;
      if (done.type === "message") done.phase = n === all.length - 1 ? "final_answer" : "commentary";
      if (done.type === "function_call") {
        if (!seen.tools.has(done.name)) throw new Error(`The model may not call ${done.name}.`);
        done.namespace = seen.tools.get(done.name)!.namespace;
      }
      read(rendered(done), false);
      news(body, done);
      return { ...item, added: { ...item.added, phase: done.phase }, done };
    });
    return { items, usage, end: { model: body.model, input_transformations } };
  }

  const sum = (field: "replayed" | "dropped" | "uncached" | "least") =>
    bills.reduce((sum, bill) => sum + bill[field], 0);
  return { respond, bills, sum, state };
}
