// Faults and healthy requests, mixed by a seed, on two processes that share a login and a ledger. One of them
// prefers WebSocket.
// SOAK_SECONDS=600 runs the long form.

import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { DatabaseSync } from "node:sqlite";
import { damagedPdf, endlessPdf } from "../support/media.ts";
import { CLIENT_KEY, pause, THINK, until } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import { type Json, reasoning, text, upstreamEvents } from "../support/script.ts";
import { startSignInServer } from "../support/sign_in_server.ts";
import { startSocketUpstream } from "../support/socket_upstream.ts";
import { say, user } from "../support/translate.ts";
import { failure, liveReply, type Responder } from "../support/upstream.ts";

const SECONDS = Number(Deno.env.get("SOAK_SECONDS") ?? 10);
const GATE_TOKEN = "made-up-gate-token";
const metadata = { user_id: '{"session_id":"soak"}' };
const PADDING = "A private prompt. ".repeat(3000);

const respond: Responder = (body, request) => {
  const asked: string = body.input.at(-1).content[0].text;
  if (asked === "echo") {
    const token = request.headers.get("authorization")!.slice(7);
    return failure(400, { code: "bad", message: `${GATE_TOKEN} ${token}` })(body, request);
  }
  const usage = { input_tokens: Number(asked) || 0, output_tokens: 50, output_tokens_details: { reasoning_tokens: 7 } };
  const events = upstreamEvents({ items: [reasoning("Hm", "sealed"), text(`reply ${asked}`)], usage });
  const live = liveReply();
  live.send(events.slice(0, -4));
  if (asked !== "stall") {
    pause(5).then(() => (live.send(asked === "cut" ? [] : events.slice(-4)), live.close())).catch(() => {});
  }
  return live.response;
};

function footprint(pid: number) {
  const megabytes = Number(Deno.readTextFileSync(`/proc/${pid}/status`).match(/VmRSS:\s+(\d+)/)![1]) / 1024;
  return { megabytes, descriptors: [...Deno.readDirSync(`/proc/${pid}/fd`)].length };
}

