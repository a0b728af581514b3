import { OVERLOADED, ProxyError } from "../protocol/proxy_error.ts";
import { onAbort } from "../util/abortable.ts";

/** nginx's status for a request that its client gave up. */
export const CLIENT_LEFT = 499;

/** The life of one request. Its signal aborts when the client leaves or the proxy shuts down. */
export class RequestScope implements Disposable {
  #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  #listeners: (Disposable | undefined)[];

  constructor(request: Request, shutdown: AbortSignal | undefined) {
    const endForShutdown = (): void => {
      this.#controller.abort(
        new ProxyError(OVERLOADED, "The proxy is shutting down. Try again.", { code: "shutdown" }),
      );
    };
    this.#listeners = [onAbort(request.signal, () => this.clientLeft()), shutdown && onAbort(shutdown, endForShutdown)];
  }

  clientLeft(): void {
    this.#controller.abort(new ProxyError(CLIENT_LEFT, "The client left."));
  }

  [Symbol.dispose](): void {
    for (const listener of this.#listeners) listener?.[Symbol.dispose]();
  }
}
