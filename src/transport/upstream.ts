import { type Route, ROUTE_NAMES, type RouteName, ROUTES } from "../models/routes.ts";
import { abortable } from "../util/abortable.ts";
import { oneOf } from "../util/values.ts";
import { echoesOf } from "./redact.ts";
import { NAME, VERSION } from "../util/version.ts";

/** What a request to the upstream is signed with. */
export interface Credentials {
  /** The bearer token. A local server may need none. */
  token?: string;
  /** The ChatGPT account, on the `codex` route. */
  accountId?: string;
  /** Whether that account is a FedRAMP one. */
  isFedramp?: boolean;
}

/**
 * Gives the credentials for a request. After a 401 it is called again with the rejected ones, and if it returns
 * another token, the request is tried once more.
 */
export type CredentialsProvider = (rejected?: Credentials) => Credentials | Promise<Credentials>;

/** How requests travel. `auto` is WebSocket on plan routes and OpenAI's own API, and HTTP elsewhere. */
export type TransportChoice = "auto" | "http" | "websocket";

export const TRANSPORTS: readonly TransportChoice[] = ["auto", "http", "websocket"];

/** How to reach a server. */
export interface ServerOptions {
  /** A fixed key. */
  apiKey?: string;
  /** The URL to which `/responses`, or for Anthropic `/v1/messages`, is appended. Defaults to the route's own. */
  baseUrl?: string | URL;
  /** More headers for every request. Their values are kept out of errors, as credentials are. */
  headers?: Record<string, string>;
  /** Stands in for the global `fetch`. With it, the transport `auto` means HTTP. */
  fetch?: typeof fetch;
  /** How long the upstream may be silent before the request fails. Defaults to 20 minutes. */
  idleTimeoutMs?: number;
}

/** A Responses upstream, and how its requests are signed. */
export interface UpstreamOptions extends ServerOptions {
  /** Whose rules for bodies and headers apply. Defaults to `api`. */
  route?: RouteName;
  /** Credentials that change, in place of `apiKey`. */
  credentials?: CredentialsProvider;
  /** Defaults to `auto`. Whenever a WebSocket cannot be had, a request goes by HTTP. */
  transport?: TransportChoice;
}

/** A server's options, checked and with their defaults. */
export interface Server {
  origin: string;
  url(path: string): string;
  apiKey: string;
  headers: Record<string, string>;
  /** Configured values that no error may show. */
  secrets: string[];
  fetch(url: string, init: RequestInit & { signal: AbortSignal }): Promise<Response>;
  idleTimeoutMs: number;
}

/** The same for a Responses upstream. */
export interface Upstream extends Server {
  name: RouteName;
  route: Route;
  /** Whether the server is OpenAI's own. */
  isAtOpenAi: boolean;
  /** It is `auto` only where that means WebSocket. */
  transport: TransportChoice;
  credentials: CredentialsProvider;
}

/** Takes a base URL as people type it: with spaces around it, a trailing slash, or `/responses` already there. */
export function parseBaseUrl(text: string | URL, name = "The upstream URL"): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new TypeError(`${name} must start with http:// or https://, as in http://127.0.0.1:1234/v1.`);
  }
  if (url.username || url.password) {
    throw new TypeError(`${name} must not hold a user name or password. Send them in a header.`);
  }
  if (/\/chat\/completions\/*$/.test(url.pathname)) {
    throw new TypeError(`${name} must be that of a Responses API. Leave /chat/completions off it.`);
  }
  url.pathname = url.pathname.replace(/(\/+responses)?\/*$/, "");
  return url;
}

/** A key or token without the spaces around it. The error does not show the value, as that of `fetch` would. */
export function parseSecret(value: string, what: string): string {
  const secret = value.trim();
  if (/^[ -~]*$/.test(secret)) return secret;
  throw new TypeError(`${what} holds a line break or another character that cannot go in a header.`);
}

export function resolveServer(options: ServerOptions, baseUrl: string | URL): Server {
  const { idleTimeoutMs = 20 * 60_000, fetch: ownFetch } = options;
  const base = parseBaseUrl(baseUrl);
  const root = base.origin + base.pathname.replace(/\/$/, "");
  const apiKey = parseSecret(options.apiKey ?? "", "The API key").replace(/^bearer +/i, "");
  const headers = Object.entries(options.headers ?? {}).map(([header, value]) => {
    if (!/^[\w.-]+$/.test(header)) throw new TypeError("A header's name may hold only letters, digits and dashes.");
    return [header.toLowerCase(), parseSecret(value, `The header ${header}`)];
  });
  return {
    origin: base.origin,
    url: (path) => root + path + (path.includes("?") ? base.search.replace("?", "&") : base.search),
    apiKey,
    headers: Object.fromEntries(headers),
    secrets: [...headers.map(([, value]) => value), ...base.searchParams.values(), apiKey].flatMap(echoesOf),
    // A `fetch` of the user's own may not heed the signal.
    fetch: (url, init) => ownFetch ? abortable(ownFetch(url, init), init.signal) : fetch(url, init),
    idleTimeoutMs,
  };
}

export function resolveUpstream(options: UpstreamOptions): Upstream {
  const name = oneOf(ROUTE_NAMES)(options.route ?? "api", "The route");
  const route = ROUTES[name];
  const server = resolveServer(options, options.baseUrl ?? route.baseUrl);
  const fixed = { token: server.apiKey };
  const isAtOpenAi = route.isPlan || /(^|\.)api\.openai\.com$/.test(new URL(server.origin).hostname);
  const transport = oneOf(TRANSPORTS)(options.transport ?? "auto", "The transport");
  return {
    ...server,
    name,
    route,
    isAtOpenAi,
    transport: transport === "auto" && (options.fetch || !isAtOpenAi) ? "http" : transport,
    headers: {
      "content-type": "application/json",
      "user-agent": `${NAME}/${VERSION}`,
      ...route.fixedHeaders,
      ...server.headers,
    },
    credentials: options.credentials ?? (() => fixed),
  };
}
