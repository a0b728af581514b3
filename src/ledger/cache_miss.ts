// Says why a turn did not get from the cache what the turn before it had put there.

import type { Fingerprint } from "../server/fingerprint.ts";
import { type UsageRecord, wholeInput } from "../server/usage_record.ts";
import { WHOLE_INPUT } from "./counts.ts";

export const MISS_CAUSES = {
  upstream: "another upstream answered",
  model: "the model changed",
  compaction: "it was compacted",
  system_prompt: "the system prompt changed",
  tools: "the tools changed",
  effort: "the effort changed",
  history: "the history changed",
  idle: "it was idle too long",
  unknown: "the cause is unknown",
};

export type MissCause = keyof typeof MISS_CAUSES;

export interface CacheMiss {
  cause: MissCause;
  /** The input that was paid in full, though the turn before had sent as much. */
  tokens: number;
}

/** No shorter prefix is cached, and caches match in steps, so a smaller shortfall is no miss. */
const LEAST_TOKENS = 1024;

/** The least time for which OpenAI and Anthropic keep a prefix. */
const CACHE_LIFE_MS = 5 * 60_000;

/** A row of {@linkcode RECENT_TURNS}. */
export interface StoredTurn extends Pick<UsageRecord, "time" | "purpose" | "upstream" | "model" | "effort"> {
  input: number;
  fingerprint: string;
}

type Turn = Omit<StoredTurn, "fingerprint"> & Fingerprint;

/** The latest turns of a conversation and agent. Permission checks have a prefix of their own. */
export const RECENT_TURNS = `
  SELECT time, purpose, upstream, model, effort, ${WHOLE_INPUT} AS input, fingerprint FROM requests
  WHERE fingerprint IS NOT NULL AND conversation_id = ? AND agent_id IS ?
    AND (purpose = 'permission_check') = (? = 'permission_check')
  ORDER BY id DESC LIMIT 4`;

/** Whether a later turn could find this one in the cache, and the upstream would say so. */
export function isCacheable({ usage, purpose }: UsageRecord): boolean {
  const standsAlone = purpose === "title" || purpose === "search" || purpose === "other";
  return usage.cache_read_input_tokens !== null && wholeInput(usage) >= LEAST_TOKENS && !standsAlone;
}

/** Whether the request goes on from that turn, or asks again in its place. */
function follows({ earlier, history }: Fingerprint, before: Turn): boolean {
  return before.history === earlier || before.history === history;
}

/**
 * The first difference that explains the miss. A change of tools or effort often keeps the cache, and loses all of it
 * if it does not, so it is blamed only if nothing was read. A change of history loses only what comes after it.
 */
function findCause(record: UsageRecord, before: Turn): MissCause {
  const { fingerprint } = record;
  const hasReadNothing = record.usage.cache_read_input_tokens! < LEAST_TOKENS;
  const hasNewHistory = !follows(fingerprint, before);
  const wasIdle = record.time - before.time > CACHE_LIFE_MS;
  if (record.upstream !== before.upstream) return "upstream";
  if (record.model !== before.model) return "model";
  if (hasNewHistory && (before.purpose === "compaction" || fingerprint.summary !== before.summary)) return "compaction";
  if (fingerprint.system !== before.system) return "system_prompt";
  if (hasReadNothing && fingerprint.tools !== before.tools) return "tools";
  if (hasReadNothing && record.effort !== before.effort) return "effort";
  if (hasNewHistory && !(hasReadNothing && wasIdle)) return "history";
  return wasIdle ? "idle" : "unknown";
}

/** The miss of a cacheable turn, if it had one. The turns before it, latest first, are read only if it may have. */
export function diagnose(record: UsageRecord, readRecent: () => StoredTurn[]): CacheMiss | undefined {
  const [input, read] = [wholeInput(record.usage), record.usage.cache_read_input_tokens!];
  if (input - read < LEAST_TOKENS) return undefined;
  const recent = readRecent().map((turn): Turn => ({ ...turn, ...JSON.parse(turn.fingerprint) }));
  // A request that ran beside the conversation may have come in between.
  const before = recent.find((turn) => follows(record.fingerprint, turn)) ?? recent.at(0);
  const tokens = Math.min(before?.input ?? 0, input) - read;
  return tokens >= LEAST_TOKENS ? { cause: findCause(record, before!), tokens } : undefined;
}
