import type { StopReason } from "../../protocol/messages/reply.ts";
import { badUpstream } from "../../protocol/proxy_error.ts";
import type { EndedResponse } from "../../protocol/responses/events.ts";
import { toTokenCounts } from "../usage.ts";
import type { Draft } from "./draft.ts";

/**
 * The stop reason of a reply that was cut short, or `undefined` for one that the model ended. Not every server says
 * so: llama.cpp reports `completed` when it has reached the cap. Throws where no stop reason would be true.
 */
export function reasonForCut(
  response: EndedResponse,
  drafts: readonly Draft[],
  maxOutputTokens: number | undefined,
): StopReason | undefined {
  if (response.status === "incomplete") {
    const reason = response.incomplete_details?.reason || "max_output_tokens";
    if (reason === "max_output_tokens" || reason === "max_tokens") return "max_tokens";
    if (reason === "content_filter") return "refusal";
    throw badUpstream(`The upstream left its reply incomplete (${reason}).`);
  }
  const hasCutCall = drafts.some(({ final }) => final?.type === "function_call" && final.status === "incomplete");
  return hasCutCall || toTokenCounts(response.usage).output_tokens === maxOutputTokens ? "max_tokens" : undefined;
}

/** The stop reason of a reply that the model ended. */
export function reasonForEnd(response: EndedResponse, hasCalls: boolean, hasRefused: boolean): StopReason {
  if (hasCalls) return "tool_use";
  if (hasRefused) return "refusal";
  return response.end_turn === false ? "pause_turn" : "end_turn";
}
