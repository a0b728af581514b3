import { localDay } from "../ledger/local_time.ts";
import type { Period } from "../ledger/selection.ts";

function localToday(): Temporal.PlainDate {
  return Temporal.PlainDate.from(localDay(Date.now()));
}

/** A local day from `2027-01-31`, `2027/1/31`, `20270131`, `today`, `yesterday` or `7d`, which is seven days ago. */
function parseDay(text: string): Temporal.PlainDate | undefined {
  const ago = { today: "0", yesterday: "1" }[text] ?? text.match(/^(\d{1,5}) ?d(?:ays?)?$/)?.[1];
  if (ago) return localToday().subtract({ days: Number(ago) });
  const [, year, month, day] = text.match(/^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/) ?? text.match(/^(\d{4})(\d\d)(\d\d)$/) ??
    [];
  return year ? Temporal.PlainDate.from({ year: +year, month: +month, day: +day }, { overflow: "reject" }) : undefined;
}

/** The time that is `5h`, `1.5 hours` or `30m` ago. */
function parseTimeAgo(text: string): number | undefined {
  const [, count, unit] = text.match(/^(\d{1,6}(?:\.\d+)?) ?(h|hrs?|hours?|m|mins?|minutes?)$/i) ?? [];
  // A capital M may mean months.
  if (!count || unit === "M") return undefined;
  return Date.now() - Math.round(Number(count) * (/^h/i.test(unit) ? 3_600_000 : 60_000));
}

function parseBound(flag: "since" | "until", given: string | undefined): number | undefined {
  if (given === undefined) return undefined;
  const text = given.trim();
  try {
    const date = parseDay(text.toLowerCase())?.add({ days: flag === "until" ? 1 : 0 });
    if (date) return new Date(date.year, date.month - 1, date.day).getTime();
    const ago = parseTimeAgo(text);
    if (ago !== undefined) return ago;
    if (/(z|[+-]\d\d:\d\d)$/i.test(text)) return Temporal.Instant.from(text).epochMilliseconds;
    return Date.parse(String(Temporal.PlainDateTime.from(text)));
  } catch {
    const forms =
      'a day as 2027-01-31 (year first), "today", "yesterday" or 7d, or a time as 2027-01-31T14:00, 5h or 30m';
    throw new Error(`--${flag} takes ${forms}, not "${text}".`);
  }
}

/** The period from `--since` to `--until`. A day given as `--until` is included. */
export function parsePeriod(flags: { since?: string; until?: string }): Period {
  const since = parseBound("since", flags.since);
  const until = parseBound("until", flags.until);
  if (since !== undefined && until !== undefined && since >= until) throw new Error("--since is later than --until.");
  return { since, until };
}
