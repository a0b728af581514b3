// What can go wrong on the way to the upstream, as errors that name the cause and hold no secret.

import { STATUS_CODE } from "@std/http/status";
import { LimitedBytesTransformStream } from "@std/streams/limited-bytes-transform-stream";
import { LIMITS } from "../protocol/limits.ts";
import { NO_RETRY, ProxyError, toProxyError } from "../protocol/proxy_error.ts";
import { fromUpstreamError } from "../protocol/responses/upstream_error.ts";
import { parseFinishedMembers, tryParseJson } from "../util/json.ts";
import { type Redact, redacting } from "./redact.ts";
import type { Upstream } from "./upstream.ts";

/** The status is known by then, so the body of an error is not waited for any longer than this. */
export const ERROR_BODY_MS = 1500;

/** What the runtime's message says, the code for it, and what to tell the user. The first match counts. */
const NETWORK_ERRORS: [RegExp, string, string][] = [
  [/dns error|lookup address|ENOTFOUND/i, "dns", "its name does not resolve. Check the URL and the network"],
  [/certificate/i, "tls", "its TLS certificate is not trusted. Behind a company proxy, name its CA in DENO_CERT"],
  [/corrupt message|handshake|\btls\b/i, "tls", "the TLS handshake failed. Check that the URL is meant to be https"],
  [/tunnel/i, "proxy", "the HTTP proxy refused the connection. Check HTTPS_PROXY"],
  [/refused/i, "connection_refused", "the connection was refused. Check that the server runs, and its URL"],
  [/timed out|unreachable/i, "unreachable", "it cannot be reached. Check the network"],
];

/** A failed `fetch` or read, as an error that names the cause. */
export function fromNetworkError(cause: unknown, origin: string): ProxyError {
  if (cause instanceof ProxyError) return cause;
  if (cause instanceof Deno.errors.NotCapable) {
    const message = `The proxy has no permission to reach ${origin}. Add it to --allow-net.`;
    return new ProxyError(502, message, { code: "not_permitted", headers: NO_RETRY, cause });
  }
  const said = `${cause} ${cause instanceof Error ? cause.cause : ""}`.replace(/https?:\S+/g, "");
  const [, code, problem] = NETWORK_ERRORS.find(([pattern]) => pattern.test(said)) ??
    [, "connection_lost", "the connection was lost before the reply was complete. Try again"];
  return new ProxyError(502, `The call to ${origin} failed: ${problem}.`, { code, cause });
}

/** As much of an error's body as comes in time. */
async function readErrorBody({ body }: Response): Promise<string> {
  let text = "";
  const timeUp = new AbortController();
  const timer = setTimeout(() => timeUp.abort(), ERROR_BODY_MS);
  await body?.pipeThrough(new LimitedBytesTransformStream(LIMITS.eventLength))
    .pipeThrough(new TextDecoderStream() as TransformStream<Uint8Array, string>)
    .pipeTo(new WritableStream({ write: (chunk) => void (text += chunk) }), { signal: timeUp.signal })
    .catch(() => {});
  clearTimeout(timer);
  return text;
}

/** A reply that is not a success, as an error. */
export async function fromHttpError(response: Response): Promise<ProxyError> {
  const text = await readErrorBody(response);
  if (response.status < 400) {
    const host = URL.parse(response.headers.get("location") ?? "")?.host ?? "another path";
    const message = `The upstream redirects to ${host}, where credentials do not follow. Set the final URL.`;
    return new ProxyError(502, message, { code: "redirect", headers: NO_RETRY });
  }
  if (/^\s*\{/.test(text)) return fromUpstreamError(parseFinishedMembers(text), response);
  if (!/^\s*</.test(text)) return fromUpstreamError(tryParseJson(text) ?? text, response);
  const title = text.match(/<title>([^<]{1,200})</i)?.[1].trim();
  return fromUpstreamError(`a gateway answered with a web page${title ? `, "${title}"` : ""}`, response);
}

/**
 * Anything thrown during a call, made fit for the client. `redact` is that of the upstream's reply, if there was one.
 * Without a reply, a 401 comes from the credentials provider, which gives its own advice.
 */
export function explainError(thrown: unknown, { route, secrets }: Upstream, redact?: Redact): ProxyError {
  const { status, message, code, headers, param, cause } = toProxyError(thrown);
  const isRefused = status === STATUS_CODE.Unauthorized;
  const clean = redact ?? redacting(secrets);
  return new ProxyError(status, isRefused && redact ? `${clean(message)} ${route.signIn}` : clean(message), {
    code: clean(code),
    param: param && clean(param),
    headers: { ...headers, ...isRefused && NO_RETRY },
    cause,
  });
}
