import type { Catalogue } from "../models/catalogue.ts";

/**
 * The variables that give Claude Code real model names, so that usage tools price the right model, and the true
 * context window, so that it compacts in time. It would otherwise assume a million tokens.
 */
export async function modelVariables(catalogue: Catalogue): Promise<Record<string, string>> {
  await catalogue.list();
  const [main, small] = [await catalogue.main(), await catalogue.small()];
  return {
    ANTHROPIC_MODEL: main.slug,
    ANTHROPIC_DEFAULT_FABLE_MODEL: main.slug,
    ANTHROPIC_DEFAULT_OPUS_MODEL: main.slug,
    ANTHROPIC_DEFAULT_SONNET_MODEL: main.slug,
    ANTHROPIC_DEFAULT_HAIKU_MODEL: small.slug,
    ...main.contextWindow && { CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(main.contextWindow) },
  };
}
