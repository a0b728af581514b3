import { join } from "node:path";
import { isLoopback } from "../server/access.ts";
import { chatgptLogin } from "../auth/chatgpt.ts";
import { codexLogin } from "../auth/codex.ts";
import type { Login } from "../auth/login.ts";
import type { Rule } from "../backends/rules.ts";
import type { RouteName } from "../models/routes.ts";
import { parseSecret } from "../transport/upstream.ts";
import { type Config, readConfig, type UpstreamTable } from "./config_file.ts";
import { tidy } from "../util/tidy.ts";
import { env, folders } from "./environment.ts";
import { forEachSetting, type SettingKey, SETTINGS, type SettingValues } from "./schema.ts";

/** The flags of every command that runs a proxy. */
export interface ProxyFlags {
  route?: string;
  upstream?: string;
  transport?: string;
  model?: string;
  smallModel?: string;
  header?: string[];
  ledger?: boolean;
}

/** The value in effect of each setting, and the flag, variable or file that gave it, if one did. */
export type InEffect = { [Key in SettingKey]: { value?: SettingValues[Key]; source?: string } };

export type Logins = Record<"chatgpt" | "codex", Login>;

export interface Settings {
  /** The route, if the user chose one, and by what. */
  chosen?: { route: RouteName; by: string };
  /** From `--upstream`, for the chosen route. */
  baseUrl?: URL;
  /** From `OPENAI_API_KEY` and `OPENAI_BASE_URL`, for the `api` route alone. */
  api: { key?: string; baseUrl?: string };
  model?: string;
  smallModel?: string;
  transport?: SettingValues["transport"];
  headers: Record<string, string>;
  /** The file's upstreams and rules, unless a flag or a variable has chosen one upstream in their place. */
  routing?: { upstreams: Record<string, UpstreamTable>; rules: Rule[] };
  /** Where each value came from. */
  inEffect?: InEffect;
  home: string;
  logins: Logins;
  /** Absent with `--no-ledger`. */
  ledgerPath?: string;
}

export function ledgerPath(): string {
  return join(folders().home, "ledger.sqlite");
}

export function readLogins(): Logins {
  const url = URL.parse(env("THINKTHROUGH_AUTH_URL") ?? "https://auth.openai.com");
  if (url?.protocol !== "https:" && !(url?.protocol === "http:" && isLoopback(url.hostname))) {
    throw new Error("THINKTHROUGH_AUTH_URL must start with https://, or with http:// on loopback.");
  }
  const authUrl = url.href.replace(/\/+$/, "");
  const { home, codexHome } = folders();
  return { chatgpt: chatgptLogin(home, authUrl), codex: codexLogin(codexHome, authUrl) };
}

/** The source of a value that the file gave. */
export const FILE = "config.toml";

/** A flag wins over its variable, and that over the file. */
function readInEffect(flags: object, config: Config): InEffect {
  return forEachSetting((key) => {
    const setting = SETTINGS[key];
    const flag = Reflect.get(flags, key.replace(/_(.)/, (_, letter) => letter.toUpperCase()));
    // The only flag with no value is `--no-ledger`, for whose absence the parser gives `true`.
    if (flag === false) return { value: false, source: `--no-${key}` };
    const given = [
      [`--${key.replace("_", "-")}`, typeof flag === "string" ? tidy(flag) : flag === true ? undefined : flag],
      "variable" in setting ? [setting.variable, env(setting.variable)] : [],
    ].find(([, value]) => value !== undefined);
    if (given) return { value: setting.read(given[1], given[0]), source: given[0] };
    if (key in config.values) return { value: config.values[key], source: FILE };
    return { value: "default" in setting ? setting.default : undefined };
  }) as InEffect;
}

/** A plan's token goes to another URL than its own only if one source names both. */
function readRoute({ route, upstream }: InEffect): Pick<Settings, "chosen" | "baseUrl"> {
  const baseUrl = upstream.value;
  if (!route.value) return { chosen: baseUrl && { route: "api", by: upstream.source! }, baseUrl };
  const chosen = { route: route.value, by: route.source! };
  if (!baseUrl || route.value === "api") return { chosen, baseUrl };
  if (upstream.source === FILE) return { chosen, baseUrl: route.source === FILE ? baseUrl : undefined };
  if (route.source === "--route") return { chosen, baseUrl };
  if (route.source === FILE) return { chosen: { route: "api", by: upstream.source! }, baseUrl };
  throw new Error(
    `${route.source} is ${route.value}, but a plan's token goes to another URL only if --route is given beside ` +
      `--upstream. Add --route api, or --route ${route.value} if you trust that URL with your login.`,
  );
}

export function readHeaders(lines: string[]): Record<string, string> {
  return Object.fromEntries(
    lines.flatMap((line) => tidy(line) ?? []).map((line) => {
      const colon = line.indexOf(":");
      if (colon < 1) throw new Error('A header is written "Name: value", in --header and in THINKTHROUGH_HEADERS.');
      return [line.slice(0, colon).trim(), tidy(line.slice(colon + 1)) ?? ""];
    }),
  );
}

/** The variables that config.toml names, for an upstream's key or headers. */
export function secretVariables({ routing }: Settings): string[] {
  return Object.values(routing?.upstreams ?? {}).flatMap((table) =>
    [table.api_key_env ?? [], table.headers_env ?? []].flat()
  );
}

/** Throws an error that names the setting at fault. */
export function readSettings(flags: ProxyFlags): Settings & { inEffect: InEffect } {
  const config = readConfig();
  const inEffect = readInEffect(flags, config);
  const { chosen, baseUrl } = readRoute(inEffect);
  const key = env("OPENAI_API_KEY");
  return {
    inEffect,
    chosen,
    baseUrl,
    api: { key: key && parseSecret(key, "OPENAI_API_KEY"), baseUrl: env("OPENAI_BASE_URL") },
    model: inEffect.model.value,
    smallModel: inEffect.small_model.value,
    transport: inEffect.transport.value,
    headers: readHeaders([...env("THINKTHROUGH_HEADERS")?.split("\n") ?? [], ...flags.header ?? []]),
    routing: chosen || config.rules.length === 0 ? undefined : config,
    home: folders().home,
    logins: readLogins(),
    ledgerPath: inEffect.ledger.value ? ledgerPath() : undefined,
  };
}
