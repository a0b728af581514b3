/** A pause after a failure, which grows fourfold with each one that follows it. */
export class BackOff {
  #until = 0;
  #nextMs: number;

  constructor(private leastMs: number, private mostMs: number) {
    this.#nextMs = leastMs;
  }

  get isPausing(): boolean {
    return Date.now() < this.#until;
  }

  /** Failures during a pause are of requests that began before it, and do not lengthen it. */
  fail({ isLasting = false } = {}): void {
    if (isLasting) this.#nextMs = this.mostMs;
    else if (this.isPausing) return;
    this.#until = Date.now() + this.#nextMs;
    this.#nextMs = Math.min(this.#nextMs * 4, this.mostMs);
  }

  succeed(): void {
    this.#nextMs = this.leastMs;
  }
}
