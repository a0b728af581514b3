import type { ThinkingDisplay } from "../reply_context.ts";
import type { MessagesRequest } from "../../protocol/messages/request.ts";
import { type Effort, EFFORTS, type ResponsesRequest } from "../../protocol/responses/request.ts";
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

/** The latest stated effort, else the one that the budget implies, else `medium` if thinking is on. */
function askedEffort(request: MessagesRequest): Effort | undefined {
  let stated = request.output_config?.effort;
  for (const message of request.messages) {
    if (message.role === "system") stated = message.output_config?.effort ?? stated;
  }
  if (stated || toDisplay(request) === "none") return stated ?? undefined;
  const budget = request.thinking?.budget_tokens;
  return budget ? effortOfBudget(budget) : "medium";
}

/** The `reasoning` field. Codex models cannot stop reasoning, so a request for none gets their least effort. */
export function toReasoning(request: MessagesRequest, { efforts }: Model): ResponsesRequest["reasoning"] {
  const asked = askedEffort(request);
  const ceiling = asked ? EFFORTS.indexOf(asked) : -1;
  const effort = efforts ? efforts.findLast((offered) => EFFORTS.indexOf(offered) <= ceiling) ?? efforts[0] : asked;
  return effort && { effort, summary: toDisplay(request) === "text" ? "auto" : undefined };
}
