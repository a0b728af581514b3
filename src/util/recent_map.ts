/** A map that keeps only its most recently set entries. */
export class RecentMap<Value> {
  #entries = new Map<string, Value>();

  constructor(private size: number) {}

  get(key: string): Value | undefined {
    return this.#entries.get(key);
  }

  set(key: string, value: Value): void {
    this.#entries.delete(key);
    this.#entries.set(key, value);
    if (this.#entries.size > this.size) this.#entries.delete(this.#entries.keys().next().value!);
  }
}
