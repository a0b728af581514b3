import type { AnthropicOptions } from "../backends/anthropic/anthropic_backend.ts";
import type { Rule } from "../backends/rules.ts";
import type { UpstreamTable } from "../config/config_file.ts";
import { env } from "../config/environment.ts";
import { FILE, readHeaders, type Settings } from "../config/settings.ts";
import { ANTHROPIC_URL, ROUTES } from "../models/routes.ts";
import { parseSecret } from "../transport/upstream.ts";
import { chooseRoute, chooseRouteToServe, NOT_FOR_SERVE, type RouteChoice, useRoute } from "./choose_route.ts";

/** An upstream, under the name that the ledger has for it. */
export interface NamedUpstream extends Omit<RouteChoice, "upstream"> {
  name: string;
  upstream: RouteChoice["upstream"] | AnthropicOptions;
}

/** The upstreams of a run. Without a config.toml that has some, there is one, and there are no rules. */
export interface Upstreams {
  all: NamedUpstream[];
  rules?: Rule[];
}

/** An upstream gets only the key and the headers that its own table names. */
async function fromTable(name: string, table: UpstreamTable, settings: Settings): Promise<NamedUpstream> {
  const { route, url: baseUrl, headers_env } = table;
  const keyVariable = table.api_key_env ?? (route === "api" && !baseUrl ? "OPENAI_API_KEY" : undefined);
  const unset = [keyVariable, headers_env].find((variable) => variable && !env(variable));
  const missing = unset && `${unset} is not set, and the upstream ${name} needs it.`;
  const key = keyVariable && parseSecret(env(keyVariable) ?? "", keyVariable);
  const headers = { ...readHeaders(headers_env && env(headers_env)?.split("\n") || []), ...settings.headers };
  const reason = `from ${FILE}`;
  // With its key missing, the upstream must not get the client's own credentials in its place.
  if (route === "anthropic" && missing) throw new Error(missing);
  if (route === "anthropic") return { name, upstream: { route, baseUrl, apiKey: key, headers }, reason };

  const isGiven = (settings.inEffect?.transport.source ?? FILE) !== FILE;
  const transport = isGiven ? settings.transport : table.transport ?? settings.transport;
  const choice = await useRoute(route, reason, { ...settings, baseUrl, api: { key }, headers, transport });
  return { ...choice, name, missing: missing ?? choice.missing };
}

/** The upstreams of config.toml, or else the one that `chooseOne` finds. */
export async function chooseUpstreams(settings: Settings, chooseOne = chooseRoute): Promise<Upstreams> {
  if (!settings.routing) {
    const choice = await chooseOne(settings);
    return { all: [{ ...choice, name: choice.upstream.route }] };
  }
  const tables = Object.entries(settings.routing.upstreams);
  if (tables.length > 1 && Object.keys(settings.headers).length > 0) {
    throw new Error("--header and THINKTHROUGH_HEADERS would go to every upstream. Use headers_env in config.toml.");
  }
  const all = await Promise.all(tables.map(([name, table]) => fromTable(name, table, settings)));
  return { all, rules: settings.routing.rules };
}

/** As {@linkcode chooseUpstreams}, but never `chatgpt`. */
export async function chooseUpstreamsToServe(settings: Settings): Promise<Upstreams> {
  const upstreams = await chooseUpstreams(settings, chooseRouteToServe);
  const signedIn = upstreams.all.find(({ upstream }) => upstream.route === "chatgpt");
  if (signedIn) throw new Error(`The upstream ${signedIn.name} in config.toml has the route chatgpt. ${NOT_FOR_SERVE}`);
  return upstreams;
}

/** Whether an upstream takes the client's own Claude credentials, so that the proxy's key needs a header of its own. */
export function passesCredentials({ upstream }: NamedUpstream): boolean {
  return upstream.route === "anthropic" && !upstream.apiKey;
}

/** An upstream's route and host, and why it is used. */
export function describeUpstream({ name, upstream: { route, baseUrl }, reason }: NamedUpstream): string {
  const { origin } = new URL(baseUrl ?? (route === "anthropic" ? ANTHROPIC_URL : ROUTES[route].baseUrl));
  return `${name === route ? "" : `${name}: `}${route} at ${origin} (${reason})`;
}

export function describeRule({ match, use, effort, fast }: Rule): string {
  const fixed = [effort && `effort ${effort}`, fast !== undefined && (fast ? "fast" : "never fast")].filter(Boolean);
  return `${match} → ${use.join(", then ")}${fixed.length > 0 ? ` (${fixed.join(", ")})` : ""}`;
}
