import { STATUS_CODE } from "@std/http/status";
import { abortable } from "../util/abortable.ts";
import { fromNetworkError } from "./errors.ts";
import { type Redact, redacting } from "./redact.ts";
import type { Credentials, Upstream } from "./upstream.ts";

/** A request to one of the upstream's paths: a POST, or a GET if it has no body. */
export interface UpstreamRequest {
  path: string;
  headers: Record<string, string>;
  body?: string;
}

async function fetchWith(
  { token, accountId, isFedramp }: Credentials,
  { route, url, origin, fetch, headers: configured }: Upstream,
  { path, body, headers: own }: UpstreamRequest,
  signal: AbortSignal,
): Promise<Response> {
  const headers = Object.assign({}, own, configured);
  if (token) headers.authorization = `Bearer ${token}`;
  if (accountId && route.headers.account) headers[route.headers.account] = accountId;
  if (isFedramp && route.headers.fedramp) headers[route.headers.fedramp] = "true";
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
  const secrets = [...upstream.secrets];
  for (const { token = "", accountId = "" } of used) secrets.push(token, accountId);
  return { response, redact: redacting(secrets) };
}
