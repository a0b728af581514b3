// What OpenAI's guides and public reports say that each route refuses.

import type { RouteName } from "../../mod.ts";
import type { Json } from "./script.ts";

const PLAN_REJECTS = [
  "max_output_tokens",
  "temperature",
  "top_p",
  "metadata",
  "user",
  "truncation",
  "safety_identifier",
];

/** A model's generation, such as 6.2. It is 0 for one that is not OpenAI's. */
export const generation = (model: string) => Number(model.match(/^gpt-(\d+(\.\d+)?)/)?.[1] ?? 0);

/** The functions in a list of tools, those in namespaces included. */
export const functionsIn = (tools: Json[] = []): Json[] =>
  tools.flatMap((tool) => tool.tools?.map((inner: Json) => ({ ...inner, namespace: tool.name })) ?? [tool]);

/** The first of the route's rules that a request breaks. */
export function violation(route: RouteName, { body, headers }: { body: Json; headers: Headers }): string | undefined {
  const tools: Json[] = body.tools ?? [];
  const input: Json[] = body.input;
  const ofType = (type: string) => input.filter((item) => item.type === type);
  const calls = ofType("function_call");
  const answered = new Set(ofType("function_call_output").map((output) => output.call_id));
  const names = [...functionsIn(tools), ...calls].flatMap((tool) => tool.name ?? []);
  const isUpdate = (item?: Json) => item?.type === "configuration_update";
  const rules: Record<string, boolean> = {
    "stream and store": body.stream === true && body.store === false,
    "zstd only on plans": route !== "api" || !headers.has("content-encoding"),
    "no system role": input.every((item) => item.role !== "system"),
    "names": names.every((name) => /^[a-zA-Z0-9_-]{1,64}$/.test(name)),
    "id lengths": body.prompt_cache_key.length <= 64 && calls.every((call) => call.call_id.length <= 64),
    "an output for each call": calls.every((call) => answered.has(call.call_id)),
    "encrypted reasoning": ofType("reasoning").every((item) => item.encrypted_content),
    "rejected fields": route === "api" || PLAN_REJECTS.every((field) => !(field in body)),
    "tool placement": route !== "chatgpt" || tools.every((tool) => tool.type !== "function"),
    "service tier": route !== "chatgpt" || !body.service_tier,
    "no two updates in a row": !input.some((item, n) => isUpdate(item) && isUpdate(input[n + 1])),
    "no updates or searches on chatgpt": route !== "chatgpt" ||
      !input.some(({ type }) => /^(config|tool_search)/.test(type)),
    "added tools on codex from 5.6 on": route !== "codex" || generation(body.model) >= 5.6 ||
      ofType("additional_tools").length === 0,
    "session header": route === "api" || headers.get("session-id") === body.prompt_cache_key,
    "codex headers": route !== "codex" ||
      (headers.has("chatgpt-account-id") && headers.get("originator") === "thinkthrough" && headers.has("version")),
  };
  return Object.keys(rules).find((rule) => !rules[rule]);
}
