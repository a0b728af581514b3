import { IdleTimer } from "../util/idle_timer.ts";
import { NO_RETRY, ProxyError, toProxyError } from "../protocol/proxy_error.ts";
import { fromHttpError, fromNetworkError } from "./errors.ts";
import type { Credentials, Upstream } from "./upstream.ts";
import { type Quota, quotaOfHeaders } from "./quota.ts";

/** Anything shorter is a placeholder, as local servers take, and would be found inside ordinary words. */
const MIN_SECRET_LENGTH = 6;
const KEY_OR_JWT = /\b(sk-[\w*-]{4,}|eyJ[\w-]{8,}\.[\w.-]+)/g;
const MAX_MESSAGE_LENGTH = 2000;

/** One client request's dealings with the upstream: its credentials, its time-out and its cancellation. */
export class Call {
  /** The plan's quota, if the upstream has reported it. */
  quota: Quota | undefined;
  /** Set while a body is read. A listener on the signal would outlive the request by several garbage collections. */
  onAbort: (() => void) | undefined;
  readonly idle: IdleTimer;
  readonly upstream: Upstream;
  #controller = new AbortController();
  #used: Credentials[] = [];

  constructor(upstream: Upstream, timeoutMs = upstream.idleTimeoutMs) {
    this.upstream = upstream;
    this.idle = new IdleTimer(timeoutMs, () => {
      const message = `${upstream.origin} sent nothing for ${timeoutMs / 1000} s. Try again.`;
      this.abort(new ProxyError(504, message, { code: "upstream_timeout" }));
    });
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  abort(reason?: ProxyError): void {
    this.idle.stop();
    this.#controller.abort(reason);
    this.onAbort?.();
  }

  /** Sends a POST, or a GET if there is no body. Returns only a success, and tries new credentials once on a 401. */
  async send(path: string, body?: string, cacheKey?: string): Promise<Response> {
    const first = await this.upstream.credentials();
    let response = await this.#fetch(first, path, body, cacheKey);
    if (response.status === 401) {
      const refusal = await fromHttpError(response);
      const second = await this.upstream.credentials(first);
      if (second.token === first.token) throw refusal;
      response = await this.#fetch(second, path, body, cacheKey);
    }
    this.idle.touch();
    this.quota = quotaOfHeaders(response.headers);
    if (!response.ok) throw await fromHttpError(response);
    return response;
  }

  /** Takes the credentials out of a text that came from the upstream, and cuts it to a readable length. */
  redact(text: string): string {
    return [...this.upstream.secrets, ...this.#used.flatMap(({ token = "", accountId = "" }) => [token, accountId])]
      .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
      .reduce((text, secret) => text.replaceAll(secret, "[redacted]"), text)
      .slice(0, MAX_MESSAGE_LENGTH)
      .replace(KEY_OR_JWT, "[redacted]")
      .toWellFormed();
  }

  /** Whatever went wrong during the call, made fit for the client. */
  explain(thrown: unknown): ProxyError {
    const { status, message, code, headers, cause } = toProxyError(this.signal.aborted ? this.signal.reason : thrown);
    const safe = this.redact(message);
    const refused = status === 401 && this.#used.length > 0 && !safe.includes(this.upstream.route.signIn);
    return new ProxyError(status, refused ? `${safe} ${this.upstream.route.signIn}` : safe, {
      code: this.redact(code),
      headers: { ...headers, ...status === 401 && NO_RETRY },
      cause,
    });
  }

  async #fetch(credentials: Credentials, path: string, body?: string, cacheKey?: string): Promise<Response> {
    const { route, url, origin, fetch } = this.upstream;
    const headers = { accept: cacheKey ? "text/event-stream" : "application/json", ...this.upstream.headers };
    const add = (name?: string, value?: string): unknown => name && value && Object.assign(headers, { [name]: value });
    add("authorization", credentials.token && `Bearer ${credentials.token}`);
    add(route.headers.account, credentials.accountId);
    add(route.headers.cacheKey, cacheKey);
    this.#used.push(credentials);
    try {
      const method = body === undefined ? "GET" : "POST";
      return await fetch(url(path), { method, headers, body, redirect: "manual", signal: this.signal });
    } catch (error) {
      throw fromNetworkError(error, origin);
    }
  }
}

/** Makes a call whose reply is one JSON document. Gives `undefined` for a success that is not JSON. */
export async function callJson(upstream: Upstream, path: string, timeoutMs: number, body?: unknown): Promise<unknown> {
  const call = new Call(upstream, timeoutMs);
  try {
    const response = await call.send(path, JSON.stringify(body));
    return await response.json().catch(() => call.signal.throwIfAborted());
  } catch (error) {
    throw call.explain(error);
  } finally {
    call.idle.stop();
  }
}
