import { hash, timingSafeEqual } from "node:crypto";
import { NO_RETRY, ProxyError } from "../protocol/proxy_error.ts";

/** Who may use the proxy. */
export interface AccessOptions {
  /**
   * The keys that clients may present. `"none"` admits everyone who can reach the port, and `Deno.serve` listens on
   * every interface unless told otherwise.
   */
  clientKeys: readonly string[] | "none";
  /** The web origins that may call the proxy, such as `http://localhost:5173`. Other pages get a 403. */
  allowOrigins?: readonly string[];
  /** Refuses a request whose `Host` is not a loopback name, as after DNS rebinding. */
  loopbackOnly?: boolean;
}

/** The header for the proxy's key, where the usual two carry the client's own credentials for Anthropic. */
export const OWN_KEY_HEADER = "x-thinkthrough-key";
const KEY_HEADERS = [OWN_KEY_HEADER, "x-api-key", "authorization"];

export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[::1\]|::1)$/i.test(hostname);
}

/** Digests have one length, so a comparison tells nothing of a key's. */
function digest(key: string): Uint8Array {
  return hash("sha256", key, "buffer");
}

function toOrigin(text: string): string {
  const url = URL.parse(text);
  if (!url?.host) throw new TypeError(`An allowed origin looks like http://localhost:5173, not "${text}".`);
  return `${url.protocol}//${url.host}`;
}

/** The checks that a request passes before it can spend the user's quota. */
export class Access {
  #digests: Uint8Array[] | undefined;
  #origins: string[];
  #loopbackOnly: boolean;

  constructor({ clientKeys, allowOrigins = [], loopbackOnly = false }: AccessOptions) {
    if (clientKeys !== "none") {
      const isKey = (key: unknown): boolean => typeof key === "string" && key.trim() !== "";
      if (!Array.isArray(clientKeys) || clientKeys.length === 0 || !clientKeys.every(isKey)) {
        throw new TypeError('clientKeys must be a list of non-empty keys, or "none" to admit everyone.');
      }
      this.#digests = clientKeys.map((key) => digest(key.trim()));
    }
    this.#origins = allowOrigins.map(toOrigin);
    this.#loopbackOnly = loopbackOnly;
  }

  /** Refuses web pages that are not listed. For one that is, returns the CORS headers of the reply. */
  checkSource({ headers, url }: Request): Record<string, string> | undefined {
    if (this.#loopbackOnly && !isLoopback(URL.parse(url)?.hostname ?? "")) {
      throw new ProxyError(403, "Without a client key, the proxy answers only as localhost or 127.0.0.1.");
    }
    const origin = headers.get("origin");
    if (origin === null) return undefined;
    if (!this.#origins.includes(origin)) {
      throw new ProxyError(403, "Web pages may not call this proxy unless --allow-origin lists their origin.");
    }
    return {
      "access-control-allow-origin": origin,
      "access-control-allow-headers": headers.get("access-control-request-headers") ?? "*",
      "access-control-expose-headers": "*",
      vary: "origin",
    };
  }

  /** Throws unless the request has a key. Returns that key's place in the list. */
  checkKey({ headers }: Request): string | undefined {
    if (!this.#digests) return undefined;
    const presented = KEY_HEADERS.map((name) => headers.get(name));
    for (const value of presented) {
      const place = this.#placeOf(value);
      if (place !== -1) return String(place);
    }
    const problem = presented.some(Boolean) ? "The client key is wrong." : "The request has no client key.";
    throw new ProxyError(
      401,
      `${problem} Send the proxy's own key as x-api-key, as a bearer token or as ${OWN_KEY_HEADER}.`,
      {
        code: "bad_client_key",
        headers: NO_RETRY,
      },
    );
  }

  /** A request's headers, without those that hold a key of the proxy's. */
  withoutKey({ headers }: Request): [name: string, value: string][] {
    return [...headers].filter(([name, value]) =>
      name !== OWN_KEY_HEADER && !(KEY_HEADERS.includes(name) && this.#placeOf(value) !== -1)
    );
  }

  #placeOf(value: string | null): number {
    const given = value && this.#digests && digest(value.replace(/^bearer +/i, ""));
    return given ? this.#digests!.findIndex((known) => timingSafeEqual(known, given)) : -1;
  }
}
