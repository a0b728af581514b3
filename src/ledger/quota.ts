import type { Quota, QuotaWindow } from "../transport/quota.ts";
import type { LedgerReader } from "./reader.ts";
import { HOUR_MS } from "./local_time.ts";

/** An upstream's quota at one time. */
export interface QuotaReading {
  upstream: string;
  time: number;
  quota: Quota;
}

/** What is left of one window. Times are in milliseconds since the epoch, and `null` is unknown. */
export interface Outlook {
  upstream: string;
  window: keyof Quota;
  /** `null` if the window has started anew since it was reported. */
  used_percent: number | null;
  reported_at: number;
  resets_at: number | null;
  percent_an_hour: number | null;
  /** When it is used up at that pace. `null` if that is not before the reset. */
  runs_out_at: number | null;
}

/** Each window's length, and the part of it over which the pace is taken. */
const WINDOWS = {
  "5h": { length: 5 * HOUR_MS, recent: HOUR_MS },
  "7d": { length: 7 * 24 * HOUR_MS, recent: 24 * HOUR_MS },
};

/** Percentages are whole numbers, so a pace over a smaller part of the recent time would be mostly noise. */
const LEAST_SHARE = 1 / 12;

/** Reports of one window differ a little in its reset time. */
const SAME_RESET_S = 600;

function readOne(ledger: LedgerReader, clauses: string, parameters = {}): QuotaReading | undefined {
  const sql = `SELECT upstream, time, quota FROM requests WHERE quota IS NOT NULL ${clauses} LIMIT 1`;
  const [row] = ledger.all<Omit<QuotaReading, "quota"> & { quota: string }>(sql, parameters);
  return row && { ...row, quota: JSON.parse(row.quota) };
}

/** The last reading of each upstream that has given one within the longest window, the latest first. */
export function readLatestQuotas(ledger: LedgerReader, now: number): QuotaReading[] {
  const order = "ORDER BY upstream DESC, time DESC";
  const readings: QuotaReading[] = [];
  for (let reading = readOne(ledger, order); reading;) {
    if (reading.time > now - WINDOWS["7d"].length) readings.push(reading);
    reading = readOne(ledger, `AND upstream < :upstream ${order}`, { upstream: reading.upstream });
  }
  return readings.sort((a, b) => b.time - a.time);
}

/** Percent in a millisecond: over the recent readings or, where those are too few, over the window so far. */
function findPace(ledger: LedgerReader, latest: QuotaReading, name: keyof Quota, now: number): number | null {
  const { length, recent } = WINDOWS[name];
  const { usedPercent, resetsAt } = latest.quota[name]!;
  if (latest.time < now - recent) return 0;
  const start = resetsAt === undefined ? -Infinity : resetsAt * 1000 - length;
  const since = Math.max(now - recent, start);
  const first = readOne(ledger, "AND upstream = :upstream AND time >= :since ORDER BY time", {
    upstream: latest.upstream,
    since,
  });
  const earlier = first?.quota[name];
  if (earlier && isEarlierInWindow(earlier, latest.quota[name]!) && now - first.time >= recent * LEAST_SHARE) {
    return (usedPercent - earlier.usedPercent) / (now - first.time);
  }
  return start > -Infinity && now - start >= recent * LEAST_SHARE ? usedPercent / (now - start) : null;
}

function isEarlierInWindow(earlier: QuotaWindow, later: QuotaWindow): boolean {
  return earlier.usedPercent <= later.usedPercent &&
    Math.abs((earlier.resetsAt ?? 0) - (later.resetsAt ?? 0)) < SAME_RESET_S;
}

/** The outlook of each window of a reading, which is the ledger's or has just come from the upstream. */
export function toOutlooks(ledger: LedgerReader, reading: QuotaReading, now: number): Outlook[] {
  return (["5h", "7d"] as const).filter((window) => reading.quota[window]).map((window) => {
    const { usedPercent, resetsAt } = reading.quota[window]!;
    const known = { upstream: reading.upstream, window, reported_at: reading.time };
    const end = resetsAt === undefined ? reading.time + WINDOWS[window].length : resetsAt * 1000;
    if (end <= now) return { ...known, used_percent: null, resets_at: null, percent_an_hour: null, runs_out_at: null };
    const pace = findPace(ledger, reading, window, now);
    const runsOutAt = usedPercent >= 100 ? now : pace ? Math.round(now + (100 - usedPercent) / pace) : Infinity;
    return {
      ...known,
      used_percent: usedPercent,
      resets_at: resetsAt === undefined ? null : end,
      percent_an_hour: pace === null ? null : Math.round(pace * HOUR_MS * 100) / 100,
      runs_out_at: runsOutAt < end ? runsOutAt : null,
    };
  });
}

/** The outlook of every window that the ledger knows. A fresh reading takes the place of its upstream's last one. */
export function readOutlooks(ledger: LedgerReader, now: number, fresh: QuotaReading[] = []): Outlook[] {
  const stored = readLatestQuotas(ledger, now).filter((a) => !fresh.some((b) => a.upstream === b.upstream));
  return [...fresh, ...stored].flatMap((reading) => toOutlooks(ledger, reading, now));
}
