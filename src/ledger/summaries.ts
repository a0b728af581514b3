// Reports are made of summaries: the sums of requests that are alike and fall in one quarter of an hour. A proxy adds
// them in batches, and a request that is in none yet counts as a summary of one.

import type { DatabaseSync } from "node:sqlite";
import { forEachCount } from "../translate/usage.ts";
import { WHOLE_INPUT } from "./counts.ts";

/** Every time zone's days and hours start on a quarter of an hour, so local ones are made of these. */
export const QUARTER_MS = 15 * 60_000;

/** The sizes of input above which some model costs more, from the largest down. */
export const PRICE_STEPS = [272_000, 200_000, 100_000];

const BATCH = 1000;

/** What the requests of a summary have in common. */
const KEYS = {
  quarter: `time / ${QUARTER_MS}`,
  conversation_id: "conversation_id",
  agent_id: "agent_id",
  purpose: "purpose",
  project: "project",
  upstream: "upstream",
  route: "route",
  model: "model",
  effort: "effort",
  service_tier: "service_tier",
  /** The highest step that the input is above, or 0. NULL if the usage is unknown. */
  input_above: `CASE WHEN input_tokens + output_tokens IS NULL THEN NULL
    ${PRICE_STEPS.map((step) => `WHEN ${WHOLE_INPUT} > ${step} THEN ${step}`).join(" ")} ELSE 0 END`,
  miss_cause: "miss_cause",
  failure: "iif(outcome = 'completed', NULL, coalesce(error, outcome))",
};

/** A request that did not report a count adds nothing to its sum, and one to an `unreported` figure. */
export const SUMS = {
  requests: "1",
  ...forEachCount((field) => field),
  /** Output that is known not to be thinking. */
  visible_tokens: "output_tokens - thinking_tokens",
  thinking_unreported: "thinking_tokens IS NULL",
  usage_unreported: "output_tokens IS NULL",
  web_searches: "web_searches",
  missed_tokens: "missed_tokens",
  cache_write_1h_tokens: "cache_write_1h_tokens",
};

/** The columns of a summary, in their table's order: what one request gives, and how those of several are joined. */
const COLUMNS: [name: string, value: string, join?: string][] = [
  ...Object.entries(KEYS),
  ["first_id", "id", "min"],
  ["last_id", "id", "max"],
  ["first_time", "time", "min"],
  ["last_time", "time + duration_ms", "max"],
  ...Object.entries(SUMS).map(([name, value]): [string, string, string] => [name, value, "total"]),
];

/** The id of the last request that is in a summary. */
export const LAST_SUMMED = "(SELECT coalesce(max(last_id), 0) FROM summaries)";

/** Each request as a summary of one. A `WHERE` clause may follow. */
export const SINGLE_REQUESTS = `SELECT ${COLUMNS.map(([name, value]) => `${value} AS ${name}`)} FROM requests`;

const END_OF_BATCH = `SELECT id FROM requests WHERE id > ${LAST_SUMMED} ORDER BY id LIMIT 1 OFFSET ${BATCH - 1}`;

const ADD_BATCH = `
  INSERT INTO summaries SELECT ${COLUMNS.map(([name, , join]) => join ? `${join}(${name})` : name)}
  FROM (${SINGLE_REQUESTS} WHERE id > ${LAST_SUMMED} AND id <= (${END_OF_BATCH})) GROUP BY ${Object.keys(KEYS)}`;

/** About how many requests are in no summary. */
export function countUnsummed(db: DatabaseSync): number {
  return Number(db.prepare(`SELECT max(id) - ${LAST_SUMMED} AS count FROM requests`).get()!.count);
}

/** Sums whole batches, of `most` requests in all. Other processes can write between two of them. */
export function summarize(db: DatabaseSync, most: number): void {
  const batches = Math.floor(Math.min(countUnsummed(db), most) / BATCH);
  if (batches === 0) return;
  const addBatch = db.prepare(ADD_BATCH);
  for (let n = 0; n < batches; n++) addBatch.run();
}
