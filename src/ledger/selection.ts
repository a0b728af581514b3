import type { LedgerReader, Query } from "./reader.ts";
import { LAST_SUMMED, QUARTER_MS, SINGLE_REQUESTS } from "./summaries.ts";

/** In milliseconds since the epoch. `until` is not included. */
export interface Period {
  since?: number;
  until?: number;
}

/** Which requests a report is of. */
export interface Selection extends Period {
  /** A model's name, with or without its date. */
  model?: string;
  /** A folder's path, which takes in those below it, or else its last name. */
  project?: { path: string } | { name: string };
  /** A whole id. */
  conversation?: string;
}

/** The project of a row that is called `r`. */
export const PROJECT = "coalesce(r.project, (SELECT project FROM projects WHERE conversation_id = r.conversation_id))";

const SLASHED_PROJECT = `(replace(${PROJECT}, '\\', '/') || '/')`;

const CONDITIONS = {
  model: "(model = :model COLLATE NOCASE OR (lower(model) GLOB '*-2[0-9][0-9][0-9]*' " +
    "AND instr(lower(model), lower(:model) || '-2') = 1))",
  conversation: "conversation_id = :conversation",
  path: `instr(${SLASHED_PROJECT}, :path) = 1`,
  name: `substr(${SLASHED_PROJECT}, -length(:name)) = :name COLLATE NOCASE`,
};

function withSlashes(path: string): string {
  return path.replaceAll("\\", "/").replace(/\/*$/, "/");
}

/** What a row that is called `r` must meet, apart from its time. It may be a request or a summary. */
export function toCondition({ model, conversation, project }: Selection): Query {
  const parameters: Partial<Record<keyof typeof CONDITIONS, string>> = {
    ...model && { model },
    ...conversation && { conversation },
    ...project && ("path" in project ? { path: withSlashes(project.path) } : { name: withSlashes(`/${project.name}`) }),
  };
  const conditions = Object.keys(parameters).map((name) => CONDITIONS[name as keyof typeof CONDITIONS]);
  return { sql: ["TRUE", ...conditions].join(" AND "), parameters };
}

/** The condition that a column is from `least` up to `limit`, where these are finite. */
export function within(column: string, least = -Infinity, limit = Infinity): string {
  const bounds = [least > -Infinity && `${column} >= ${least}`, limit < Infinity && `${column} < ${limit}`];
  return bounds.filter(Boolean).join(" AND ") || "TRUE";
}

/** The summed requests from `since` up to `until`, both in one quarter. Its summaries say where they are. */
function partOfQuarter(since: number, until: number): string[] {
  if (since >= until) return [];
  const summaries = `FROM summaries WHERE quarter = ${Math.floor(since / QUARTER_MS)}`;
  const ids = `id BETWEEN (SELECT min(first_id) ${summaries}) AND (SELECT max(+last_id) ${summaries})`;
  return [`${SINGLE_REQUESTS} WHERE ${ids} AND ${within("time", since, until)}`];
}

/** The `FROM` and `WHERE` clauses for summaries, called `r`, that hold each selected request exactly once. */
export function selectSummaries(selection: Selection): Query {
  const { since = -Infinity, until = Infinity } = selection;
  const [first, limit] = [Math.ceil(since / QUARTER_MS), Math.floor(until / QUARTER_MS)];
  const parts = [
    `SELECT * FROM summaries WHERE ${within("quarter", first, limit)}`,
    `${SINGLE_REQUESTS} WHERE id > ${LAST_SUMMED} AND ${within("time", since, until)}`,
    ...partOfQuarter(since, Math.min(first * QUARTER_MS, until)),
    ...partOfQuarter(Math.max(first, limit) * QUARTER_MS, until),
  ];
  const { sql, parameters } = toCondition(selection);
  return { sql: `FROM (${parts.join(" UNION ALL ")}) AS r WHERE ${sql}`, parameters };
}

/** Where some requests are. Their ids are from `first_id` to `last_id`, and others may be among them. */
export interface Span {
  first_id: number;
  last_id: number;
  /** When the first came. */
  first_time: number;
  /** When the last ended. */
  last_time: number;
}

/** The span of the selected requests, if there are any, and a project that one of them has named. */
export function readSpan(ledger: LedgerReader, selection: Selection): Span & { project: string | null } | undefined {
  const { sql, parameters } = selectSummaries(selection);
  return ledger.all<Span & { project: string | null }>(
    `SELECT min(first_id) AS first_id, max(last_id) AS last_id, min(first_time) AS first_time,
    max(last_time) AS last_time, min(project) AS project ${sql} HAVING count(*) > 0`,
    parameters,
  ).at(0);
}

/** The conversation whose id is the text, or starts with it. If there is none, the text itself is given back. */
export function findConversation(ledger: LedgerReader, text: string): string {
  const starts = "conversation_id >= :text AND conversation_id < :text || char(1114111)";
  const ids = ledger.all<{ id: string }>(
    `SELECT conversation_id AS id ${selectSummaries({}).sql} AND ${starts}
    UNION SELECT conversation_id FROM running WHERE ${starts} ORDER BY id LIMIT 2`,
    { text },
  ).map(({ id }) => id);
  if (ids.length < 2 || ids[0] === text) return ids[0] ?? text;
  throw new Error(`Several conversations start with "${text}", such as ${ids.join(" and ")}. Give more of the id.`);
}
