import { hash } from "node:crypto";

const COOKIE = "thinkthrough";

function newSecret(): string {
  return crypto.getRandomValues(new Uint8Array(16)).toHex();
}

/** By their digests, so that the time taken tells nothing of the secret. */
function isSame(given: string, secret: string): boolean {
  return hash("sha256", given) === hash("sha256", secret);
}

/**
 * Admits the browser that first opens a link. A link may be seen in the list of processes or in a terminal's history,
 * so it works once, and is exchanged for a cookie. Browsers send a cookie to every port of a host, so this one is for a
 * path that other servers there cannot know.
 */
export class BrowserPass {
  #token = newSecret();
  #cookie = newSecret();
  #path = `/${newSecret()}/`;

  /** `onUse` is called when a link has been used, and there is a new one. */
  constructor(private onUse: () => void) {}

  /** The path and query of the link that works now. */
  get link(): string {
    return `/?token=${this.#token}`;
  }

  /** Gives the answer to a request that is not for the page itself, or is not admitted to it. */
  check(request: Request): Response | undefined {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/" && isSame(searchParams.get("token") ?? "", this.#token)) {
      this.#token = newSecret();
      this.onUse();
      const cookie = `${COOKIE}=${this.#cookie}; Path=${this.#path}; HttpOnly; SameSite=Lax`;
      return new Response(null, { status: 303, headers: { location: this.#path, "set-cookie": cookie } });
    }
    const cookies = request.headers.get("cookie")?.split(/; */) ?? [];
    if (pathname === this.#path && cookies.some((cookie) => isSame(cookie, `${COOKIE}=${this.#cookie}`))) return;
    return new Response("A link works once. Open the latest one that `thinkthrough dashboard` has printed.", {
      status: 403,
    });
  }
}
