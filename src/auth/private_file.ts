import { dirname } from "node:path";
import { sleep } from "../util/sleep.ts";

/** A file's text without a byte-order mark, or `undefined` if there is no such file. */
export function readIfPresent(path: string): string | undefined {
  try {
    return new TextDecoder().decode(Deno.readFileSync(path));
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

/** Another process has held a file's lock for longer than anyone should wait. */
export class LockTimeout extends Error {
  override name = "LockTimeout";

  constructor(path: string) {
    super(`Another process holds ${path}. If that is a suspended thinkthrough, resume it, and try again.`);
  }
}

const LOCK_WAIT_MS = 15_000;
const LOCK_POLL_MS = 25;

interface Place {
  /** Where the file really is, so that a symbolic link stays one. */
  target: string;
  mode: number;
  /** The owner that it must keep, if it is there. */
  owner?: Pick<Deno.FileInfo, "uid" | "gid">;
}

function locate(path: string): Place {
  try {
    const target = Deno.lstatSync(path).isSymlink ? Deno.realPathSync(path) : path;
    const { mode, uid, gid } = Deno.statSync(path);
    return { target, mode: (mode ?? 0o600) & 0o777, owner: { uid, gid } };
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return { target: path, mode: 0o600 };
    throw error;
  }
}

/** What root makes would be root's, and lock the user out. For anyone else this changes nothing, or is refused. */
async function giveTo(owner: Place["owner"], path: string): Promise<void> {
  if (owner && owner.uid !== null) await Deno.chown(path, owner.uid, owner.gid).catch(() => {});
}

/** It polls, because a blocking wait could be neither cancelled nor left behind by a process that is stopping. */
async function acquire(lock: Deno.FsFile, path: string, signal: AbortSignal | undefined): Promise<void> {
  for (const deadline = Date.now() + LOCK_WAIT_MS; !await lock.tryLock(true);) {
    signal?.throwIfAborted();
    if (Date.now() > deadline) throw new LockTimeout(path);
    await sleep(LOCK_POLL_MS);
  }
}

/**
 * Runs `change` under a lock that other processes respect and that a crash releases. If it returns a text, that
 * replaces the file atomically. A new file gets mode 0600. `signal` ends the wait for the lock.
 */
export async function changeFile(
  path: string,
  change: () => string | undefined | Promise<string | undefined>,
  signal?: AbortSignal,
): Promise<void> {
  Deno.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const { target, mode, owner } = locate(path);
  using lock = await Deno.open(`${target}.lock`, { create: true, write: true, mode: 0o600 });
  await giveTo(owner, `${target}.lock`);
  await acquire(lock, `${target}.lock`, signal);

  // Made first: a refresh token works once, so it must not be spent if the new one cannot be stored.
  const draft = `${target}.draft`;
  await Deno.writeFile(draft, new Uint8Array(16_384), { mode });
  await giveTo(owner, draft);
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
