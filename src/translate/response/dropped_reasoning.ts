import type { EndedResponse } from "../../protocol/responses/events.ts";

/** How many reasoning items the upstream kept from the model, by its reason for that. */
export function countDroppedReasoning(response: EndedResponse | undefined): Record<string, number> {
  const removed = response?.input_transformations?.filter(({ type, action }) =>
    type === "reasoning" && action === "removed"
  );
  // A reason goes into the log, so it must be no more than a name.
  const byReason = Map.groupBy(removed ?? [], ({ reason }) => /^[a-z_]{1,40}$/.test(reason) ? reason : "other");
  return Object.fromEntries(byReason.entries().map(([reason, items]) => [reason, items.length]));
}
