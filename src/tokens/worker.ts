// Loading and running the tokenizer would stall every stream, so a worker does it. This module is that worker's
// entry too: a separate file would be missing from a bundle.

import type { ResponsesRequest } from "../protocol/responses/request.ts";

const WORKER_NAME = "thinkthrough-tokenizer";

/** An idle worker holds some 70 MB and keeps the process alive, so it is ended after this long. */
const IDLE_MS = 5000;

interface Job {
  id: number;
  body: ResponsesRequest;
}

async function estimate(body: ResponsesRequest): Promise<number> {
  return await (await import("./estimate.ts")).estimateTokens(body);
}

/** Whether this code runs in the tokenizer's worker. */
export const isTokenizerWorker: boolean = globalThis.name === WORKER_NAME;

if (isTokenizerWorker) {
  const scope = globalThis as unknown as Pick<Worker, "onmessage" | "postMessage">;
  scope.onmessage = async ({ data }: MessageEvent<Job>) => scope.postMessage([data.id, await estimate(data.body)]);
}

const waiting = new Map<number, PromiseWithResolvers<number>>();
let worker: Worker | undefined;
let idleTimer: ReturnType<typeof setTimeout> | undefined;
let lastId = 0;

function stopWorker(): void {
  worker?.terminate();
  worker = undefined;
}

function startWorker(): Worker {
  const started = new Worker(import.meta.url, { type: "module", name: WORKER_NAME });
  started.onmessage = ({ data: [id, count] }: MessageEvent<[number, number]>) => {
    waiting.get(id)?.resolve(count);
    waiting.delete(id);
    if (waiting.size === 0) idleTimer = setTimeout(stopWorker, IDLE_MS);
  };
  started.onerror = (event) => {
    event.preventDefault();
    stopWorker();
    for (const job of waiting.values()) job.reject(new Error(event.message));
    waiting.clear();
  };
  return started;
}

/** A worker's entry on disk needs read permission, which a program with only `--allow-net` lacks. */
function canStartWorker(): boolean {
  const path = import.meta.filename;
  return !path || Deno.build.standalone || Deno.permissions.querySync({ name: "read", path }).state === "granted";
}

/** Estimates a request's input tokens, in a worker if one may be started. */
export function estimateOffThread(body: ResponsesRequest): Promise<number> {
  if (!canStartWorker()) return estimate(body);
  clearTimeout(idleTimer);
  const job = Promise.withResolvers<number>();
  waiting.set(++lastId, job);
  (worker ??= startWorker()).postMessage({ id: lastId, body } satisfies Job);
  return job.promise;
}
