// How figures are put into words, alike in the terminal and on the page.

import { homedir } from "node:os";
import { withCommas } from "../util/text.ts";
import { localDay, localTime } from "./local_time.ts";
import type { Outlook } from "./quota.ts";
import type { Sums } from "./sums.ts";

type CostField = "cost_usd" | "cost_unknown" | "usage_unreported";

export const UNKNOWN = "–";
export const NO_QUOTA = "No quota has been reported. Only a plan has one.";
export const NOTHING_RUNS = "Nothing is running.";

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${withCommas(count)} ${count === 1 ? noun : nouns}`;
}

export function countOrUnknown(count: number | null): string {
  return count === null ? UNKNOWN : withCommas(count);
}

/** As `950`, `12.3k` or `4.56M`. */
export function roughly(count: number): string {
  const rounded = Number(count.toPrecision(3));
  const power = Math.min(Math.floor(Math.log10(Math.max(rounded, 1)) / 3), 4);
  return `${Number((rounded / 1000 ** power).toPrecision(3))}${["", "k", "M", "B", "T"][power]}`;
}

/** A small sum gets more digits, so that none reads as nothing. */
export function dollars(amount: number | null): string {
  if (amount === null) return UNKNOWN;
  if (amount > 0 && amount < 0.0005) return "<$0.001";
  const [whole, fraction] = amount.toFixed(amount > 0 && amount < 0.9995 ? 3 : 2).split(".");
  return `$${withCommas(Number(whole))}.${fraction}`;
}

/** With a plus if it leaves out requests that have usage and no price. */
export function cost({ cost_usd, cost_unknown, usage_unreported }: Pick<Sums, CostField>): string {
  return dollars(cost_usd) + (cost_usd !== null && cost_unknown > usage_unreported ? "+" : "");
}

/** Only then is it certain that none of the cost was billed. */
export function isAllOnPlan({ requests, plan_requests }: Pick<Sums, "requests" | "plan_requests">): boolean {
  return plan_requests > 0 && plan_requests === requests;
}

/** The cost with what it means, for a sentence. */
export function costInWords(sums: Pick<Sums, CostField | "requests" | "plan_requests">): string {
  if (sums.cost_usd === null) return "cost unknown";
  return isAllOnPlan(sums) ? `the API would have cost ${cost(sums)}` : `${cost(sums)} at API prices`;
}

export function percent(share: number | null, digits = 0): string {
  return share === null ? UNKNOWN : `${(share * 100).toFixed(digits)}%`;
}

/** As `850 ms`, `4.2 s`, `12 min`, `2 h 5 min` or `3 d 4 h`. */
export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_500) return `${(ms / 1000).toFixed(ms < 9950 ? 1 : 0)} s`;
  const minutes = Math.round(ms / 60_000);
  if (minutes < 60) return `${minutes} min`;
  const hours = Math.floor(minutes / 60);
  const [large, small, unit] = hours < 24
    ? [`${hours} h`, minutes % 60, "min"]
    : [`${Math.floor(hours / 24)} d`, hours % 24, "h"];
  return small > 0 ? `${large} ${small} ${unit}` : large;
}

/** As `2027-01-31 14:05`. */
export function dayAndTime(time: number): string {
  return localTime(time).slice(0, 16).replace("T", " ");
}

/** As `at 14:05` today, and as `on Tue at 14:05` on another day of this week. */
export function when(time: number, now: number): string {
  const weekday = localDay(time) === localDay(now) ? "" : `on ${new Date(time).toDateString().slice(0, 3)} `;
  return `${weekday}at ${dayAndTime(time).slice(11)}`;
}

/** A UUID's first group, which `--conversation` takes. Other ids stay whole. */
export function shortId(id: string): string {
  return /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(id) ? id.slice(0, 8) : id;
}

let home: string | undefined;

/** With `~` for the home folder. */
export function shortPath(path: string): string {
  home ??= homedir();
  return path.startsWith(home) && /^([\\/]|$)/.test(path.slice(home.length)) ? `~${path.slice(home.length)}` : path;
}

export function purposeName(purpose: string | null): string {
  return purpose?.replace("_", " ") ?? "unknown";
}

/** As `42% used`. */
export function quotaUsed({ used_percent }: Outlook): string {
  return used_percent === null ? "reset since it was last reported" : `${Math.round(used_percent * 10) / 10}% used`;
}

/** When a window resets, whether it lasts until then and, unless that is news, when it was reported. */
export function quotaOutlook(outlook: Outlook, now: number): string[] {
  const { used_percent, resets_at, runs_out_at, percent_an_hour, reported_at } = outlook;
  const at = (time: number): string => `${when(time, now)} (in ${duration(time - now)})`;
  const pace = runs_out_at !== null
    ? `at this pace it runs out ${at(runs_out_at)}`
    : percent_an_hour !== null && resets_at !== null && "at this pace it lasts";
  return [
    resets_at !== null && `resets ${at(resets_at)}`,
    (used_percent ?? 0) >= 100 ? "used up" : pace,
    now - reported_at > 5 * 60_000 && `reported ${duration(now - reported_at)} ago`,
  ].filter((part) => part !== false);
}

/** Counts by reason, as `prefix_mismatch:3,unreadable:1`. */
export function describeDropped(dropped: Record<string, number>): string {
  return Object.entries(dropped).map(([reason, count]) => `${reason}:${count}`).join(",");
}
