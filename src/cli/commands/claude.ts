import { withCommas } from "../../util/text.ts";
import { TOKEN_FIELDS, type TokenCounts } from "../../translate/usage.ts";
import { newId } from "../../protocol/ids.ts";
import { toChildEnvironment } from "../child_environment.ts";
import { chooseRouteOrOfferLogin } from "../choose_route.ts";
import { modelVariables } from "../claude_env.ts";
import { describeDropped } from "../log.ts";
import { openProxy } from "../proxy.ts";
import { takeStopSignals, unlessStopping } from "../signals.ts";
import { type ProxyFlags, readSettings } from "../../config/settings.ts";

export interface ClaudeFlags extends ProxyFlags {
  keepEnv?: string[];
}

/** A `--model` that names one of Claude Code's slots, and so is for it and not for the proxy. */
const SLOT = /^(default|best|fable|opus|sonnet|haiku|claude-)/;

const NOT_INSTALLED = "Claude Code is not installed, or `claude` is not on the PATH. " +
  "Install it with `npm install -g @anthropic-ai/claude-code`, and try again.";

async function runClaudeCode(args: string[], env: Record<string, string>): Promise<number> {
  await unlessStopping();
  let child: Deno.ChildProcess;
  try {
    child = new Deno.Command("claude", { args, env, clearEnv: true }).spawn();
  } catch (cause) {
    throw cause instanceof Deno.errors.NotFound ? new Error(NOT_INSTALLED, { cause }) : cause;
  }
  // A terminal sends its own signals to the child as well. Passing those on would make one Ctrl-C count as two.
  const hasTerminal = [Deno.stdin, Deno.stdout, Deno.stderr].some((stream) => stream.isTerminal());
  using _signals = takeStopSignals((signal) => {
    const cameFromKeyboard = hasTerminal && /^SIG(INT|QUIT|BREAK)$/.test(signal);
    if (!cameFromKeyboard) child.kill(signal);
  });
  return (await child.status).code;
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
export async function claude(args: string[], flags: ClaudeFlags): Promise<number> {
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
    const secrets = [...proxy.secrets, settings.api.key ?? ""];
    return await runClaudeCode([...slot, ...args], toChildEnvironment({ own, secrets, kept: flags.keepEnv ?? [] }));
  } finally {
    await proxy.close();
    if (Object.keys(dropped).length > 0) notes.push(`thinkthrough: reasoning dropped: ${describeDropped(dropped)}`);
    if (usages.length > 0) notes.push(summarize(usages));
    for (const note of notes) console.error(note);
  }
}
