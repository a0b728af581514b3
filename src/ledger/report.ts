import { existsSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { forEachCount } from "../translate/usage.ts";
import { BUSY_MS } from "./ledger_file.ts";
import { readVersion } from "./schema.ts";

/** A request that did not report a count adds nothing to its sum, and one to the last two figures. */
const SUMS = {
  requests: "count(*)",
  ...forEachCount((field) => `total(${field})`),
  /** Output that is known not to be thinking. */
  visible_tokens: "total(output_tokens - thinking_tokens)",
  thinking_unreported: "count(*) - count(thinking_tokens)",
  usage_unreported: "count(*) - count(output_tokens)",
};

export type Sums = Record<keyof typeof SUMS, number>;
export type Row = Sums & { key: string };

export interface Report {
  total: Sums;
  rows: Row[];
}

/** In milliseconds since the epoch. `until` is not included. */
export interface Period {
  since?: number;
  until?: number;
}

/** Every time zone's day starts on a quarter of an hour, so SQLite can sum those, and local days are made of them. */
const QUARTER_MS = 15 * 60_000;

export function localDay(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

const GROUPINGS = {
  day: { sql: `time / ${QUARTER_MS}`, toKey: (quarter: unknown) => localDay(Number(quarter) * QUARTER_MS) },
  model: { sql: "model", toKey: String },
  conversation: { sql: "conversation_id", toKey: String },
  effort: { sql: "model || coalesce(', ' || effort, '')", toKey: String },
};

export type Grouping = keyof typeof GROUPINGS;

const FIELDS = Object.keys(SUMS) as (keyof Sums)[];

function add(rows: Sums[]): Sums {
  return Object.fromEntries(FIELDS.map((field) => [field, rows.reduce((sum, row) => sum + row[field], 0)])) as Sums;
}

/** All input: fresh, read from the cache and written to it. */
export function wholeInput(sums: Sums): number {
  return sums.input_tokens + sums.cache_read_input_tokens + sums.cache_creation_input_tokens;
}

/** The share of input that came from the cache, or `null` without input. */
export function cacheHitRate(sums: Sums): number | null {
  return wholeInput(sums) > 0 ? sums.cache_read_input_tokens / wholeInput(sums) : null;
}

function query(path: string, by: Grouping, { since = -Infinity, until = Infinity }: Period): Row[] {
  using db = new DatabaseSync(path, { readOnly: true, timeout: BUSY_MS });
  if (readVersion(db) === 0) return [];
  const sums = FIELDS.map((field) => `${SUMS[field]} AS ${field}`);
  const sql = `SELECT ${GROUPINGS[by].sql} AS key, ${sums} FROM requests WHERE time >= ? AND time < ? GROUP BY key`;
  return db.prepare(sql).all(since, until) as unknown as Row[];
}

/** Sums the ledger, which is only read. Days come in their order, and other rows with the most output first. */
export function readReport(path: string, by: Grouping, period: Period = {}): Report {
  let found: Row[];
  try {
    found = existsSync(path) ? query(path, by, period) : [];
  } catch (cause) {
    throw new Error(`Cannot read the ledger ${path}: ${(cause as Error).message}.`, { cause });
  }
  const groups = Map.groupBy(found, ({ key }) => GROUPINGS[by].toKey(key));
  const rows = Array.from(groups, ([key, parts]) => parts.length > 1 ? { key, ...add(parts) } : { ...parts[0], key });
  if (by !== "day") rows.sort((a, b) => b.output_tokens - a.output_tokens);
  return { total: add(rows), rows };
}
