import { dirname } from "node:path";
import type { TokenCounts, UsageRecord } from "../../mod.ts";
import { Ledger } from "../../src/ledger/ledger.ts";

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
