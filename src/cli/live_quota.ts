import { type ProxyFlags, readSettings } from "../config/settings.ts";
import type { QuotaReading } from "../ledger/quota.ts";
import { ROUTES } from "../models/routes.ts";
import { valueAt } from "../protocol/messages/unchecked.ts";
import { callJson } from "../transport/json_call.ts";
import { type Quota, quotaOfEvents } from "../transport/quota.ts";
import { parseBaseUrl, resolveUpstream, type UpstreamOptions } from "../transport/upstream.ts";
import { chooseUpstreams } from "./choose_upstreams.ts";

const TIMEOUT_MS = 5000;

/** The answer has the facts of a `codex.rate_limits` event, under other names. */
function toQuota(answer: unknown): Quota | undefined {
  const [primary, secondary] = ["primary_window", "secondary_window"].map((window) => {
    const field = (name: string): unknown => valueAt(answer, "rate_limit", window, name);
    const minutes = Number(field("limit_window_seconds")) / 60;
    return { used_percent: field("used_percent"), window_minutes: minutes, reset_at: field("reset_at") };
  });
  return quotaOfEvents([{ type: "codex.rate_limits", rate_limits: { primary, secondary } }]);
}

/** The `codex` route tells the quota for free, at a path beside its own on the same server. */
async function askQuota(options: UpstreamOptions): Promise<Quota> {
  const baseUrl = parseBaseUrl(options.baseUrl ?? ROUTES.codex.baseUrl);
  baseUrl.pathname = baseUrl.pathname.replace(/\/codex$/, "");
  const upstream = resolveUpstream({ ...options, baseUrl });
  const quota = toQuota(await callJson(upstream, { path: "/wham/usage", timeoutMs: TIMEOUT_MS }));
  if (!quota) throw new Error("Its answer holds no quota.");
  return quota;
}

/** Asks each chosen upstream that can tell its quota without a request to a model. `warn` hears of those that fail. */
export async function readLiveQuotas(flags: ProxyFlags, warn: (message: string) => void): Promise<QuotaReading[]> {
  const { all } = await chooseUpstreams(readSettings(flags));
  const readings = await Promise.all(all.map(async ({ name: upstream, upstream: options, missing }) => {
    if (options.route !== "codex" || missing) return [];
    try {
      return [{ upstream, quota: await askQuota(options), time: Date.now() }];
    } catch (error) {
      warn(`Cannot ask ${upstream} for its quota. ${(error as Error).message}`);
      return [];
    }
  }));
  return readings.flat();
}
