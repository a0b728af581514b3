// An object is lasting if it never changes and will be seen again, as is an earlier message of a conversation. What is
// made from such an object need be made only once, and is forgotten with it.

const lasting = new WeakSet<object>();

export function markLasting(value: object): void {
  lasting.add(value);
}

export function isLasting(value: unknown): value is object {
  return lasting.has(value as object);
}

/** The same function, but called only once for a lasting object. Its results must then not be changed. */
export function onceIfLasting<Source extends object, Result>(
  make: (source: Source) => Result,
): (source: Source) => Result {
  const results = new WeakMap<Source, Result>();
  return (source) =>
    results.get(source) ?? (lasting.has(source) ? results.getOrInsertComputed(source, make) : make(source));
}
