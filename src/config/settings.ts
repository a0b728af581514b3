import { join } from "node:path";
import { isLoopback } from "../server/access.ts";
import { chatgptLogin } from "../auth/chatgpt.ts";
import { codexLogin } from "../auth/codex.ts";
import type { Login } from "../auth/login.ts";
import { parseRouteName, type RouteName } from "../models/routes.ts";
import { parseBaseUrl, parseSecret } from "../transport/upstream.ts";
import { env, folders, tidy } from "./environment.ts";

/** The flags of every command that runs a proxy. */
export interface ProxyFlags {
  route?: string;
  upstream?: string;
  model?: string;
  smallModel?: string;
  header?: string[];
  ledger?: boolean;
}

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
  headers: Record<string, string>;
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

function readRoute(flags: ProxyFlags, hasUpstream: boolean): Settings["chosen"] {
  const by = flags.route ? "--route" : "THINKTHROUGH_ROUTE";
  const given = tidy(flags.route) ?? env(by);
  if (!given) return hasUpstream ? { route: "api", by: "--upstream" } : undefined;
  const route = parseRouteName(given.toLowerCase(), by);
  if (hasUpstream && route !== "api" && !flags.route) {
    throw new Error(
      `${by} is ${route}, but a plan's token goes to another URL only if --route is given beside --upstream. ` +
        `Add --route api, or --route ${route} if you trust that URL with your login.`,
    );
  }
  return { route, by };
}

function readHeaders(lines: string[]): Record<string, string> {
  return Object.fromEntries(
    lines.flatMap((line) => tidy(line) ?? []).map((line) => {
      const colon = line.indexOf(":");
      if (colon < 1) throw new Error('A header is written "Name: value", in --header and in THINKTHROUGH_HEADERS.');
      return [line.slice(0, colon).trim(), tidy(line.slice(colon + 1)) ?? ""];
    }),
  );
}

/** A flag wins over its environment variable. Throws an error that names the setting at fault. */
export function readSettings(flags: ProxyFlags): Settings {
  const upstream = tidy(flags.upstream);
  const key = env("OPENAI_API_KEY");
  return {
    chosen: readRoute(flags, upstream !== undefined),
    baseUrl: upstream === undefined ? undefined : parseBaseUrl(upstream),
    api: { key: key && parseSecret(key, "OPENAI_API_KEY"), baseUrl: env("OPENAI_BASE_URL") },
    model: tidy(flags.model) ?? env("THINKTHROUGH_MODEL"),
    smallModel: tidy(flags.smallModel) ?? env("THINKTHROUGH_SMALL_MODEL"),
    headers: readHeaders([...env("THINKTHROUGH_HEADERS")?.split("\n") ?? [], ...flags.header ?? []]),
    home: folders().home,
    logins: readLogins(),
    ledgerPath: flags.ledger === false ? undefined : ledgerPath(),
  };
}