describe("under a mix of faults", () => {
  it("no reply, row, login or secret is lost, and nothing grows", { ignore: Deno.build.os !== "linux" }, async () => {
    await using auth = startSignInServer();
    await using upstream = await startSocketUpstream((body, request) => {
      upstream.requests.length = upstream.frames.length = upstream.connections.length = 0;
      return auth.check(request) ?? respond(body, request);
    }, { route: "codex" });
    await using sandbox = createSandbox();
    const login = auth.store(sandbox, "codex");
    const flags = ["--route", "codex", "--upstream", upstream.url, "--header", `X-Gate: Bearer ${GATE_TOKEN}`];
    const started = await Promise.all(
      ["websocket", "http"].map((transport) => sandbox.serve([...flags, "--transport", transport], auth.env)),
    );
    const lasting = started[0];
    const serving = [...started];
    const asking = new Set<Promise<unknown>>();
    const told = new Map<string, number>();
    const ledgers = [sandbox.ledger];
    let errors = "";

    const saying = (what: string) => ({ ...THINK, metadata, system: PADDING, messages: [user(say(what))] });
    const fault = async (fields: Json, path?: string) =>
      void (errors += await (await lasting.post(fields, {}, path)).text());
    const counting = (file: Buffer) => {
      const source = { type: "base64", media_type: "application/pdf", data: file.toString("base64") };
      return fault({ messages: [user({ type: "document", source })] }, "/v1/messages/count_tokens");
    };
    const dueLogin = () => until(() => auth.lives(login)).then(() => auth.store(sandbox, "codex", 200));
    const faults: (() => Promise<unknown>)[] = [
      () => fault(saying("echo")),
      () => fault({ ...saying("cut"), stream: true }),
      async () => await (await lasting.post({ ...saying("stall"), stream: true })).body!.cancel(),
      () => fault({ stop_sequences: Array(2_000_000).fill("a") }),
      () => counting(damagedPdf()),
      () => counting(endlessPdf()),
      async function lockLedger() {
        using db = new DatabaseSync(sandbox.ledger, { timeout: 2000 });
        db.exec("BEGIN IMMEDIATE");
        await pause(400);
        db.exec("COMMIT");
        await pause(400);
      },
      async function moveLedger() {
        ledgers.push(`${sandbox.home}/moved-${ledgers.length}.sqlite`);
        Deno.renameSync(sandbox.ledger, ledgers.at(-1)!);
        await pause(300);
      },
      async function holdLoginLock() {
        using lock = await Deno.open(`${login}.lock`, { create: true, write: true });
        await lock.lock(true);
        await dueLogin();
        await pause(400);
      },
      async function hangUpDuringRefresh() {
        const leaving = serving.pop()!;
        await Promise.all(asking);
        const before = auth.state.refreshes;
        await dueLogin();
        await leaving.ask(false, saying("0")).then(({ id }) => told.set(id, 0));
        await until(() => auth.state.refreshes > before);
        leaving.child.kill("SIGHUP");
        assertEquals((await leaving.done).code, 0);
        started.push(await sandbox.serve(flags, auth.env));
        serving.push(started.at(-1)!);
      },
    ];

    let isOver = false;
    let next = 1;
    const clients = Promise.all(Array.from({ length: 6 }, async () => {
      for (; !isOver; await pause(20)) {
        const n = next++;
        const reply = serving[n % serving.length].ask(n % 3 > 0, saying(String(n)));
        asking.add(reply);
        const { id, content, usage } = await reply;
        asking.delete(reply);
        assertEquals([content[1].text, usage.input_tokens, usage.output_tokens_details.thinking_tokens], [
          `reply ${n}`,
          n,
          7,
        ]);
        told.set(id, n);
      }
    }));
    const footprints = [];
    const deadline = Date.now() + SECONDS * 1000;
    for (let round = 0; round < 2 || Date.now() < deadline; round++) {
      const [order] = await fc.sample(fc.shuffledSubarray(faults, { minLength: faults.length }), {
        seed: round,
        numRuns: 1,
      });
      for (const run of order) await Promise.race([run(), clients]);
      footprints.push(footprint(lasting.child.pid));
    }
    isOver = true;
    await clients;
    for (const { child } of serving) child.kill("SIGTERM");
    const printed = JSON.stringify(await Promise.all(started.map(({ done }) => done)));

    const rows = ledgers.flatMap((path) => {
      using db = new DatabaseSync(path);
      return db.prepare("SELECT * FROM requests").all();
    });
    const completed = rows.filter(({ outcome }) => outcome === "completed");
    // Comparing two maps of this size as a whole would take many minutes.
    const recorded = new Map(completed.map((row) => [row.message_id, row.input_tokens]));
    assertEquals([completed.length, [...told].filter(([id, tokens]) => recorded.get(id) !== tokens)], [told.size, []]);
    assert(auth.lives(login));
    const visible = printed + errors + JSON.stringify(rows);
    assertEquals(
      [GATE_TOKEN, CLIENT_KEY, "private prompt", ...auth.state.valid].filter((secret) => visible.includes(secret)),
      [],
    );

    // Workers come and go, so it is the lows of each half that are compared.
    const halves = [footprints.slice(0, footprints.length / 2), footprints.slice(footprints.length / 2)];
    const lows = (field: "megabytes" | "descriptors") =>
      halves.map((half) => Math.min(...half.slice(half.length / 2).map((each) => each[field])));
    const [megabytes, descriptors] = [lows("megabytes"), lows("descriptors")];
    console.log(
      `${told.size} replies (${
        completed.filter(({ transport }) => transport === "websocket").length
      } by WebSocket), ${footprints.length} rounds of faults; MB ${
        megabytes.map(Math.round)
      }; descriptors ${descriptors}`,
    );
    assert(megabytes[1] < megabytes[0] + 150 && descriptors[1] < descriptors[0] + 25);
  });
});
