// Loading and running the tokenizer would stall every stream, so a worker does it. This module is that worker's
// entry too: a separate file would be missing from a bundle.

import { abortable, within } from "../util/abortable.ts";
import { type Job, runJob } from "./jobs.ts";

const WORKER_NAME = "thinkthrough-tokenizer";

/** An idle worker holds some 70 MB and keeps the process alive, so it is ended after this long. */
const IDLE_MS = 5000;

/** Whether this code runs in the tokenizer's worker. */
export const isTokenizerWorker: boolean = globalThis.name === WORKER_NAME;

if (isTokenizerWorker) {
  const scope = globalThis as unknown as Pick<Worker, "onmessage" | "postMessage">;
  scope.onmessage = async ({ data }: MessageEvent<Job>) => scope.postMessage(await runJob(data).catch(() => undefined));
}

/** A worker's entry on disk needs read permission, which a program with only `--allow-net` lacks. */
function canStartWorker(): boolean {
  const path = import.meta.filename;
  return !path || Deno.build.standalone || Deno.permissions.querySync({ name: "read", path }).state === "granted";
}

/** A worker that does one job at a time, so that a job which fails or is given up takes no other with it. */
export class WorkerQueue {
  #worker: Worker | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #idleTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(private deadlineMs: number) {}

  /** Gives `undefined` if the job fails or passes the deadline, or the signal aborts. It is then not begun. */
  run(job: Job, signal: AbortSignal): Promise<number | undefined> {
    const run = canStartWorker() ? () => this.#runNow(job) : () => runJob(job);
    const result = this.#queue.then(() => signal.aborted ? undefined : run()).catch(() => undefined);
    this.#queue = result;
    return abortable(result, signal).catch(() => undefined);
  }

  async #runNow(job: Job): Promise<number | undefined> {
    clearTimeout(this.#idleTimer);
    const worker = this.#worker ??= new Worker(import.meta.url, { type: "module", name: WORKER_NAME });
    const answer = new Promise<number | undefined>((resolve) => {
      worker.onmessage = ({ data }) => resolve(data);
      worker.onerror = (event) => {
        event.preventDefault();
        if (this.#worker === worker) this.#stop();
        resolve(undefined);
      };
    });
    worker.postMessage(job);
    const result = await within(this.deadlineMs, answer);
    if (result === undefined) this.#stop();
    else this.#idleTimer = setTimeout(() => this.#stop(), IDLE_MS);
    return result;
  }

  #stop(): void {
    this.#worker?.terminate();
    this.#worker = undefined;
  }
}
