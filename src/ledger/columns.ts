import type { SQLInputValue } from "node:sqlite";
import type { UsageRecord } from "../server/usage_record.ts";
import { forEachCount } from "../translate/usage.ts";
import { type CacheMiss, isCacheable } from "./cache_miss.ts";

function toJsonUnlessEmpty(value: object | null): string | null {
  return value && Object.keys(value).length > 0 ? JSON.stringify(value) : null;
}

const COLUMNS: Record<string, (record: UsageRecord, miss?: CacheMiss) => SQLInputValue> = {
  time: (r) => r.time,
  message_id: (r) => r.id,
  conversation_id: (r) => r.conversationId,
  agent_id: (r) => r.agentId,
  route: (r) => r.route,
  requested_model: (r) => r.requestedModel,
  model: (r) => r.model,
  effort: (r) => r.effort,
  outcome: (r) => r.outcome,
  status: (r) => r.status,
  error: (r) => r.error,
  first_token_ms: (r) => r.firstTokenMs && Math.round(r.firstTokenMs),
  duration_ms: (r) => Math.round(r.durationMs),
  ...forEachCount((field) => (r: UsageRecord) => r.usage[field]),
  web_searches: (r) => r.webSearches,
  purpose: (r) => r.purpose,
  upstream: (r) => r.upstream,
  transport: (r) => r.transport,
  bytes_sent: (r) => r.bytesSent,
  project: (r) => r.project,
  service_tier: (r) => r.serviceTier,
  quota: (r) => toJsonUnlessEmpty(r.quota),
  passed_over: (r) => toJsonUnlessEmpty(r.passedOver),
  withheld: (r) => toJsonUnlessEmpty(r.withheld),
  dropped_reasoning: (r) => toJsonUnlessEmpty(r.droppedReasoning),
  fingerprint: (r) => isCacheable(r) ? JSON.stringify(r.fingerprint) : null,
  miss_cause: (_, miss) => miss?.cause ?? null,
  missed_tokens: (_, miss) => miss?.tokens ?? null,
  cache_write_1h_tokens: (r) => r.hourCacheWrites,
};
const READERS = Object.values(COLUMNS);

export const INSERT = `INSERT INTO requests (${Object.keys(COLUMNS)}) VALUES (${READERS.map(() => "?")})`;

/** The values that {@linkcode INSERT} takes. */
export function toValues(record: UsageRecord, miss: CacheMiss | undefined): SQLInputValue[] {
  return READERS.map((read) => read(record, miss));
}
