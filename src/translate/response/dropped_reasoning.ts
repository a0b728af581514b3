import type { EndedResponse } from "../../protocol/responses/events.ts";

/** How many reasoning items did not reach the model, by reason. `leftOut` counts those that the proxy did not send. */
export function countDroppedReasoning(
  response: EndedResponse | undefined,
  leftOut: Record<string, number>,
): Record<string, number> {
  const counts = new Map(Object.entries(leftOut).filter(([, count]) => count > 0));
  for (const { type, action, reason } of response?.input_transformations ?? []) {
    // A reason goes into the log, so it must be no more than a name.
    const name = /^[a-z_]{1,40}$/.test(reason) ? reason : "other";
    if (type === "reasoning" && action === "removed") counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return Object.fromEntries(counts);
}
