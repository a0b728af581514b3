/** Calls back after each `period` ms in which nothing happened. A touch costs a clock read, not a new timer. */
export class IdleTimer {
  /** In whole ms, because V8 keeps a fraction in an object of its own. */
  #touchedAt = Math.ceil(performance.now());
  #timer: ReturnType<typeof setTimeout>;
  #period: number;
  #onIdle: (() => void) | undefined;

  constructor(period: number, onIdle: () => void) {
    this.#period = period;
    this.#onIdle = onIdle;
    this.#timer = setTimeout(() => this.#check(), period);
  }

  touch(): void {
    this.#touchedAt = Math.ceil(performance.now());
  }

  stop(): void {
    clearTimeout(this.#timer);
    // The runtime's tables keep a cleared timer until a full collection, and with it all that its callback can reach.
    this.#onIdle = undefined;
  }

  #check(): void {
    const left = this.#touchedAt + this.#period - performance.now();
    this.#timer = setTimeout(() => this.#check(), left > 0 ? left : this.#period);
    if (left <= 0) this.#onIdle?.();
  }
}
