// A session of 90 turns, as Claude Code sends it: 54 of the main agent, and 12 of each of three subagents at once.

import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { foldMessage } from "../../mod.ts";
import { parseEvents, pause } from "../support/proxy.ts";
import { ROOT } from "../support/sandbox.ts";
import type { Json } from "../support/script.ts";
import { cpuTime, post, quantile, type Target } from "./measure.ts";
import { askFor, startSessionUpstream } from "./session_upstream.ts";
import { ROUND_TRIP_MS, startSlowLine, UP_BYTES_PER_MS } from "./slow_line.ts";
import { MODEL } from "./workloads.ts";

const TURNS = 90;
/** V8 compiles the code of a request after some 400 of them. */
const WARM_UP_ROUNDS = 3;
const FILE_LENGTH = 10_000;
const SCREENSHOT_BYTES = 130_000;
const SCREENSHOT_TURNS = [10, 22, 40];

/** This project's own code stands for the files that the agent reads. */
const SOURCE = ["src", "tests"].flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }).sort().filter((name) => name.endsWith(".ts"))
    .map((name) => Deno.readTextFileSync(join(ROOT, folder, name)))
).join("");

/** Claude Code marks the last block of each request, and takes the mark away in the next. */
function withCacheMark(messages: Json[]): Json[] {
  const { role, content } = messages.at(-1)!;
  const marked = { ...content.at(-1), cache_control: { type: "ephemeral" } };
  return messages.with(-1, { role, content: content.with(-1, marked) });
}

/** Plays the session, and returns the mean wait for a turn and the bytes that were new. */
async function play(
  url: string,
  captured: Json,
  stream: boolean,
): Promise<{ waitMs: number; newBytes: number }> {
  const session = crypto.randomUUID();
  let [waited, newBytes, read] = [0, 0, 0];

  function open(name: string) {
    const metadata = { user_id: JSON.stringify({ device_id: "0".repeat(64), account_uuid: "", session_id: session }) };
    const thinking = { type: "enabled", budget_tokens: 16_000 }; // One peer keeps no reasoning under `adaptive`.
    const head = { ...captured, model: MODEL, stream, metadata, thinking, messages: undefined };
    const headers = { "x-claude-code-session-id": session, ...name !== "main" && { "x-claude-code-agent-id": name } };
    const task = `You are ${name} in ${session}. Fix the build.${askFor("Read")}`;
    const messages: Json[] = [{ role: "user", content: [{ type: "text", text: task }] }];
    newBytes += Buffer.byteLength(JSON.stringify([captured.system, captured.tools]));
    let turn = 0;

    return async function run(turns: number): Promise<void> {
      for (const end = turn + turns; turn < end; turn++) {
        newBytes += Buffer.byteLength(JSON.stringify(messages.at(-1)));
        const body = new TextEncoder().encode(JSON.stringify({ ...head, messages: withCacheMark(messages) }));
        const { start, chunks } = await post(`${url}/v1/messages`, body, headers);
        waited += chunks.at(-1)!.at - start;
        const wire = Buffer.concat(chunks.map(({ bytes }) => bytes)).toString();
        const { content } = stream ? await foldMessage(parseEvents(wire) as []) : JSON.parse(wire);

        const used = content.at(-1);
        if (used.type !== "tool_use" || !content[0].signature) throw new Error(`${url} gave a wrong reply.`);
        const { file_path, old_string, new_string } = used.input;
        if (used.name === "Edit") used.input = { replace_all: false, file_path, old_string, new_string };
        const output = used.name === "Edit" ? "The file is updated." : SOURCE.slice(read, read += FILE_LENGTH);
        const data = name === "main" && SCREENSHOT_TURNS.includes(turn) &&
          randomBytes(SCREENSHOT_BYTES).toString("base64");
        const shown = [
          ...data ? [{ type: "image", source: { type: "base64", media_type: "image/png", data } }] : [],
          { type: "text", text: output + askFor(turn % 3 === 1 ? "Edit" : "Read") },
        ];
        messages.push({ role: "assistant", content }, {
          role: "user",
          content: [{ type: "tool_result", tool_use_id: used.id, content: shown }],
        });
      }
    };
  }

  const main = open("main");
  await main(27);
  await Promise.all(["first", "second", "third"].map((name) => open(name)(12)));
  await main(27);
  return { waitMs: waited / TURNS, newBytes };
}

/** `startOurs` must use the `codex` route. The peers' upstream is the near end of the line, on `port`. */
export async function benchSession(
  startOurs: () => Promise<Required<Target>>,
  peers: Target[],
  { captured, port, rounds }: { captured: Json; port: number; rounds: number },
): Promise<void> {
  const upstream = await startSessionUpstream();
  await using line = startSlowLine(port, upstream.port);
  const megabytes = (bytes: number) => (bytes / 1e6).toFixed(2);
  console.log("\n| Session through | Wait a turn, ms | Uploaded MB | CPU ms a turn | The same, folded |");
  console.log("|---|---|---|---|---|");

  const refusal = "thinkthrough, WebSocket refused";
  const allowSockets = (name: string) => upstream.state.hasWebSocket = name !== refusal;
  const rows = [];
  let newBytes = 0;
  for (const each of ["thinkthrough", refusal, ...peers]) {
    allowSockets(typeof each === "string" ? each : each.name);
    line.state.isSlow = true;
    const target = typeof each === "string" ? { ...await startOurs(), name: each } : each;
    await pause(1000);
    // The wait is that of a first session.
    line.state.uploaded = 0;
    const slow = await play(target.url, captured, true);
    newBytes = slow.newBytes;
    const cpu = { streamed: [] as number[], folded: [] as number[] };
    rows.push({ target, cells: [target.name, slow.waitMs.toFixed(1), megabytes(line.state.uploaded)], cpu });
  }

  // As with the other workloads, the proxies take turns, and the first rounds only warm up.
  line.state.isSlow = false;
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    for (const { target: { name, url, pid }, cpu } of rows) {
      allowSockets(name);
      for (const mode of ["streamed", "folded"] as const) {
        const before = cpuTime(pid!);
        await play(url, captured, mode === "streamed");
        if (round >= 0) cpu[mode].push((cpuTime(pid!) - before) / TURNS);
      }
    }
  }
  for (const { cells, cpu } of rows) {
    console.log(`| ${[...cells, ...Object.values(cpu).map((times) => quantile(times, 0.5).toFixed(2))].join(" | ")} |`);
  }
  const least = ROUND_TRIP_MS + newBytes / TURNS / UP_BYTES_PER_MS;
  console.log(`| A round trip and the new bytes | ${least.toFixed(0)} | ${megabytes(newBytes)} | | |`);
}
