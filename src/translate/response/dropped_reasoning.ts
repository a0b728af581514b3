import type { EndedResponse } from "../../protocol/responses/events.ts";

/** Counts by reason the reasoning items that did not reach the model: those left out, and those that it dropped. */
export function addDroppedReasoning(leftOut: Record<string, number>, response: EndedResponse): Record<string, number> {
  if (!response.input_transformations) return leftOut;
  const counts = new Map(Object.entries(leftOut));
  for (const { type, action, reason } of response.input_transformations) {
    // A reason goes into the log, so it must be no more than a name.
    const name = /^[a-z_]{1,40}$/.test(reason) ? reason : "other";
    if (type === "reasoning" && action === "removed") counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return Object.fromEntries(counts);
}
