import { wholeInput } from "../server/usage_record.ts";
import type { TokenCounts } from "../translate/usage.ts";

/** All input of a row of `requests`, in SQL. NULL if it is unknown. */
export const WHOLE_INPUT =
  "(input_tokens + coalesce(cache_read_input_tokens, 0) + coalesce(cache_creation_input_tokens, 0))";

/** The share of input that came from the cache, or `null` without input. */
export function cacheHitRate(counts: TokenCounts): number | null {
  const read = counts.cache_read_input_tokens;
  return read !== null && wholeInput(counts) > 0 ? read / wholeInput(counts) : null;
}

/** Thinking as a share of the output whose split is known, or `null` if there is none. */
export function thinkingShare(sums: { thinking_tokens: number; visible_tokens: number }): number | null {
  const output = sums.thinking_tokens + sums.visible_tokens;
  return output > 0 ? sums.thinking_tokens / output : null;
}
