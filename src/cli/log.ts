import type { UsageRecord } from "../server/usage_record.ts";
import { TOKEN_FIELDS } from "../translate/usage.ts";
import { printable } from "../util/text.ts";
import type { Quota } from "../transport/quota.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";

/** Counts by reason, as `prefix_mismatch:3,unreadable:1`. */
export function describeDropped(dropped: UsageRecord["droppedReasoning"]): string {
  return Object.entries(dropped).map(([reason, count]) => `${reason}:${count}`).join(",");
}

export function describeQuota(quota: Quota): string {
  return Object.entries(quota).map(([window, { usedPercent }]) => `${window}:${usedPercent}%`).join(",");
}

/** One line for a request. A count that the upstream did not report shows as `?`. */
export function toLogLine(record: UsageRecord): string {
  const { requestedModel, model, usage, quota } = record;
  const names = requestedModel === model ? model : `${requestedModel}→${model}`;
  const tokens = TOKEN_FIELDS.map(([field, label]) => `${label}=${usage[field] ?? "?"}`).join(" ");
  const dropped = describeDropped(record.droppedReasoning);
  const cause = record.outcome === "completed" ? "" : ` ${record.error ?? record.outcome}`;
  return `${new Date(record.time).toISOString()} ${printable(names)} ${record.status}${cause} ` +
    `${Math.round(record.durationMs)}ms ${tokens}${dropped && ` dropped_reasoning=${dropped}`}` +
    `${quota ? ` quota=${describeQuota(quota)}` : ""}`;
}

/** One line for a request that did not reach the upstream. These messages are the proxy's own, and quote no prompt. */
export function toRefusalLine({ status, message }: ProxyError): string {
  return `${new Date().toISOString()} refused ${status} ${printable(message)}`;
}
