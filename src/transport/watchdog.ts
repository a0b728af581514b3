import { ProxyError } from "../protocol/proxy_error.ts";
import { onAbort } from "../util/abortable.ts";
import { IdleTimer } from "../util/idle_timer.ts";

/**
 * Owns the one signal of an attempt. The signal aborts when the parent's does, when the upstream has been silent for
 * too long, or when the attempt is given up.
 */
export class Watchdog {
  #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  #timer: IdleTimer;
  #following: Disposable | undefined;

  constructor(origin: string, silenceMs: number, parent?: AbortSignal) {
    this.#timer = new IdleTimer(silenceMs, () => {
      const message = `${origin} sent nothing for ${silenceMs / 1000} s. Try again.`;
      this.abort(new ProxyError(504, message, { code: "upstream_timeout" }));
    });
    this.#following = parent && onAbort(parent, () => this.abort(parent.reason));
  }

  /** Notes a sign of life from the upstream. */
  touch(): void {
    this.#timer.touch();
  }

  abort(reason?: unknown): void {
    this.stop();
    this.#controller.abort(reason);
  }

  /** Ends the watch over an attempt that has ended by itself. */
  stop(): void {
    this.#timer.stop();
    this.#following?.[Symbol.dispose]();
  }
}
