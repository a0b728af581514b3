import type { ThinkingDisplay } from "../reply_context.ts";
import type { MessagesRequest } from "../../protocol/messages/request.ts";
import { type Effort, EFFORTS } from "../../protocol/responses/request.ts";
import { isObject } from "../../util/json.ts";
import type { Model } from "../../models/families.ts";

export function toDisplay({ thinking }: MessagesRequest): ThinkingDisplay {
  if (!thinking || thinking.type === "disabled") return "none";
  return thinking.display === "omitted" ? "signature" : "text";
}

function effortOfBudget(tokens: number): Effort {
  if (tokens < 4096) return "low";
  if (tokens < 16_384) return "medium";
  return tokens < 32_768 ? "high" : "xhigh";
}

/** Claude Code asks for a session's title with no thinking but at high effort, which here would mean long reasoning. */
function isForSessionTitle({ output_config, thinking, tools, metadata }: MessagesRequest): boolean {
  const properties = output_config?.format?.schema.properties;
  return isObject(properties) && "title" in properties && !thinking && tools.length === 0 &&
    metadata?.user_id?.includes('"session_id"') === true;
}

/** The effort that the request itself states, else the one that its budget implies, else `medium` if it thinks. */
export function requestedEffort(request: MessagesRequest): Effort | undefined {
  if (isForSessionTitle(request)) return undefined;
  const stated = request.output_config?.effort;
  if (stated || toDisplay(request) === "none") return stated ?? undefined;
  const budget = request.thinking?.budget_tokens;
  return budget ? effortOfBudget(budget) : "medium";
}

/** The nearest effort that a model takes. Codex models cannot stop reasoning, so no effort means their least. */
export function clampEffort(asked: Effort | undefined, { efforts }: Model): Effort | undefined {
  const ceiling = asked ? EFFORTS.indexOf(asked) : -1;
  return efforts ? efforts.findLast((offered) => EFFORTS.indexOf(offered) <= ceiling) ?? efforts[0] : asked;
}
