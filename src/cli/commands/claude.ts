import { FILE, type ProxyFlags, readSettings } from "../../config/settings.ts";
import { newId } from "../../protocol/ids.ts";
import type { UsageRecord } from "../../server/usage_record.ts";
import { chooseRouteOrOfferLogin } from "../choose_route.ts";
import { chooseUpstreams, passesCredentials } from "../choose_upstreams.ts";
import { GivenSettings } from "../launcher/given_settings.ts";
import { type Invocation, toInvocation } from "../launcher/invocation.ts";
import { ModelWatch } from "../launcher/model_watch.ts";
import { CLAUDE_NAME, LaunchModels } from "../launcher/models.ts";
import { foreseeSession } from "../launcher/session_id.ts";
import { resumeHint } from "../launcher/summary.ts";
import { openProxy } from "../proxy.ts";
import { summarizeRun } from "../run_summary.ts";
import { takeStopSignals, unlessStopping } from "../signals.ts";

export interface ClaudeFlags extends ProxyFlags {
  keepEnv?: string[];
}

const NOT_INSTALLED = "Claude Code is not installed, or `claude` is not on the PATH. " +
  "Install it with `npm install -g @anthropic-ai/claude-code`, and try again.";

async function runClaudeCode({ args, env }: Invocation): Promise<number> {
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

/** Runs Claude Code on a private proxy, and returns its exit code. Nothing is printed while it has the screen. */
export async function claude(args: string[], flags: ClaudeFlags): Promise<number> {
  // A `--model` that names one of Claude Code's slots is for it, and not for the proxy.
  const slot = flags.model && CLAUDE_NAME.test(flags.model) ? flags.model : undefined;
  const settings = readSettings(slot ? { ...flags, model: undefined } : flags);
  const upstreams = await chooseUpstreams(settings, chooseRouteOrOfferLogin);
  for (const { missing } of upstreams.all) if (missing) throw new Error(missing);

  const key = newId("tt");
  const records: UsageRecord[] = [];
  const notes: string[] = [];
  const warn = (message: string): void => void notes.push(message);
  const proxy = openProxy(settings, upstreams, {
    clientKeys: [key],
    onUsage: (record) => records.push(record),
    warn,
  });
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen(): void {} }, proxy.handle);
  server.unref();
  const isInteractive = Deno.stdout.isTerminal() && !args.some((arg) => arg === "-p" || arg === "--print");
  const session = foreseeSession(args);
  const bindsSockets = upstreams.all.some(({ upstream }) =>
    upstream.route !== "anthropic" && upstream.route !== "api" && upstream.transport !== "http"
  );
  proxy.router.prepare(session.id);
  try {
    const models = await LaunchModels.load(proxy.router.catalogue, settings.home);
    using given = new GivenSettings([...bindsSockets ? session.flags : [], ...slot ? ["--model", slot] : [], ...args]);
    await using watch = isInteractive ? new ModelWatch(models, warn) : undefined;
    const invocation = await toInvocation({
      settings,
      proxy,
      url: `http://127.0.0.1:${server.addr.port}`,
      key,
      passesCredentials: upstreams.all.some(passesCredentials),
      models,
      watch,
      given,
      // The file's model is only the default, over which a choice in `/model` wins.
      pinnedModel: slot ?? (settings.inEffect.model.source === FILE ? undefined : settings.model),
      keptVariables: flags.keepEnv ?? [],
    });
    return await runClaudeCode(invocation);
  } finally {
    await proxy.close();
    for (const line of [...isInteractive ? resumeHint(records, flags) : [], ...notes, ...await summarizeRun(records)]) {
      console.error(line);
    }
  }
}
