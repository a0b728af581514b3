// Every command gets its stop signals here, so that none of them can cut off a refresh of the login.

import { constants } from "node:os";
import { finishRefreshes } from "../auth/refresh.ts";
import { within } from "../util/abortable.ts";

type SignalHandler = (signal: Deno.Signal) => void;

const QUIET_WAIT_MS = 1000;

let handler: SignalHandler | undefined;
let exiting: Promise<void> | undefined;

/** Waits until a refresh that has been sent is saved, and says why if that takes long. */
export async function saveLogins(): Promise<void> {
  const finished = finishRefreshes().then(() => true);
  if (await within(QUIET_WAIT_MS, finished)) return;
  console.error("thinkthrough: waiting to save a refreshed login. Killing this process now may end that login.");
  await finished;
}

function exitAfterSaving(signal: Deno.Signal): void {
  const code = 128 + (constants.signals[signal as keyof typeof constants.signals] ?? 0);
  exiting ??= saveLogins().then(() => Deno.exit(code));
}

/** Await this before starting another program. After a stop signal, the process ends here. */
export async function unlessStopping(): Promise<void> {
  await exiting;
}

/** A listener would undo `nohup`. Where the system does not say, output that is no terminal is the sign of it. */
function isHangUpIgnored(): boolean {
  const path = "/proc/self/status";
  try {
    const mayAsk = Deno.permissions.querySync({ name: "read", path }).state === "granted";
    if (mayAsk) return /^SigIgn:.*[13579bdf]$/m.test(Deno.readTextFileSync(path));
  } catch {
    // Only Linux has that file.
  }
  return !Deno.stdout.isTerminal();
}

/** From now on, a stop signal ends the process only once the logins are saved, unless a command has taken it over. */
export function catchStopSignals(): void {
  const ignoresHangUp = isHangUpIgnored(); // Deno changes that with its first listener.
  const posix: Deno.Signal[] = ["SIGINT", "SIGTERM", "SIGQUIT", "SIGHUP"];
  for (const signal of Deno.build.os === "windows" ? ["SIGINT", "SIGBREAK"] as const : posix) {
    const isIgnored = signal === "SIGHUP" && ignoresHangUp;
    Deno.addSignalListener(signal, () => isIgnored || (handler ?? exitAfterSaving)(signal));
  }
}

/** Hands the stop signals to a command that ends by itself when it gets one, until the result is disposed of. */
export function takeStopSignals(own: SignalHandler): Disposable {
  handler = own;
  return { [Symbol.dispose]: () => void (handler = undefined) };
}
