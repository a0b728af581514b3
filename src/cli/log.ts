import { describeDropped } from "../ledger/wording.ts";
import type { UsageRecord } from "../server/usage_record.ts";
import { TOKEN_FIELDS } from "../translate/usage.ts";
import { printable } from "../util/text.ts";
import type { Quota } from "../transport/quota.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";

export function describeQuota(quota: Quota): string {
  return Object.entries(quota).map(([window, { usedPercent }]) => `${window}:${usedPercent}%`).join(",");
}

/** As ` upstream=local passed_over=plan:usage_limit_reached`, or nothing if the first choice answered. */
function describeSwitch({ upstream, passedOver }: UsageRecord): string {
  if (passedOver.length === 0) return "";
  const passed = passedOver.map(({ upstream, error }) => `${upstream}:${error}`);
  return printable(` upstream=${upstream} passed_over=${passed}`);
}

/** One line for a request. A count that the upstream did not report shows as `?`. */
export function toLogLine(record: UsageRecord): string {
  const { requestedModel, model, usage, quota, withheld } = record;
  const names = requestedModel === model ? model : `${requestedModel}→${model}`;
  const tokens = TOKEN_FIELDS.map(([field, label]) => `${label}=${usage[field] ?? "?"}`).join(" ");
  const dropped = describeDropped(record.droppedReasoning);
  const cause = record.outcome === "completed" ? "" : ` ${record.error ?? record.outcome}`;
  return `${new Date(record.time).toISOString()} ${printable(names)} ${record.status}${cause} ` +
    `${Math.round(record.durationMs)}ms ${tokens}${dropped && ` dropped_reasoning=${dropped}`}` +
    `${withheld.length > 0 ? printable(` withheld=${withheld}`) : ""}${describeSwitch(record)}` +
    `${quota ? ` quota=${describeQuota(quota)}` : ""}`;
}

/** One line for a request that did not reach the upstream. These messages are the proxy's own, and quote no prompt. */
export function toRefusalLine({ status, message }: ProxyError): string {
  return `${new Date().toISOString()} refused ${status} ${printable(message)}`;
}
