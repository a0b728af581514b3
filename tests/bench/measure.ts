import { Agent, request } from "node:http";
import { assertEquals } from "@std/assert";
import type { Json } from "../support/script.ts";
import { postLightly } from "./light_client.ts";
import { SERIAL, type Workload } from "./workloads.ts";

export const KEY = "bench-key";
const HEADERS = { "content-type": "application/json", "anthropic-version": "2023-06-01", "x-api-key": KEY };

/** A server under test. Without a `pid`, it is the upstream itself, whose times are taken off the others'. */
export interface Target {
  name: string;
  url: string;
  pid?: number;
}

/** One round's figures, in ms and MB. With paced streams, latencies are those of single deltas. */
export interface Sample {
  cpu: number;
  p50: number;
  p99: number;
  max: number;
  firstToken: number;
  peakMemory: number;
}

export interface Exchange {
  start: number;
  chunks: { at: number; bytes: Uint8Array }[];
}

export function quantile(values: number[], q: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * q))];
}

/** User and system time of all of a process's threads, in ms. Linux counts it in ticks of 10 ms. */
export function cpuTime(pid: number): number {
  const fields = Deno.readTextFileSync(`/proc/${pid}/stat`).split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

export function memory(pid: number, field: "VmHWM" | "VmRSS"): number {
  return Number(Deno.readTextFileSync(`/proc/${pid}/status`).match(`${field}:\\s+(\\d+)`)![1]) / 1024;
}

let serial = 0;
const agent = new Agent({ keepAlive: true, maxFreeSockets: 1024 });

/** Uses `node:http`, which takes less time for each chunk than `fetch`. */
export function post(url: string, body: Uint8Array | string, more = {}): Promise<Exchange> {
  const exchange: Exchange = { start: performance.now(), chunks: [] };
  const headers = { ...HEADERS, ...more };
  return new Promise((resolve, reject) => {
    request(url, { method: "POST", headers, agent, timeout: 30_000 }, (response) => {
      if (response.statusCode !== 200) reject(new Error(`${url} answered ${response.statusCode}`));
      response.on("data", (bytes) => exchange.chunks.push({ at: performance.now(), bytes }));
      response.on("end", () => resolve(exchange)).on("error", reject);
    }).on("error", reject).on("timeout", () => reject(new Error(`${url} fell silent`))).end(body);
  });
}

/** The pieces of text and arguments in a reply of either protocol, each with its time of arrival. */
function pieces({ chunks }: Exchange): { at: number; text: string }[] {
  const decoder = new TextDecoder();
  const found = [];
  let rest = "";
  for (const { at, bytes } of chunks) {
    const lines = (rest + decoder.decode(bytes, { stream: true })).split("\n");
    rest = lines.pop()!;
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const { type, delta } = JSON.parse(line.slice(5));
      const text = /text.delta|arguments.delta/.test(type) && !type.includes("reasoning")
        ? delta
        : delta?.text ?? delta?.partial_json;
      if (text) found.push({ at, text });
    }
  }
  if (!rest) return found;
  const blocks: Json[] = JSON.parse(rest).content;
  return blocks.map((block) => ({ at: chunks.at(-1)!.at, text: block.text ?? JSON.stringify(block.input) ?? "" }));
}

/** Checks a reply, and gives its latencies and its time to the first token. */
function judge(exchange: Exchange, { pacedDeltas, expected }: Workload): { latencies: number[]; firstToken: number } {
  const found = pieces(exchange);
  const firstToken = found[0].at - exchange.start;
  if (!pacedDeltas) {
    assertEquals(found.map(({ text }) => text).join(""), expected);
    return { latencies: [exchange.chunks.at(-1)!.at - exchange.start], firstToken };
  }
  const stamps = found.flatMap(({ at, text }) => text.trim().split(" ").map((left) => ({ at, left: Number(left) })));
  assertEquals(stamps.filter(({ left }, n) => n === 0 || left > stamps[n - 1].left).length, pacedDeltas);
  return { latencies: stamps.map(({ at, left }) => at - left), firstToken };
}

/** Drives a target for `duration` ms, or through one paced stream a connection. Replies are checked afterwards. */
export async function measure({ url, pid }: Target, workload: Workload, duration: number): Promise<Sample> {
  const { concurrency, pacedDeltas, counts } = workload;
  const body = Buffer.from(workload.body);
  const serialAt = body.indexOf(SERIAL);
  function nextBody(): Buffer {
    if (serialAt !== -1) body.write(String(++serial).padStart(SERIAL.length), serialAt);
    return body;
  }
  const exchanges: Exchange[] = [];
  if (pid) Deno.writeTextFileSync(`/proc/${pid}/clear_refs`, "5"); // Resets the peak memory.
  const cpuBefore = pid ? cpuTime(pid) : 0;
  const deadline = performance.now() + (pacedDeltas ? 0 : duration);

  const send = workload.needsLightClient ? postLightly : post;
  const connections = Array.from({ length: concurrency }, async () => {
    do exchanges.push(await send(url + (pid ? "/v1/messages" : "/responses"), nextBody(), HEADERS)); while (
      performance.now() < deadline
    );
  });
  if (pid && counts) {
    await new Promise((resolve) => setTimeout(resolve, 200));
    await Promise.all(Array.from({ length: counts.calls }, () => post(`${url}/v1/messages/count_tokens`, counts.body)));
  }
  await Promise.all(connections);

  const cpu = pid ? (cpuTime(pid) - cpuBefore) / exchanges.length : 0;
  const judged = exchanges.map((exchange) => judge(exchange, workload));
  const latencies = judged.flatMap(({ latencies }) => latencies);
  return {
    cpu,
    p50: quantile(latencies, 0.5),
    p99: quantile(latencies, 0.99),
    max: quantile(latencies, 1),
    firstToken: quantile(judged.map(({ firstToken }) => firstToken), 0.5),
    peakMemory: pid ? memory(pid, "VmHWM") : 0,
  };
}
