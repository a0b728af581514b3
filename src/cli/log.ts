import type { UsageRecord } from "../server/usage_record.ts";
import { printable } from "../util/text.ts";
import type { Quota } from "../transport/quota.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";

export function describeQuota(quota: Quota): string {
  return Object.entries(quota).map(([window, { usedPercent }]) => `${window}:${usedPercent}%`).join(",");
}

/** One line for a request. A count that the upstream did not report shows as `?`. */
export function toLogLine(record: UsageRecord): string {
  const { requestedModel, model, usage, quota } = record;
  const names = requestedModel === model ? model : `${requestedModel}→${model}`;
  const tokens = `input=${usage.input_tokens ?? "?"} cache_read=${usage.cache_read_input_tokens ?? "?"} ` +
    `cache_write=${usage.cache_creation_input_tokens ?? "?"} output=${usage.output_tokens ?? "?"} ` +
    `thinking=${usage.thinking_tokens ?? "?"}`;
  const cause = record.outcome === "completed" ? "" : ` ${record.error ?? record.outcome}`;
  return `${new Date(record.time).toISOString()} ${printable(names)} ${record.status}${cause} ` +
    `${Math.round(record.durationMs)}ms ${tokens}${quota ? ` quota=${describeQuota(quota)}` : ""}`;
}

/** One line for a request that did not reach the upstream. These messages are the proxy's own, and quote no prompt. */
export function toRefusalLine({ status, message }: ProxyError): string {
  return `${new Date().toISOString()} refused ${status} ${printable(message)}`;
}
