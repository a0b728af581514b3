import { join } from "node:path";
import { parse, TomlError } from "smol-toml";
import { readIfPresent } from "../auth/private_file.ts";
import { readRules, type Rule } from "../backends/rules.ts";
import { ROUTE_NAMES } from "../models/routes.ts";
import { TRANSPORTS } from "../transport/upstream.ts";
import { oneOf, type Reader, table, tableOf, text } from "../util/values.ts";
import { folders } from "./environment.ts";
import { forEachSetting, SETTINGS, type SettingValues, url } from "./schema.ts";

const variableName: Reader<string> = (value, name) => {
  const given = text(value, name).replace(/^\$\{?(\w+)\}?$/, "$1");
  if (/^[a-z_]\w{0,63}$/i.test(given) && !/^\w*(?=[a-z\d]*\d)[a-z\d]{20}/i.test(given)) return given;
  throw new TypeError(`${name} must be the name of a variable, such as LOCAL_KEY. The file holds no secret.`);
};

const dollars: Reader<number> = (value, name) => {
  if (typeof value === "number" && value >= 0 && value < Infinity) return value;
  if (typeof value === "string" && /^\s*\$?\d+(\.\d+)?\s*$/.test(value)) return Number(value.replace("$", ""));
  throw new TypeError(`${name} must be dollars for a million tokens, as a number such as 2.5.`);
};

const upstream = table({
  route: oneOf([...ROUTE_NAMES, "anthropic"]),
  url: (value, name): URL => {
    // A server's address alone is how people know it, and nearly every server has its API under /v1.
    const address = text(value, name);
    return url(URL.parse(address)?.pathname === "/" ? address.replace(/\/*(?=\?|$)/, "/v1") : address, name);
  },
  transport: oneOf(TRANSPORTS),
  api_key_env: variableName,
  headers_env: variableName,
}, ["route"]);

const price = table({ input: dollars, output: dollars, cache_read: dollars, cache_write: dollars }, [
  "input",
  "output",
]);

const file = table({
  ...forEachSetting((key) => SETTINGS[key].read),
  upstreams: tableOf(upstream),
  rules: (value): unknown => value,
  prices: tableOf(price),
});

export type UpstreamTable = ReturnType<typeof upstream>;

/** What config.toml says. With no file, all of it is empty. */
export interface Config {
  path: string;
  values: Partial<SettingValues>;
  upstreams: Record<string, UpstreamTable>;
  rules: Rule[];
  /** In dollars for a million tokens, by model. */
  prices: Record<string, ReturnType<typeof price>>;
}

function toConfig(path: string, source: string): Config {
  if (source.includes("\0")) throw new TypeError("It is not saved as UTF-8, which TOML needs.");
  const { upstreams = {}, rules, prices = {}, ...values } = file(parse(source), "");
  const names = Object.keys(upstreams);
  const isRouted = names.length > 0 || rules !== undefined;
  if (isRouted && (values.route || values.upstream)) {
    throw new TypeError("Beside [upstreams] tables, route and upstream have no use at the top. Put them in a table.");
  }
  for (const [name, { route, api_key_env }] of Object.entries(upstreams)) {
    const isPlan = route === "chatgpt" || route === "codex";
    if (isPlan && api_key_env) throw new TypeError(`upstreams.${name}.api_key_env has no use: ${route} takes a login.`);
  }
  return {
    path,
    values: values as Config["values"],
    upstreams,
    rules: isRouted ? readRules(rules, names) : [],
    prices,
  };
}

/** What editors and web pages bring in, and what is hard to see in a line. */
const HIDDEN_CAUSES: [RegExp, string][] = [
  [/[‘’“”]/, "it has curly quotes, where TOML takes only \" and '"],
  [/[^\S \t\r]/, "it has a no-break space or another special one, where TOML takes only a plain space"],
  [/\r(?!$)/, "it ends in a carriage return alone, where TOML takes only LF or CRLF"],
  [/^```/, "it has the backticks of a code block, which are no part of the file"],
];

/** The parser's own message quotes the line, which may hold a key. */
function describeSyntax({ line, message }: TomlError, source: string): string {
  const text = source.split("\n")[line - 1] ?? "";
  const cause = HIDDEN_CAUSES.find(([pattern]) => pattern.test(text))?.[1];
  return `line ${line}: ${cause ?? message.split("\n")[0].replace(/^Invalid TOML document: /, "")}.`;
}

/** Reads `$THINKTHROUGH_HOME/config.toml`. Throws an error that names the file, and the line or the key at fault. */
export function readConfig(): Config {
  const path = join(folders().home, "config.toml");
  let source = "";
  try {
    return toConfig(path, source = readIfPresent(path) ?? "");
  } catch (cause) {
    const problem = cause instanceof TomlError ? describeSyntax(cause, source) : (cause as Error).message;
    throw new Error(`${path}: ${problem}`, { cause });
  }
}
