import { STATUS_CODE } from "@std/http/status";
import { abortable } from "../util/abortable.ts";
import { fromNetworkError } from "./errors.ts";
import { type Redact, redacting } from "./redact.ts";
import type { Credentials, Upstream } from "./upstream.ts";

/** A request to one of the upstream's paths: a POST, or a GET if it has no body. */
export interface UpstreamRequest {
  path: string;
  headers: Record<string, string>;
  body?: string | Uint8Array<ArrayBuffer>;
}

/** A request's own headers, with the upstream's and the credentials. */
export function signHeaders(
  own: Record<string, string>,
  { route, headers: configured }: Upstream,
  { token, accountId, isFedramp }: Credentials,
): Record<string, string> {
  const headers = Object.assign({}, own, configured);
  if (token) headers.authorization = `Bearer ${token}`;
  if (accountId && route.headers.account) headers[route.headers.account] = accountId;
  if (isFedramp && route.headers.fedramp) headers[route.headers.fedramp] = "true";
  return headers;
}

/** Takes the upstream's secrets and these credentials out of a text. */
export function redactingCredentials(upstream: Upstream, used: Credentials[]): Redact {
  const secrets = [...upstream.secrets];
  for (const { token = "", accountId = "" } of used) secrets.push(token, accountId);
  return redacting(secrets);
}

async function fetchWith(
  credentials: Credentials,
  upstream: Upstream,
  { path, body, headers: own }: UpstreamRequest,
  signal: AbortSignal,
): Promise<Response> {
  const { url, origin, fetch } = upstream;
  const headers = signHeaders(own, upstream, credentials);
  const method = body === undefined ? "GET" : "POST";
  try {
    return await fetch(url(path), { method, headers, body, redirect: "manual", signal });
  } catch (error) {
    throw fromNetworkError(error, origin);
  }
}

/**
 * Sends a request with the upstream's credentials, and after a 401 once more, if there are new ones. The signal also
 * ends the wait for credentials, which may be a wait for a lock or for the sign-in server.
 */
export async function signedFetch(
  upstream: Upstream,
  request: UpstreamRequest,
  signal: AbortSignal,
): Promise<{ response: Response; redact: Redact }> {
  const first = await abortable(upstream.credentials(), signal);
  const used = [first];
  let response = await fetchWith(first, upstream, request, signal);
  if (response.status === STATUS_CODE.Unauthorized) {
    const second = await abortable(upstream.credentials(first), signal);
    if (second.token !== first.token) {
      response.body?.cancel().catch(() => {});
      used.push(second);
      response = await fetchWith(second, upstream, request, signal);
    }
  }
  return { response, redact: redactingCredentials(upstream, used) };
}
