// After a few quiet seconds, as between two turns, V8 shrinks its heap. That drops some 300 functions that it has
// compiled for requests and deltas, and the next replies cost a sixth more. So the command is started with that switched
// off, and shrinks the heap itself after a pause that is longer than those of a session.

import { IdleTimer } from "../util/idle_timer.ts";

/** The argument of `deno run` or `deno compile` for that. A running process cannot set it. */
export const KEEP_COMPILED_CODE = "--v8-flags=--no-memory-reducer";

const IDLE_MS = 5 * 60_000;

async function shrinkHeap(): Promise<void> {
  const [v8, vm] = await Promise.all([import("node:v8"), import("node:vm")]);
  v8.setFlagsFromString("--expose-gc");
  vm.runInNewContext("gc()");
}

/** Gives memory back to the system after each `idleMs` in which the timer was not touched. */
export function shrinkHeapWhenIdle(idleMs = IDLE_MS): IdleTimer {
  return new IdleTimer(idleMs, shrinkHeap);
}
