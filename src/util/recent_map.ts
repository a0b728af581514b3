/** A map that keeps only its most recently set entries, up to a total weight. */
export class RecentMap<Value> {
  #entries = new Map<string, { value: Value; weight: number }>();
  #weight = 0;

  constructor(private mostWeight: number) {}

  get(key: string): Value | undefined {
    return this.#entries.get(key)?.value;
  }

  set(key: string, value: Value, weight = 1): void {
    this.#delete(key);
    this.#entries.set(key, { value, weight });
    this.#weight += weight;
    while (this.#weight > this.mostWeight) this.#delete(this.#entries.keys().next().value!);
  }

  #delete(key: string): void {
    this.#weight -= this.#entries.get(key)?.weight ?? 0;
    this.#entries.delete(key);
  }
}
