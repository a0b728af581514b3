import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { DatabaseSync } from "node:sqlite";
import { Ledger } from "../../src/ledger/ledger.ts";
import { pause, until } from "../support/proxy.ts";
import { record, report, sql, writeLedger } from "../support/records.ts";
import { CLI, createSandbox, exists, isWindows } from "../support/sandbox.ts";
import { text, upstreamEvents } from "../support/script.ts";
import { say, user } from "../support/translate.ts";
import { failure, hello, inTurn, liveReply, startUpstream } from "../support/upstream.ts";

const countRows = (path: string) => sql(path, "SELECT count(*) AS count FROM requests")[0].count;

describe("the ledger", () => {
  it("has a row for each request, with NULL for what is unknown, and no prompt", async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream(
      inTurn(hello, failure(429, { code: "slow_down", message: "a private prompt" })),
    );
    const proxy = await sandbox.serve(["--upstream", upstream.url]);
    const headers = { "x-claude-code-session-id": "session-1", "x-claude-code-agent-id": "agent-1" };
    const { id } = await (await proxy.post({ system: "a private prompt" }, { headers })).json();
    await (await proxy.post()).text();

    const [{ time, first_token_ms, duration_ms, bytes_sent, ...done }, failed] = sql(
      sandbox.ledger,
      "SELECT * FROM requests",
    );
    assert(Math.abs(time - Date.now()) < 60_000 && first_token_ms <= duration_ms && bytes_sent > 100);
    assertEquals(done, {
      message_id: id,
      conversation_id: "session-1",
      agent_id: "agent-1",
      route: "api",
      requested_model: "gpt-5.5",
      model: "gpt-5.5-2026-04-23",
      effort: "low",
      outcome: "completed",
      status: 200,
      error: null,
      input_tokens: 420,
      cache_read_input_tokens: null,
      cache_creation_input_tokens: null,
      output_tokens: 518,
      thinking_tokens: 163,
      web_searches: 0,
      id: 1,
      purpose: "other",
      upstream: "api",
      transport: "http",
      project: null,
      service_tier: null,
      quota: null,
      passed_over: null,
      withheld: null,
      dropped_reasoning: null,
      fingerprint: null,
      miss_cause: null,
      missed_tokens: null,
      cache_write_1h_tokens: null,
    });
    assertEquals([failed.outcome, failed.error, failed.output_tokens], ["failed", "slow_down", null]);
    assert(!sandbox.read(".thinkthrough/ledger.sqlite-wal").includes("private prompt"));
  });

  it("of version 1, as the release wrote it, opens whole in a report and in a proxy", async () => {
    for (const opener of ["report", "proxy"]) {
      await using sandbox = createSandbox();
      sandbox.write(".thinkthrough/ledger.sqlite", Deno.readFileSync(new URL("version_1.sqlite", import.meta.url)));
      sql(sandbox.ledger, "CREATE VIEW own AS SELECT model FROM requests");
      const before = sql(sandbox.ledger, "SELECT * FROM requests");
      if (opener === "proxy") writeLedger(sandbox.ledger, []);
      const { total } = JSON.parse((await sandbox.cli(["usage", "--json"])).stdout);
      assertEquals([total.requests, total.output_tokens, total.cost_usd, total.cost_unknown], [3, 1518, 1.26264, 1]);
      assertEquals(sql(sandbox.ledger, `SELECT ${Object.keys(before[0])} FROM requests`), before);
      assertEquals([sql(sandbox.ledger, "PRAGMA user_version"), sql(sandbox.ledger, "SELECT * FROM own").length], [
        [{ user_version: 2 }],
        3,
      ]);
      assertMatch((await sandbox.cli(["requests"])).stdout, /session-1 +unknown .* 300,000 +67%[^]*429 slow_down/);
    }
  });

  it("of version 1 is read and left as it is while a proxy of that release has it open", async () => {
    await using sandbox = createSandbox();
    sandbox.write(".thinkthrough/ledger.sqlite", Deno.readFileSync(new URL("version_1.sqlite", import.meta.url)));
    using earlierProxy = new DatabaseSync(sandbox.ledger);
    const version = () => earlierProxy.prepare("PRAGMA user_version").get()!.user_version;
    assertEquals(version(), 1);
    const { total } = JSON.parse((await sandbox.cli(["usage", "--json"])).stdout);
    assertEquals([total.requests, total.cost_usd, version()], [3, 1.26264, 1]);
  });

  it("shows a request while it runs, and as interrupted once its proxy is killed", async () => {
    await using sandbox = createSandbox();
    const replies = [liveReply(), liveReply()];
    await using upstream = startUpstream(inTurn(replies[0].response, replies[1].response));
    const proxy = await sandbox.serve(["--upstream", upstream.url]);
    const follower = sandbox.spawn([...CLI, "requests", "--follow"]);
    const ask = (session: string) =>
      proxy.post({ system: "Working directory: /srv/shop", thinking: { type: "adaptive" } }, {
        headers: { "x-claude-code-session-id": session },
      }).then((response) => response.text()).catch(() => "");

    const asked = [ask("first")];
    await follower.waitFor(/first +shop +main +gpt-5.5 .* running\n/);
    asked.push(ask("second"));
    await follower.waitFor(/second .* running\n/);
    replies[0].send(upstreamEvents({ items: [text("Hi")] }));
    replies[0].close();
    await follower.waitFor(/first +shop +main .* 420 .* 518 +163 +\$0.018/);
    // Another proxy must not take it for abandoned.
    writeLedger(sandbox.ledger, []);
    assertMatch((await sandbox.cli(["status"])).stdout, /Running now:\n.*\nsecond +shop +main +gpt-5.5 .*s\n$/);

    proxy.child.kill("SIGKILL");
    await Promise.all(asked);
    await follower.waitFor(/second +shop +main .* interrupted\n/);
    assertStringIncludes((await sandbox.cli(["status"])).stdout, "Nothing is running.");
    assertEquals(sql(sandbox.ledger, "SELECT outcome, output_tokens FROM requests").map(Object.values), [
      ["completed", 518],
      ["interrupted", null],
    ]);
    assertEquals(follower.output.stdout.trim().split("\n").length, 5);
  });

  it("forgets a running request that the backend has refused", async () => {
    await using sandbox = createSandbox();
    const ledger = new Ledger(sandbox.ledger, () => {});
    ledger.begin({ id: "msg_1", at: performance.now(), requestedModel: "gpt-5.5", traits: record(0) });
    await until(() => sql(sandbox.ledger, "SELECT * FROM running").length === 1);
    ledger.withdraw("msg_1");
    ledger.close();
    assertEquals((await report(sandbox.ledger, "model")).total.requests, 0);
  });

  it("is not made with --no-ledger", async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    await (await sandbox.serve(["--upstream", upstream.url, "--no-ledger"])).ask(false);
    assert(!exists(sandbox.ledger));
  });

  it("holds every reply of 10,000 from two processes exactly once, though one is killed", async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream((body, request) => {
      const n = Number(body.input[0].content[0].text);
      const usage = {
        input_tokens: n,
        output_tokens: 50,
        output_tokens_details: { reasoning_tokens: n % 3 ? n % 50 : null },
      };
      return n % 17 === 0 ? failure(500, {})(body, request) : { items: [text("Hi")], usage };
    });
    const proxies = await Promise.all([1, 2].map(() => sandbox.serve(["--upstream", upstream.url])));
    const told: unknown[][] = [];
    let next = 0;
    await Promise.all(Array.from({ length: 16 }, async () => {
      for (let n = next++; n < 10_000; n = next++) {
        if (n === 5000) proxies[1].child.kill("SIGKILL");
        const reply = await proxies[n < 5000 ? n % 2 : 0].post({ stream: n % 4 < 2, messages: [user(say(String(n)))] })
          .then((response) => response.text()).catch(() => "");
        const [, id, input, thinking] =
          reply.match(/"id":"(msg_\w+)"[^]*"input_tokens":(\d+).*"output_tokens":50(?:.*"thinking_tokens":(\d+))?/) ??
            [];
        if (id) told.push([id, Number(input), thinking ? Number(thinking) : null]);
      }
    }));

    const rows = Map.groupBy(
      sql(sandbox.ledger, "SELECT message_id, input_tokens, thinking_tokens FROM requests"),
      (row) => row.message_id,
    );
    assert(told.length > 9300);
    for (const figures of told) assertEquals(rows.get(figures[0])?.map(Object.values), [figures]);
  });

  it("that is damaged is reported once, fails no request and is not overwritten", async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    sandbox.write(".thinkthrough/ledger.sqlite", "damaged ".repeat(1000));
    const proxy = await sandbox.serve(["--upstream", upstream.url]);
    for (const stream of [true, false]) assertEquals((await proxy.ask(stream)).stop_reason, "end_turn");
    assertEquals(proxy.output.stderr.match(/Cannot write the ledger .* not a database/g)?.length, 1);
    assertStringIncludes((await sandbox.cli(["usage"])).stderr, "Cannot read the ledger");
    assertEquals(sandbox.read(".thinkthrough/ledger.sqlite"), "damaged ".repeat(1000));
  });

  it("that cannot grow fails no request", { ignore: isWindows }, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    await sandbox.cli(["--version"]);
    const limited = [
      "sh",
      "-c",
      `trap '' XFSZ; ulimit -f 80; exec "$@"`,
      "sh",
      ...CLI.toSpliced(2, 0, "--no-code-cache"),
      "serve",
    ];
    const proxy = await sandbox.serve(["--upstream", upstream.url], {}, limited);
    for (let n = 0; n < 40; n++) assertEquals((await proxy.ask(false)).stop_reason, "end_turn");
    assertMatch(proxy.output.stderr, /Cannot write the ledger .*disk/);
  });

  it("leaves a later release's file alone, and writes the waiting rows once it can", async () => {
    await using sandbox = createSandbox();
    writeLedger(sandbox.ledger, [record(0)]);
    sql(sandbox.ledger, "PRAGMA user_version = 99");
    const warnings: string[] = [];
    const ledger = new Ledger(sandbox.ledger, (message) => warnings.push(message));
    ledger.add(record(1));
    assertEquals(sql(sandbox.ledger, "SELECT time FROM requests"), [{ time: 0 }]);
    sql(sandbox.ledger, "PRAGMA user_version = 2");
    ledger.add(record(2));
    ledger.close();
    assertMatch(warnings.join("\n"), /^.*later release.*\n.*can be written again\.$/);
    assertEquals(countRows(sandbox.ledger), 3);
  });

  for (const fate of ["moved", "deleted"]) {
    it(
      `that is ${fate} under two writers is followed by a new one, and loses no row`,
      { ignore: isWindows },
      async () => {
        await using sandbox = createSandbox();
        const warnings: string[] = [];
        const writers = [1, 2].map(() => new Ledger(sandbox.ledger, (message) => warnings.push(message)));
        const moved = `${sandbox.home}/moved.sqlite`;
        writers.forEach((writer, n) => writer.add(record(n)));
        if (fate === "moved") Deno.renameSync(sandbox.ledger, moved);
        else Deno.removeSync(sandbox.ledger);
        await pause(20);
        for (const n of [2, 3, 4, 5]) writers[n % 2].add(record(n));
        const times = (path: string) => sql(path, "SELECT time FROM requests").map(({ time }) => time);
        assertEquals(times(sandbox.ledger), [2, 3, 4, 5]);
        if (fate === "moved") assertEquals(times(moved), [0, 1]);
        assertEquals(warnings.map((warning) => warning.includes("moved or deleted")), [true, true]);
        for (const writer of writers) writer.close();
      },
    );
  }

  it("is whole in its main file soon after its last row", async () => {
    await using sandbox = createSandbox();
    const ledger = new Ledger(sandbox.ledger, () => {});
    ledger.add(record(1));
    const copy = `${sandbox.home}/copy.sqlite`;
    await until(async () => {
      Deno.copyFileSync(sandbox.ledger, copy);
      return (await report(copy, "model")).total.requests === 1;
    });
    ledger.close();
  });

  it("skips a row that SQLite refuses, says so, and writes the next", async () => {
    await using sandbox = createSandbox();
    const warnings: string[] = [];
    const ledger = new Ledger(sandbox.ledger, (message) => warnings.push(message));
    for (const fields of [{ webSearches: 1.5 }, { model: null as never }, { route: {} as never }, {}]) {
      ledger.add(record(1, fields));
    }
    assertEquals([countRows(sandbox.ledger), warnings.length], [1, 3]);
    ledger.close();
  });

  it("that is locked is waited for only once, and gets its rows with no further request", async () => {
    await using sandbox = createSandbox();
    const ledger = new Ledger(sandbox.ledger, () => {});
    using other = new DatabaseSync(sandbox.ledger);
    other.exec("BEGIN IMMEDIATE");
    // At two seconds each, these would outlast any test run.
    for (let n = 0; n < 500; n++) ledger.add(record(n));
    other.exec("COMMIT");
    await until(() => countRows(sandbox.ledger) === 500);
    ledger.close();
  });
});
