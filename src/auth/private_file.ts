import { dirname } from "node:path";

/** A file's text without a byte-order mark, or `undefined` if there is no such file. */
export function readIfPresent(path: string): string | undefined {
  try {
    return new TextDecoder().decode(Deno.readFileSync(path));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

export function makePrivateFolder(path: string): void {
  Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** Where the file really is, so that a symbolic link stays one, and the mode that it must keep. */
function locate(path: string): { target: string; mode: number } {
  try {
    const target = Deno.lstatSync(path).isSymlink ? Deno.realPathSync(path) : path;
    return { target, mode: (Deno.statSync(path).mode ?? 0o600) & 0o777 };
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return { target: path, mode: 0o600 };
    throw error;
  }
}

/**
 * Runs `change` under a lock that other processes respect and that a crash releases. If it returns a text, that
 * replaces the file atomically. A new file gets mode 0600.
 */
export async function changeFile(
  path: string,
  change: () => string | undefined | Promise<string | undefined>,
): Promise<void> {
  makePrivateFolder(dirname(path));
  const { target, mode } = locate(path);
  using lock = await Deno.open(`${target}.lock`, { create: true, write: true, mode: 0o600 });
  await lock.lock(true);

  // Made first: a refresh token works once, so it must not be spent if the new one cannot be stored.
  const draft = `${target}.draft`;
  await Deno.writeFile(draft, new Uint8Array(16_384), { mode });
  try {
    const text = await change();
    if (text === undefined) return;
    const bytes = new TextEncoder().encode(text);
    {
      using file = await Deno.open(draft, { write: true });
      for (let done = 0; done < bytes.length;) done += await file.write(bytes.subarray(done));
      await file.truncate(bytes.length);
      await file.sync();
    }
    // A file that is mounted alone into a container cannot be replaced, only rewritten.
    await Deno.rename(draft, target).catch(() => Deno.writeFile(target, bytes));
  } finally {
    await Deno.remove(draft).catch(() => {});
  }
}
