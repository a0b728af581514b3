import type { Catalogue } from "../models/catalogue.ts";
import type { Model } from "../models/families.ts";

/** Has Claude Code mark its side requests, so that their purpose need not be guessed. */
export const PURPOSE_HINTS = { CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1" };

/**
 * The variables that give Claude Code real model names, so that usage tools price the right model, and the true
 * context window, so that it compacts in time. It would otherwise assume a million tokens. It starts on `chosen`,
 * or else on the main model. Where rules tell Claude's names apart, it keeps those.
 */
export async function modelVariables(catalogue: Catalogue, chosen?: Model): Promise<Record<string, string>> {
  await catalogue.list();
  const [main, small] = [await catalogue.main(), await catalogue.small()];
  const start = catalogue.keepsClaudeNames ? chosen : chosen ?? main;
  return {
    ...start && { ANTHROPIC_MODEL: start.slug },
    ...!catalogue.keepsClaudeNames && {
      ANTHROPIC_DEFAULT_MODEL: main.slug,
      ANTHROPIC_DEFAULT_FABLE_MODEL: main.slug,
      ANTHROPIC_DEFAULT_OPUS_MODEL: main.slug,
      ANTHROPIC_DEFAULT_SONNET_MODEL: main.slug,
      ANTHROPIC_DEFAULT_HAIKU_MODEL: small.slug,
    },
    ...start?.contextWindow && { CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(start.contextWindow) },
  };
}
