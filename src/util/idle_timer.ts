/** Calls back after each `period` ms in which nothing happened. A touch costs a clock read, not a new timer. */
export class IdleTimer {
  #last = performance.now();
  #timer: ReturnType<typeof setTimeout>;
  #period: number;
  #onIdle: () => void;

  constructor(period: number, onIdle: () => void) {
    this.#period = period;
    this.#onIdle = onIdle;
    this.#timer = setTimeout(() => this.#check(), period);
  }

  touch(): void {
    this.#last = performance.now();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  #check(): void {
    const left = this.#last + this.#period - performance.now();
    this.#timer = setTimeout(() => this.#check(), left > 0 ? left : this.#period);
    if (left <= 0) this.#onIdle();
  }
}
