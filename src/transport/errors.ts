import { fromUpstreamError } from "../protocol/responses/errors.ts";
import { readText } from "../server/request_body.ts";
import { NO_RETRY, ProxyError } from "../protocol/proxy_error.ts";
import { tryParseJson } from "../util/json.ts";

const MAX_ERROR_BYTES = 2 ** 20;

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

/** A reply that is not a success, as an error. */
export async function fromHttpError(response: Response): Promise<ProxyError> {
  const text = await readText(response.body, MAX_ERROR_BYTES).catch(() => "") ?? "";
  if (response.status < 400) {
    const host = URL.parse(response.headers.get("location") ?? "")?.host ?? "another path";
    const message = `The upstream redirects to ${host}, where credentials do not follow. Set the final URL.`;
    return new ProxyError(502, message, { code: "redirect", headers: NO_RETRY });
  }
  if (!/^\s*</.test(text)) return fromUpstreamError(tryParseJson(text) ?? text, response);
  const title = text.match(/<title>([^<]{1,200})</i)?.[1].trim();
  return fromUpstreamError(`a gateway answered with a web page${title ? `, "${title}"` : ""}`, response);
}
