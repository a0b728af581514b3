/** Calls back when the signal aborts, at once if it already has. Dispose of the result to stop listening. */
export function onAbort(signal: AbortSignal, callback: () => void): Disposable {
  if (signal.aborted) callback();
  else signal.addEventListener("abort", callback);
  return { [Symbol.dispose]: () => signal.removeEventListener("abort", callback) };
}

/** Waits for the work, but rejects with the signal's reason as soon as that aborts. The work itself goes on. */
export function abortable<T>(work: T | Promise<T>, signal: AbortSignal): Promise<T> {
  if (!(work instanceof Promise)) return signal.aborted ? Promise.reject(signal.reason) : Promise.resolve(work);
  return new Promise((resolve, reject) => {
    const listening = onAbort(signal, () => reject(signal.reason));
    work.then(resolve, reject).then(listening[Symbol.dispose]);
  });
}

/** Waits for the work, but no longer than `ms`. Gives `undefined` if the time runs out. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  const timeUp = Promise.withResolvers<undefined>();
  const timer = setTimeout(() => timeUp.resolve(undefined), ms);
  try {
    return await Promise.race([work, timeUp.promise]);
  } finally {
    clearTimeout(timer);
  }
}
