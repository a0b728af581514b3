import { tidy } from "../util/tidy.ts";

/** Variables that would send Claude Code elsewhere or to another model. */
const OTHER_PROVIDERS =
  /^(ANTHROPIC_(UNIX_SOCKET|MODEL|SMALL_FAST_MODEL)|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\w+|GATEWAY\w*))$/;

const CLAUDE_CREDENTIALS = /^(ANTHROPIC_API_KEY|CLAUDE_CODE_OAUTH_TOKEN)$/;

const OWN_SECRETS = /^(OPENAI_API_KEY|THINKTHROUGH_(HEADERS|API_KEY))$/i;

/** A shorter value, such as a team's name in a header, may stand in other variables by chance. */
const MIN_TELLING_LENGTH = 12;

export interface ChildOptions {
  /** The variables that point Claude Code at the proxy. */
  own: Record<string, string>;
  /** What the proxy signs its requests with. */
  secrets: string[];
  /** The names of the variables that the user passes on, though they hold a secret. */
  kept: string[];
  /** The names of more variables that hold one. */
  withheld: string[];
  /** Whether an upstream takes Claude Code's own credentials. Otherwise, they must not come here. */
  passesCredentials: boolean;
}

/**
 * Claude Code's environment. Any command that it runs can print a variable into the transcript and the next prompt,
 * so it gets none that holds a secret of the proxy's, under whatever name.
 */
export function toChildEnvironment(
  { own, secrets, kept, withheld, passesCredentials }: ChildOptions,
): Record<string, string> {
  const inherited = Deno.env.toObject();
  const telling = secrets.filter(({ length }) => length >= MIN_TELLING_LENGTH);
  const isWithheld = (name: string, value: string): boolean =>
    OWN_SECRETS.test(name) || withheld.includes(name) || telling.includes(tidy(value) ?? "") ||
    (name === "OPENAI_BASE_URL" && value.includes("?"));
  const passed = Object.entries(inherited)
    .filter(([name]) => !OTHER_PROVIDERS.test(name) && (passesCredentials || !CLAUDE_CREDENTIALS.test(name)))
    .filter(([name, value]) => kept.includes(name) || !isWithheld(name, value));

  const bypassed = inherited.no_proxy ?? inherited.NO_PROXY;
  const noProxy = [bypassed, "127.0.0.1"].filter(Boolean).join();
  return {
    ...Object.fromEntries(passed),
    // A star stands for every host only while it stands alone.
    ...bypassed !== "*" && { NO_PROXY: noProxy, no_proxy: noProxy },
    ...own,
    // A window that the user has set is their own knowledge or wish.
    ...inherited.CLAUDE_CODE_MAX_CONTEXT_TOKENS &&
      { CLAUDE_CODE_MAX_CONTEXT_TOKENS: inherited.CLAUDE_CODE_MAX_CONTEXT_TOKENS },
  };
}
