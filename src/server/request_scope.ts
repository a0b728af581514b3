import { ProxyError, shuttingDown } from "../protocol/proxy_error.ts";
import { onAbort } from "../util/abortable.ts";
import type { ByteBudget } from "./byte_budget.ts";

/** nginx's status for a request that its client gave up. */
export const CLIENT_LEFT = 499;

/** The life of one request. Its signal aborts when the client leaves or the proxy shuts down. */
export class RequestScope implements Disposable {
  #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  #listeners: (Disposable | undefined)[];

  #budget: ByteBudget;
  #heldBytes = 0;
  #isReleased = false;

  constructor(request: Request, { shutdown, budget }: { shutdown: AbortSignal | undefined; budget: ByteBudget }) {
    this.#budget = budget;
    this.#listeners = [
      onAbort(request.signal, () => this.clientLeft()),
      shutdown && onAbort(shutdown, () => this.#controller.abort(shuttingDown())),
    ];
  }

  clientLeft(): void {
    this.#controller.abort(new ProxyError(CLIENT_LEFT, "The client left."));
  }

  /** Counts bytes of the request's body against the budget, or throws a 529. */
  holdBytes(bytes: number): void {
    if (this.#isReleased) throw this.signal.reason; // The upload has gone on after its request was ended.
    this.#budget.hold(bytes, this.#heldBytes);
    this.#heldBytes += bytes;
  }

  /** Says that the body is no longer needed. */
  releaseBytes(): void {
    this.#budget.release(this.#heldBytes);
    this.#heldBytes = 0;
    this.#isReleased = true;
  }

  [Symbol.dispose](): void {
    this.releaseBytes();
    for (const listener of this.#listeners) listener?.[Symbol.dispose]();
  }
}
