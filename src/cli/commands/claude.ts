import { withCommas } from "../../util/text.ts";
import { TOKEN_FIELDS, type TokenCounts } from "../../translate/usage.ts";
import { newId } from "../../protocol/ids.ts";
import { chooseRouteOrOfferLogin } from "../choose_route.ts";
import { modelVariables } from "../claude_env.ts";
import { describeDropped } from "../log.ts";
import { openProxy } from "../proxy.ts";
import { type ProxyFlags, readSettings } from "../../config/settings.ts";

/** Variables that would send Claude Code elsewhere, or send another service's key here. */
const OTHER_PROVIDERS = new RegExp(
  "^(ANTHROPIC_(API_KEY|UNIX_SOCKET|SMALL_FAST_MODEL)|" +
    "CLAUDE_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|ANTHROPIC_\\w+|GATEWAY\\w*)))$",
);

/** A `--model` that names one of Claude Code's slots, and so is for it and not for the proxy. */
const SLOT = /^(default|best|fable|opus|sonnet|haiku|claude-)/;

const NOT_INSTALLED = "Claude Code is not installed, or `claude` is not on the PATH. " +
  "Install it with `npm install -g @anthropic-ai/claude-code`, and try again.";

function environment(own: Record<string, string>): Record<string, string> {
  const inherited = Deno.env.toObject();
  const bypassed = inherited.no_proxy ?? inherited.NO_PROXY;
  const noProxy = [bypassed, "127.0.0.1"].filter(Boolean).join();
  return {
    ...Object.fromEntries(Object.entries(inherited).filter(([name]) => !OTHER_PROVIDERS.test(name))),
    // Without this, a base URL in the user's settings.json would win over the one given here.
    CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1",
    // A star stands for every host only while it stands alone.
    ...bypassed !== "*" && { NO_PROXY: noProxy, no_proxy: noProxy },
    ...own,
    // A window that the user has set is their own knowledge or wish.
    ...inherited.CLAUDE_CODE_MAX_CONTEXT_TOKENS &&
      { CLAUDE_CODE_MAX_CONTEXT_TOKENS: inherited.CLAUDE_CODE_MAX_CONTEXT_TOKENS },
  };
}

async function runClaudeCode(args: string[], env: Record<string, string>): Promise<number> {
  let child: Deno.ChildProcess;
  try {
    child = new Deno.Command("claude", { args, env, clearEnv: true }).spawn();
  } catch (cause) {
    throw cause instanceof Deno.errors.NotFound ? new Error(NOT_INSTALLED, { cause }) : cause;
  }
  // A terminal sends its own signals to the child as well. Passing those on would make one Ctrl-C count as two.
  const hasTerminal = [Deno.stdin, Deno.stdout, Deno.stderr].some((stream) => stream.isTerminal());
  const signals: Deno.Signal[] = Deno.build.os === "windows" ? ["SIGINT"] : ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"];
  let isRunning = true;
  for (const signal of signals) {
    const cameFromKeyboard = hasTerminal && (signal === "SIGINT" || signal === "SIGQUIT");
    Deno.addSignalListener(signal, () => isRunning && !cameFromKeyboard && child.kill(signal));
  }
  const { code } = await child.status;
  isRunning = false;
  return code;
}

function summarize(usages: TokenCounts[]): string {
  const sum = (field: keyof TokenCounts): string => withCommas(usages.reduce((n, usage) => n + (usage[field] ?? 0), 0));
  const sums = TOKEN_FIELDS.map(([field, label]) => `${sum(field)} ${label.replace("_", " ")}`);
  const unknown = usages.filter(({ thinking_tokens }) => thinking_tokens === null).length;
  return `thinkthrough: ${usages.length} request${usages.length === 1 ? "" : "s"}, ` +
    `${sums.slice(0, -1).join(", ")}, of which ${sums.at(-1)}` +
    (unknown > 0 ? ` (${unknown} reported no thinking count)` : "");
}

/** Runs Claude Code on a private proxy, and returns its exit code. Nothing is printed while it has the screen. */
export async function claude(args: string[], flags: ProxyFlags): Promise<number> {
  const slot = flags.model && SLOT.test(flags.model) ? ["--model", flags.model] : [];
  const settings = readSettings(slot.length > 0 ? { ...flags, model: undefined } : flags);
  const choice = await chooseRouteOrOfferLogin(settings);
  if (choice.missing) throw new Error(choice.missing);

  const key = newId("tt");
  const usages: TokenCounts[] = [];
  const dropped: Record<string, number> = {};
  const notes: string[] = [];
  const proxy = openProxy(settings, choice.upstream, {
    clientKeys: [key],
    onUsage({ usage, droppedReasoning }): void {
      usages.push(usage);
      for (const [reason, count] of Object.entries(droppedReasoning)) dropped[reason] = (dropped[reason] ?? 0) + count;
    },
    warn: (message) => notes.push(message),
  });
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen(): void {} }, proxy.handle);
  server.unref();
  const url = `http://127.0.0.1:${server.addr.port}`;
  try {
    const own = { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: key, ...await modelVariables(proxy.catalogue) };
    return await runClaudeCode([...slot, ...args], environment(own));
  } finally {
    await proxy.close();
    if (Object.keys(dropped).length > 0) notes.push(`thinkthrough: reasoning dropped: ${describeDropped(dropped)}`);
    if (usages.length > 0) notes.push(summarize(usages));
    for (const note of notes) console.error(note);
  }
}
