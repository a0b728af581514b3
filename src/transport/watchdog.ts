import { ProxyError } from "../protocol/proxy_error.ts";
import { onAbort } from "../util/abortable.ts";
import { IdleTimer } from "../util/idle_timer.ts";

/**
 * Owns the one signal of an attempt. The signal aborts when the parent's does, when the upstream has been silent for
 * too long, or when the attempt is given up. Each sign of life from the upstream must touch it.
 */
export class Watchdog extends IdleTimer {
  #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  #following: Disposable | undefined;

  constructor(origin: string, silenceMs: number, parent?: AbortSignal) {
    super(silenceMs, () => {
      const message = `${origin} sent nothing for ${silenceMs / 1000} s. Try again.`;
      this.abort(new ProxyError(504, message, { code: "upstream_timeout" }));
    });
    this.#following = parent && onAbort(parent, () => this.abort(parent.reason));
  }

  abort(reason?: unknown): void {
    this.stop();
    this.#controller.abort(reason);
  }

  /** Ends the watch over an attempt that has ended by itself. */
  override stop(): void {
    super.stop();
    this.#following?.[Symbol.dispose]();
  }
}
