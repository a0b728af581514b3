import { isObject, type JsonObject } from "../util/json.ts";

/** How much of one of a plan's limits is used. */
export interface QuotaWindow {
  /** From 0 to 100. */
  usedPercent: number;
  /** When the window starts anew, in seconds since the epoch. */
  resetsAt?: number;
}

/** A plan's quota, under Anthropic's names for the short and the long window. */
export type Quota = { "5h"?: QuotaWindow; "7d"?: QuotaWindow };

const DAY_IN_MINUTES = 24 * 60;

function toNumber(value: unknown): number | undefined {
  const number = typeof value === "string" ? parseFloat(value) : value;
  return typeof number === "number" && number >= 0 && number < 1e11 ? number : undefined;
}

function toQuota(field: (window: string, name: string) => unknown): Quota | undefined {
  let quota: Quota | undefined;
  for (const window of ["primary", "secondary"]) {
    const usedPercent = toNumber(field(window, "used-percent"));
    if (usedPercent === undefined) continue;
    const minutes = toNumber(field(window, "window-minutes"));
    if (minutes === 0) continue;
    // On some plans the primary window is the weekly one.
    const isLong = minutes === undefined ? window === "secondary" : minutes > DAY_IN_MINUTES;
    quota = { ...quota, [isLong ? "7d" : "5h"]: { usedPercent, resetsAt: toNumber(field(window, "reset-at")) } };
  }
  return quota;
}

export function quotaOfHeaders(headers: Headers): Quota | undefined {
  return toQuota((window, name) => headers.get(`x-codex-${window}-${name}`));
}

/** A Claude plan's quota, from the headers that {@linkcode toQuotaHeaders} imitates. */
export function quotaOfAnthropicHeaders(headers: Record<string, string>): Quota | undefined {
  return toQuota((window, name) => {
    const prefix = `anthropic-ratelimit-unified-${window === "primary" ? "5h" : "7d"}`;
    if (name === "reset-at") return headers[`${prefix}-reset`];
    return name === "used-percent" ? Math.round(parseFloat(headers[`${prefix}-utilization`]) * 1e4) / 100 : undefined;
  });
}

/** Reads the last `codex.rate_limits` event among these, if there is one. */
export function quotaOfEvents(events: JsonObject[]): Quota | undefined {
  const rate_limits = events.findLast(({ type }) => type === "codex.rate_limits")?.rate_limits;
  if (!isObject(rate_limits)) return undefined;
  return toQuota((window, name) => {
    const fields = rate_limits[window];
    return isObject(fields) ? fields[name.replace("-", "_")] : undefined;
  });
}

/** The quota as the headers from which Claude Code shows a plan's limits. */
export function toQuotaHeaders(quota: Quota | null | undefined, refused = false): Record<string, string> {
  if (!quota) return {};
  const windows = Object.entries(quota);
  const [fullest, { usedPercent, resetsAt }] = windows.reduce((a, b) => b[1].usedPercent > a[1].usedPercent ? b : a);
  const fields = [
    ["status", refused && usedPercent >= 100 ? "rejected" : "allowed"],
    ["representative-claim", fullest === "5h" ? "five_hour" : "seven_day"],
    ["reset", resetsAt],
    ...windows.flatMap(([name, { usedPercent, resetsAt }]) => [
      [`${name}-utilization`, usedPercent / 100],
      [`${name}-reset`, resetsAt],
    ]),
  ].filter(([, value]) => value !== undefined);
  return Object.fromEntries(fields.map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, String(value)]));
}
