import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import type { TokenCounts, UsageRecord } from "../../mod.ts";
import { Ledger } from "../../src/ledger/ledger.ts";
import { LedgerReader } from "../../src/ledger/reader.ts";
import { type Grouping, readReport } from "../../src/ledger/report.ts";
import type { Selection } from "../../src/ledger/selection.ts";
import type { Json } from "./script.ts";

export const NO_USAGE = {
  input_tokens: null,
  cache_read_input_tokens: null,
  output_tokens: null,
  thinking_tokens: null,
};

export function record(
  time: string | number,
  fields: Partial<UsageRecord> = {},
  usage: Partial<TokenCounts> = {},
): UsageRecord {
  return {
    id: `msg_${crypto.randomUUID()}`,
    time: new Date(time).getTime(),
    conversationId: "conversation",
    agentId: null,
    purpose: "main",
    project: null,
    fingerprint: { system: 1, tools: 1, summary: 0, earlier: 1, history: 1 },
    upstream: "api",
    passedOver: [],
    route: "api",
    transport: "http",
    bytesSent: 4000,
    serviceTier: null,
    withheld: [],
    requestedModel: "gpt-5.5",
    model: "gpt-5.5",
    effort: "high",
    outcome: "completed",
    status: 200,
    error: null,
    firstTokenMs: 300,
    durationMs: 900,
    hourCacheWrites: null,
    webSearches: 0,
    droppedReasoning: {},
    quota: null,
    usage: {
      input_tokens: 250,
      cache_read_input_tokens: 750,
      cache_creation_input_tokens: null,
      output_tokens: 500,
      thinking_tokens: 200,
      ...usage,
    },
    ...fields,
  };
}

export function writeLedger(path: string, records: Iterable<UsageRecord>): void {
  Deno.mkdirSync(dirname(path), { recursive: true });
  const ledger = new Ledger(path, (message) => {
    throw new Error(message);
  });
  for (const each of records) ledger.add(each);
  ledger.close();
}

export function sql(path: string, statement: string): Json[] {
  using db = new DatabaseSync(path, { timeout: 2000 });
  return db.prepare(statement).all().map((row) => ({ ...row }));
}

export async function report(path: string, by: Grouping, selection?: Selection) {
  using ledger = new LedgerReader(path);
  return await readReport(ledger, by, selection);
}

/** A seeded stream of numbers from 0 up to 1. */
function randomFrom(seed: number): () => number {
  return () => (seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

const PROJECTS = ["shop", "shop", "shop", "billing-api", "billing-api", "docs-site", "dotfiles", "ml/ranker"];
const MODELS = ["gpt-6.2-sol", "gpt-6.2-sol", "gpt-6.2-sol", "gpt-6.3-astra", "gpt-5.5-2026-04-23"];

/** One made-up session of Claude Code: a title, turns that grow, checks, subagents, compactions and some errors. */
function* session(random: () => number, count: number, start: number, gapMs: number): Generator<UsageRecord> {
  const pick = <T>(list: T[]) => list[Math.floor(random() * list.length)];
  const hex = (length: number) => Array.from({ length }, () => Math.floor(random() * 16).toString(16)).join("");
  const [conversationId, folder] = [[8, 4, 4, 4, 12].map(hex).join("-"), `/home/me/${pick(PROJECTS)}`];
  const [mainModel, mainEffort] = [pick(MODELS), pick(["medium", "high", "high"] as const)];
  const threads = new Map<string, { input: number; history: number; system: number }>();
  let agent: string | null = null;
  for (let n = 0; n < count; n++) {
    if (random() < (agent ? 0.1 : 0.02)) agent = agent ? null : `a${hex(16)}`;
    const isFull = !agent && (threads.get("main")?.input ?? 0) > 220_000;
    const side = n === 0 ? "title" : random() < 0.01 ? "search" : random() < 0.2 ? "permission_check" : undefined;
    const purpose = side ?? (agent ? "subagent" : isFull ? "compaction" : "main");
    const name = side ?? agent ?? "main";
    const before = threads.get(name) ?? { input: 0, history: 0, system: 1 };
    const growth = side ? 60 : Math.floor(random() ** 3 * 9000) + 200;
    const input = before.input > 0
      ? before.input + growth
      : { title: 900, search: 400 }[name] ?? (side ? 36_000 : 21_000);
    const luck = random();
    const thread = { input, history: before.history + 1, system: before.system + Number(luck < 0.006) };
    const isCompacted = purpose === "compaction";
    threads.set(name, isCompacted ? { ...thread, input: 24_000, history: thread.history + 9 } : thread);
    const read = luck < 0.012 ? 0 : Math.floor(before.input / 128) * 128;
    const output = side ? 40 : Math.floor(random() ** 2 * 1800) + 60;
    const time = Math.floor(start + n * gapMs);
    const [firstTokenMs, hasFailed] = [500 + random() ** 4 * 5000, luck > 0.992];
    const window = (length: number, scale: number) => ({
      usedPercent: Math.floor(time % length / length * scale),
      resetsAt: Math.ceil(time / length) * length / 1000,
    });
    yield record(time, {
      conversationId,
      purpose,
      agentId: side ? null : agent,
      project: side ? null : folder,
      upstream: "codex",
      route: "codex",
      model: purpose === "title" || purpose === "subagent" ? "gpt-6-luna" : mainModel,
      effort: side ? "low" : mainEffort,
      serviceTier: "default",
      fingerprint: { system: thread.system, tools: 1, summary: 0, earlier: before.history, history: thread.history },
      quota: { "5h": window(5 * 3_600_000, 115), "7d": window(7 * 86_400_000, 70) },
      webSearches: Number(purpose === "search"),
      firstTokenMs,
      durationMs: firstTokenMs + output * 12,
      ...hasFailed && { outcome: "failed", status: 529, error: pick(["server_is_overloaded", "rate_limit_exceeded"]) },
    }, {
      input_tokens: input - read,
      cache_read_input_tokens: read,
      output_tokens: output,
      thinking_tokens: side ? 0 : Math.floor(output * random() * 0.9),
      ...hasFailed && NO_USAGE,
    });
  }
}

/** Made-up requests over a period, in sessions of a hundred on average. */
export function* madeUpUse(count: number, since: number, until: number): Generator<UsageRecord> {
  const random = randomFrom(16);
  const gapMs = (until - since) / count;
  for (let done = 0; done < count;) {
    const length = Math.min(count - done, 10 + Math.floor(random() * 180));
    const ownGapMs = Math.min(gapMs, 30_000);
    yield* session(random, length, since + (done + length) * gapMs - length * ownGapMs, ownGapMs);
    done += length;
  }
}
