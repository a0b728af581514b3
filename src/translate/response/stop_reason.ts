import { badUpstream } from "../../protocol/proxy_error.ts";
import type { StopReason } from "../../protocol/messages/reply.ts";
import type { EndedResponse } from "../../protocol/responses/events.ts";
import type { Findings } from "./items/item.ts";

/** Why the upstream ended its reply. Throws where no stop reason would be true. */
export function toStopReason(response: EndedResponse, incomplete: boolean, findings: Findings): StopReason {
  if (incomplete) {
    const reason = response.incomplete_details?.reason || "max_output_tokens";
    if (reason === "max_output_tokens" || reason === "max_tokens") return "max_tokens";
    if (reason === "content_filter") return "refusal";
    throw badUpstream(`The upstream left its reply incomplete (${reason}).`);
  }
  if (findings.brokenCall === "cut") return "max_tokens";
  // Clients would guess at the arguments, and run the tool with a part of them.
  if (findings.brokenCall) throw badUpstream("The model made a tool call without a name or valid JSON arguments.");
  if (findings.callIds.size > 0) return "tool_use";
  if (findings.refused) return "refusal";
  return response.end_turn === false ? "pause_turn" : "end_turn";
}
