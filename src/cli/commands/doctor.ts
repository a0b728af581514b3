import { findTokens, type Login } from "../../auth/login.ts";
import type { UsageRecord } from "../../server/usage_record.ts";
import { printable } from "../../util/text.ts";
import type { Catalogue } from "../../models/catalogue.ts";
import { NAME, VERSION } from "../../util/version.ts";
import {
  chooseUpstreams,
  describeRule,
  describeUpstream,
  type NamedUpstream,
  passesCredentials,
} from "../choose_upstreams.ts";
import { Router } from "../../backends/router.ts";
import { splitUse } from "../../backends/rules.ts";
import { resolveUpstream } from "../../transport/upstream.ts";
import { env } from "../../config/environment.ts";
import { describeQuota } from "../log.ts";
import { Probe } from "../probe.ts";
import { openProxy } from "../proxy.ts";
import { type ProxyFlags, readSettings, type Settings } from "../../config/settings.ts";

const MODELS_SHOWN = 12;

/** Prints a line that is safe to paste into a bug report: it names no user, in a path or an email address. */
function show(label: string, text: string): void {
  const home = env("HOME") ?? env("USERPROFILE");
  const anonymous = home && home.length > 1 ? text.replaceAll(home, "~") : text;
  console.log(label.padEnd(10) + printable(anonymous.replace(/[\w.+-]+@[\w-]+\.[\w.-]+/g, "[email]")));
}

async function describeLogin(login: Login): Promise<string> {
  const tokens = await findTokens(login).catch((error: Error) => error.message);
  if (typeof tokens === "string") return tokens;
  if (tokens.expiresAt === undefined) return "signed in";
  const minutes = Math.round(tokens.expiresAt / 60 - Date.now() / 60_000);
  return minutes > 0 ? `signed in; the token is good for ${minutes} min` : "signed in; the token is due for a refresh";
}

/** A server that lists no models can still answer, so this check does not fail the run. */
async function checkModels(catalogue: Catalogue): Promise<string> {
  const slugs = (await catalogue.list()).map(({ slug }) => slug);
  const more = slugs.length > MODELS_SHOWN ? `, and ${slugs.length - MODELS_SHOWN} more` : "";
  const unlisted = `not listed, so name one with --model if the default is wrong. ${catalogue.failure?.message ?? ""}`;
  show("Models", catalogue.isListed ? slugs.slice(0, MODELS_SHOWN).join(", ") + more : unlisted);
  const [main, small] = [await catalogue.main(), await catalogue.small()];
  show("", `main ${main.slug} (window ${main.contextWindow ?? "unknown"}), small ${small.slug}`);
  return main.slug;
}

/** Without a WebSocket the proxy is only slower, so this check does not fail the run either. */
async function checkTransport({ upstream }: NamedUpstream): Promise<void> {
  if (upstream.route === "anthropic" || resolveUpstream(upstream).transport === "http") return;
  const router = new Router({ upstream });
  const isOpen = await router.prepare(crypto.randomUUID());
  router.close();
  show("WebSocket", isOpen ? "connected" : "not to be had, so every turn sends its whole history by HTTP");
}

/** `named` is the model that a rule names for it, if one does. */
async function checkUpstream(settings: Settings, choice: NamedUpstream, named?: string): Promise<boolean> {
  const probe = new Probe();
  let record: UsageRecord | undefined;
  let isWell = true;
  const fail = (problem: string): void => {
    show("FAILED", problem);
    isWell = false;
  };
  const tapped = { ...choice, upstream: { ...choice.upstream, fetch: probe.fetch, transport: "http" as const } };
  const proxy = openProxy(settings, { all: [tapped] }, { clientKeys: "none", onUsage: (r) => record = r, warn: fail });

  const main = await checkModels(proxy.router.catalogue);
  const model = named ?? main;
  await checkTransport(choice);
  show("Request", `sending one tiny real request to ${model}, which uses a few tokens`);
  try {
    const messages = [{ role: "user", content: "Reply with the word OK." }];
    const { usage } = await probe.ask(proxy.handle, { model, max_tokens: 256, messages, stream: true });
    show("", `${record!.model} answered in ${Math.round(record!.durationMs)} ms`);
    for (const line of usage) show("", line);
  } catch (error) {
    fail((error as Error).message);
  }
  show("Quota", record?.quota ? `${describeQuota(record.quota)} used` : "not reported");
  await proxy.close();
  return isWell;
}

/** Checks the set-up from end to end, and returns the exit code. */
export async function doctor(flags: ProxyFlags): Promise<number> {
  show("Version", `${NAME} ${VERSION}, Deno ${Deno.version.deno}, ${Deno.build.target}`);
  const settings = readSettings(flags);
  const { all, rules = [] } = await chooseUpstreams(settings);
  for (const choice of all) show("Route", describeUpstream(choice));
  for (const rule of rules) show("Rule", describeRule(rule));
  show("chatgpt", await describeLogin(settings.logins.chatgpt));
  show("codex", await describeLogin(settings.logins.codex));
  show("api", `OPENAI_API_KEY is ${settings.api.key ? "set" : "not set"}`);
  if (env("HTTPS_PROXY") ?? env("https_proxy")) show("Network", "through HTTPS_PROXY");

  const uses = rules.flatMap(({ use }) => use).map(splitUse);
  const own = all.length > 1 ? { ...settings, model: undefined, smallModel: undefined } : settings;
  let isWell = true;
  for (const choice of all) {
    if (all.length > 1) console.log(`\n${choice.name}`);
    const named = uses.find(({ upstream, model }) => upstream === choice.name && model)?.model;
    if (choice.missing) show("FAILED", choice.missing);
    if (passesCredentials(choice)) {
      show("Request", "none is sent, as this upstream takes Claude Code's own credentials");
    } else if (choice.missing || !await checkUpstream(own, choice, named)) isWell = false;
  }
  return isWell ? 0 : 1;
}
