import { isObject } from "../util/json.ts";
import type { ClaudeUsage, ReplyUsage } from "../protocol/messages/reply.ts";

/** Token counts in Anthropic's terms, with `null` for each one that the upstream did not report. */
export interface TokenCounts {
  /** Input that was neither read from the cache nor written to it. */
  input_tokens: number | null;
  /** Input read from the cache. */
  cache_read_input_tokens: number | null;
  /** Input written to the cache. */
  cache_creation_input_tokens: number | null;
  /** All output, thinking included. */
  output_tokens: number | null;
  /** The part of the output that was thinking. */
  thinking_tokens: number | null;
}

/** The five counts, in the order in which they are shown, each with its short name. */
export const TOKEN_FIELDS: readonly (readonly [field: keyof TokenCounts, label: string])[] = [
  ["input_tokens", "input"],
  ["cache_read_input_tokens", "cache_read"],
  ["cache_creation_input_tokens", "cache_write"],
  ["output_tokens", "output"],
  ["thinking_tokens", "thinking"],
];

/** An object with a value for each of the five counts. */
export function forEachCount<T>(value: (field: keyof TokenCounts) => T): Record<keyof TokenCounts, T> {
  return Object.fromEntries(TOKEN_FIELDS.map(([field]) => [field, value(field)])) as Record<keyof TokenCounts, T>;
}

/** A whole count of at most `ceiling`, or `null` if either is unknown. */
export function count(holder: unknown, key: string, ceiling: number | null = Number.MAX_SAFE_INTEGER): number | null {
  const value = isObject(holder) ? holder[key] : undefined;
  if (typeof value !== "number" || !Number.isFinite(value) || value < 0 || ceiling === null) return null;
  return Math.min(Math.abs(Math.trunc(value)), ceiling);
}

/** Reads a Responses `usage` object. No part exceeds its whole, and what is missing or malformed is `null`. */
export function toTokenCounts(usage: unknown): TokenCounts {
  const { input_tokens_details, output_tokens_details } = isObject(usage) ? usage : {};
  const input = count(usage, "input_tokens");
  const output = count(usage, "output_tokens");
  const read = count(input_tokens_details, "cached_tokens", input);
  const unread = input === null ? null : input - (read ?? 0);
  const written = count(input_tokens_details, "cache_write_tokens", unread);
  return {
    input_tokens: unread === null ? null : unread - (written ?? 0),
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
    output_tokens: output,
    thinking_tokens: count(output_tokens_details, "reasoning_tokens", output),
  };
}

/**
 * Turns a Responses `usage` object into a Messages one, for streamed and whole replies alike.
 * The thinking count is exact or absent: unknown is not zero.
 *
 * @param usage The upstream's `usage`, which may be missing or malformed.
 * @param searches The number of hosted searches made.
 *
 * @example
 * ```ts
 * import { toClaudeUsage } from "@thinkthrough/proxy";
 * import { assertEquals } from "@std/assert";
 *
 * const usage = toClaudeUsage({
 *   input_tokens: 420,
 *   output_tokens: 518,
 *   output_tokens_details: { reasoning_tokens: 163 },
 * });
 * assertEquals(usage.output_tokens, 518);
 * assertEquals(usage.output_tokens_details, { thinking_tokens: 163 });
 * ```
 */
export function toClaudeUsage(usage: unknown, searches = 0): ClaudeUsage {
  const counts = toTokenCounts(usage);
  const result: ClaudeUsage = {
    input_tokens: counts.input_tokens ?? 0,
    cache_creation_input_tokens: counts.cache_creation_input_tokens ?? 0,
    cache_read_input_tokens: counts.cache_read_input_tokens ?? 0,
    output_tokens: counts.output_tokens ?? 0,
  };
  if (counts.thinking_tokens !== null) result.output_tokens_details = { thinking_tokens: counts.thinking_tokens };
  // Claude Code stores zeros for a missing breakdown, and ccusage believes those over the total.
  if (counts.cache_creation_input_tokens) {
    result.cache_creation = {
      ephemeral_5m_input_tokens: counts.cache_creation_input_tokens,
      ephemeral_1h_input_tokens: 0,
    };
  }
  if (searches > 0) result.server_tool_use = { web_search_requests: searches, web_fetch_requests: 0 };
  return result;
}

/** As {@linkcode toClaudeUsage}, with the other fields that a reply must have. */
export function toReplyUsage(usage: unknown, searches = 0): ReplyUsage {
  const counts = toClaudeUsage(usage, searches);
  return Object.assign(counts, {
    cache_creation: counts.cache_creation ?? null,
    server_tool_use: counts.server_tool_use ?? null,
    fallback_credit: null,
    inference_geo: null,
    iterations: null,
    service_tier: null,
    speed: null,
  });
}
