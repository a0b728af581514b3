import { findTokens, type Login } from "../../auth/login.ts";
import type { UsageRecord } from "../../server/usage_record.ts";
import { printable } from "../../util/text.ts";
import type { Catalogue } from "../../models/catalogue.ts";
import { NAME, VERSION } from "../../util/version.ts";
import { chooseRoute, describeRoute, type RouteChoice } from "../choose_route.ts";
import { modelVariables } from "../claude_env.ts";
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
  const variables = await modelVariables(catalogue);
  const window = variables.CLAUDE_CODE_MAX_CONTEXT_TOKENS ?? "unknown";
  show("", `main ${variables.ANTHROPIC_MODEL} (window ${window}), small ${variables.ANTHROPIC_DEFAULT_HAIKU_MODEL}`);
  return variables.ANTHROPIC_MODEL;
}

async function checkUpstream(settings: Settings, choice: RouteChoice): Promise<boolean> {
  const probe = new Probe();
  let record: UsageRecord | undefined;
  let isWell = true;
  const fail = (problem: string): void => {
    show("FAILED", problem);
    isWell = false;
  };
  const tapped = { ...choice.upstream, fetch: probe.fetch };
  const proxy = openProxy(settings, tapped, { clientKeys: "none", onUsage: (r) => record = r, warn: fail });

  const model = await checkModels(proxy.catalogue);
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
  const choice = await chooseRoute(settings);
  show("Route", describeRoute(choice));
  show("chatgpt", await describeLogin(settings.logins.chatgpt));
  show("codex", await describeLogin(settings.logins.codex));
  show("api", `OPENAI_API_KEY is ${settings.api.key ? "set" : "not set"}`);
  if (env("HTTPS_PROXY") ?? env("https_proxy")) show("Network", "through HTTPS_PROXY");
  if (choice.missing) {
    show("FAILED", choice.missing);
    return 1;
  }
  return await checkUpstream(settings, choice) ? 0 : 1;
}
