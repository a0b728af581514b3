// OpenAI's prices for the models that @pydantic/genai-prices 0.1.13 lacks, as of January 2027. A test says when the
// package has learnt one, and its row can go.

/** Dollars for a million tokens. */
export interface TokenPrices {
  input: number;
  output: number;
  cache_read?: number;
  cache_write?: number;
}

export const NEWER_MODELS: Record<string, Required<TokenPrices>> = {
  "gpt-6.3-astra": { input: 8, cache_read: 0.4, cache_write: 10, output: 40 },
  "gpt-6.2-astra": { input: 8, cache_read: 0.4, cache_write: 10, output: 40 },
  "gpt-6.2-sol": { input: 2, cache_read: 0.1, cache_write: 2.5, output: 10 },
  "gpt-6.1-terra": { input: 1, cache_read: 0.05, cache_write: 1.25, output: 5 },
};

/** Above this much input, the whole request costs more, by these factors. */
export const LONG_CONTEXT = { above: 272_000, input: 2, output: 1.5 };

/** `fast` is another name for `priority`. */
export const TIER_FACTORS = new Map([["default", 1], ["priority", 2], ["fast", 2]]);

export const DOLLARS_A_SEARCH = 0.01;
