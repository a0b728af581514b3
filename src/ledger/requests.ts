import type { UsageRecord } from "../server/usage_record.ts";
import type { MissCause } from "./cache_miss.ts";
import { isPresent } from "./presence.ts";
import { type Billed, costOf, costOfMiss, inputAbove, roundDollars } from "./prices.ts";
import type { LedgerReader } from "./reader.ts";
import { PROJECT, readSpan, type Selection, toCondition, within } from "./selection.ts";

/** What is known of a request from its start. */
export interface RunningRequest {
  time: number;
  message_id: string;
  conversation_id: string;
  agent_id: string | null;
  project: string | null;
  purpose: UsageRecord["purpose"] | null;
  requested_model: string;
}

/** A row of the ledger, with its cost. */
export interface EndedRequest extends RunningRequest, Billed {
  id: number;
  upstream: string | null;
  route: string;
  model: string;
  effort: string | null;
  service_tier: string | null;
  transport: string | null;
  bytes_sent: number | null;
  outcome: UsageRecord["outcome"] | "interrupted";
  status: number;
  error: string | null;
  first_token_ms: number | null;
  duration_ms: number;
  quota: UsageRecord["quota"];
  passed_over: UsageRecord["passedOver"];
  withheld: UsageRecord["withheld"];
  dropped_reasoning: UsageRecord["droppedReasoning"];
  miss_cause: MissCause | null;
  missed_tokens: number | null;
  cost_usd: number | null;
  missed_usd: number | null;
}

export interface Listing extends Selection {
  /** The most requests to give. They are the latest. */
  limit?: number;
  onlyMisses?: boolean;
  /** Only the requests that ended after the one with this id. */
  afterId?: number;
}

type JsonColumn = "quota" | "passed_over" | "withheld" | "dropped_reasoning";
type StoredRequest =
  & Omit<EndedRequest, JsonColumn>
  & Record<JsonColumn | "fingerprint" | "known_project", string | null>;

/** A condition on the ids of the selected requests. It spares a look at all the others. */
function idRange(ledger: LedgerReader, listing: Listing): string {
  if (listing.afterId !== undefined) return `id > ${listing.afterId}`;
  const span = readSpan(ledger, listing);
  return span ? `id BETWEEN ${span.first_id} AND ${span.last_id}` : "FALSE";
}

/** These columns of the listed requests, the latest first. */
export function selectRequests<Row>(ledger: LedgerReader, columns: string, listing: Listing): Row[] {
  const { sql, parameters } = toCondition(listing);
  return ledger.all<Row>(
    `SELECT ${columns} FROM requests AS r
    WHERE ${idRange(ledger, listing)} AND ${within("time", listing.since, listing.until)} AND ${sql}
    ${listing.onlyMisses ? "AND miss_cause IS NOT NULL" : ""} ORDER BY id DESC LIMIT ${listing.limit ?? -1}`,
    parameters,
  );
}

async function toEnded(ledger: LedgerReader, stored: StoredRequest): Promise<EndedRequest> {
  const { fingerprint: _, known_project, ...row } = stored;
  const rates = await ledger.prices.ratesFor({ ...row, input_above: inputAbove(row) });
  return {
    ...row,
    project: known_project,
    quota: JSON.parse(row.quota ?? "null"),
    passed_over: JSON.parse(row.passed_over ?? "[]"),
    withheld: JSON.parse(row.withheld ?? "[]"),
    dropped_reasoning: JSON.parse(row.dropped_reasoning ?? "{}"),
    cost_usd: rates && roundDollars(costOf(row, rates)),
    missed_usd: rates && row.missed_tokens && roundDollars(costOfMiss(row.missed_tokens, row, rates)),
  };
}

/** The listed requests, in the order in which they came. */
export async function readRequests(ledger: LedgerReader, listing: Listing): Promise<EndedRequest[]> {
  const requests: EndedRequest[] = [];
  for (const row of selectRequests<StoredRequest>(ledger, `*, ${PROJECT} AS known_project`, listing)) {
    requests.push(await toEnded(ledger, row));
  }
  return requests.sort((a, b) => a.time - b.time || a.id - b.id);
}

/** The id of the request that ended last, or 0. */
export function readLastId(ledger: LedgerReader): number {
  return ledger.all<{ id: number }>("SELECT coalesce(max(id), 0) AS id FROM requests")[0].id;
}

/** The selected requests that a proxy on this machine is serving now, the oldest first. */
export function readRunning(ledger: LedgerReader, selection: Selection = {}): RunningRequest[] {
  const { sql, parameters } = toCondition(selection);
  const rows = ledger.all<RunningRequest & { owner: string }>(
    `SELECT time, message_id, conversation_id, agent_id, ${PROJECT} AS project, purpose, requested_model, owner
    FROM (SELECT *, requested_model AS model FROM running) AS r
    WHERE ${within("time", selection.since, selection.until)} AND ${sql} ORDER BY time`,
    parameters,
  );
  return rows.filter(({ owner }) => isPresent(ledger.path, owner)).map(({ owner: _, ...request }) => request);
}
