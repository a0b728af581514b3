import { claudeEvents, signed } from "../support/anthropic.ts";
import { call, type Json, reasoning, type Script, sse, text, upstreamEvents } from "../support/script.ts";

/** What is sent, what the upstream answers, and how hard it is driven. */
export interface Workload {
  name: string;
  /** The Messages request. */
  body: string;
  stream: boolean;
  concurrency: number;
  /** The upstream's reply, an SSE event an entry. */
  events: string[];
  /** The text and tool arguments that a right reply holds. */
  expected: string;
  /** If set, the text is this many deltas, one every 15 ms, each holding the time at which it left. */
  pacedDeltas?: number;
  needsLightClient?: boolean;
  /** Whether the request is for the `anthropic` route, and the events are Anthropic's. */
  isRelayed?: boolean;
  /** If set, this many `count_tokens` calls with this body are made while the stream runs. */
  counts?: { calls: number; body: string };
}

export const MODEL = "gpt-5.5";

/** Where a body holds this, each request has its own number, so that no proxy has seen the history after it. */
export const SERIAL = "#serial#";

const CODE =
  'const value = await load("key", { retries: 3 });\n\tif (!value) throw new Error(`no ${key}`); // → retry\n';
const NON_LATIN = "関数を読み込みます。Значение не найдено. القيمة غير موجودة 🙂 값이 없습니다\n";

/** Text of about `size` bytes in which no two lines are alike. */
function filler(sample: string, size: number, seed: number): string {
  const lines = Math.ceil(size / new TextEncoder().encode(sample).length);
  return Array.from({ length: lines }, (_, line) => `${seed * 1000 + line} ${sample}`).join("").slice(0, size);
}

function agentRequest(sample: string, size: number): Record<string, unknown> {
  const properties = Object.fromEntries(
    ["path", "pattern", "offset", "limit", "mode"].map((key, n) => [key, {
      type: "string",
      description: filler(sample, 100, n),
    }]),
  );
  const turns = Array.from({ length: Math.round(size / 4400) }, (_, n) => [{
    role: "assistant",
    content: [
      { type: "text", text: filler(sample, 200, n) },
      { type: "tool_use", id: `call_${n}`, name: `tool_${n % 30}`, input: { path: `/src/file_${n}.ts` } },
    ],
  }, {
    role: "user",
    content: [{
      type: "tool_result",
      tool_use_id: `call_${n}`,
      content: (n === 0 ? SERIAL : "") + filler(sample, 3500, n),
    }],
  }]);
  return {
    system: [{ type: "text", text: filler(sample, 15_000, 0) }],
    tools: Array.from({ length: 30 }, (_, n) => ({
      name: `tool_${n}`,
      description: filler(sample, 1000, n),
      input_schema: { type: "object", properties, required: ["path"] },
    })),
    thinking: { type: "adaptive" },
    messages: [{ role: "user", content: "Fix the build." }, ...turns.flat()],
  };
}

function workload(
  name: string,
  request: Record<string, unknown>,
  script: Script,
  options: Partial<Workload> = {},
): Workload {
  const { stream = true } = options;
  const echo = { instructions: JSON.stringify(request.system ?? ""), tools: request.tools ?? [] };
  return {
    name: stream ? name : `${name}, folded`,
    body: JSON.stringify({ max_tokens: 32_000, ...request, model: MODEL, stream }),
    stream,
    concurrency: 1,
    events: upstreamEvents({ ...script, echo }).map((event) => sse([event])),
    expected: script.items.map(({ done }) => done.arguments ?? done.content?.[0]?.text ?? "").join(""),
    ...options,
  };
}

function bothModes(...[name, request, script, options]: Parameters<typeof workload>): Workload[] {
  return [true, false].map((stream) => workload(name, request, script, { ...options, stream }));
}

/** A request that is passed on, with a reply of the same content. */
function relayed({ name, body, ...rest }: Workload, content: Json[]): Workload {
  const model = "claude-opus-5";
  const events = claudeEvents(model, content).map((event) => sse([event]));
  return {
    ...rest,
    name: `passed on: ${name}`,
    body: JSON.stringify({ ...JSON.parse(body), model }),
    events,
    isRelayed: true,
  };
}

/** About 600 events: a reasoning summary, some text and a call. */
function agentReply(sample: string): Script {
  const words = (size: number): string => filler(sample, size * 3, 7).slice(0, size).toWellFormed();
  return {
    items: [
      reasoning(words(800), "e".repeat(2000)),
      text(words(1000)),
      call("tool_1", { path: words(440) }),
    ],
  };
}

/** Every workload. `captured` is a request that the real Claude Code made. */
export function workloads(captured: Record<string, unknown>): Workload[] {
  const tiny = { messages: [{ role: "user", content: "Say hello." }] };
  const hello = { items: [text("Hello there, friend!")] };
  const image = (n: number) => ({
    type: "image",
    source: {
      type: "base64",
      media_type: "image/png",
      data: new Uint8Array(3_000_000).map((_, i) => i * n).toBase64(),
    },
  });
  const images = { messages: [{ role: "user", content: [3, 5, 7, 11, 13].map(image) }] };
  const counted = JSON.stringify({ ...agentRequest(CODE, 50_000), model: MODEL });
  const [thought, said, used] = agentReply(CODE).items.map(({ done }) => done);
  const content = [
    signed(thought.summary[0].text),
    { type: "text", text: said.content[0].text },
    { type: "tool_use", id: "toolu_1", name: used.name, input: JSON.parse(used.arguments) },
  ];
  return [
    ...bothModes("tiny", tiny, hello, { concurrency: 8 }),
    ...bothModes("agent 0.5 MB", agentRequest(CODE, 500_000), agentReply(CODE)),
    ...bothModes("agent 5 MB", agentRequest(CODE, 5_000_000), agentReply(CODE)),
    ...bothModes("agent, non-Latin", agentRequest(NON_LATIN, 250_000), agentReply(NON_LATIN)),
    ...bothModes("Claude Code, captured", captured, agentReply(CODE)),
    ...bothModes("images 20 MB", images, hello),
    ...bothModes("burst", tiny, { items: [text("word".repeat(20_000))] }),
    workload("paced 50", tiny, hello, { concurrency: 50, pacedDeltas: 200 }),
    workload("paced 500", tiny, hello, { concurrency: 500, pacedDeltas: 200, needsLightClient: true }),
    workload("count_tokens", tiny, hello, { pacedDeltas: 150, counts: { calls: 25, body: counted } }),
    relayed(workload("tiny", tiny, hello, { concurrency: 8 }), [{ type: "text", text: "Hello there, friend!" }]),
    relayed(workload("Claude Code, captured", captured, agentReply(CODE)), content),
    relayed(workload("agent 0.5 MB", agentRequest(CODE, 500_000), agentReply(CODE)), content),
  ];
}
