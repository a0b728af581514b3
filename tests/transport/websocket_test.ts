import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { LIMITS } from "../../src/protocol/limits.ts";
import {
  ASK,
  CLIENT_KEY,
  clientOf,
  MODES,
  parseEvents,
  pause,
  readUntil,
  skipTime,
  until,
  UPSTREAM_KEY,
} from "../support/proxy.ts";
import { call, type Json, noise, reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { AGENT, agent, reads, startSocketProxy } from "../support/socket_proxy.ts";
import { say, user } from "../support/translate.ts";
import { failure, inTurn, liveReply } from "../support/upstream.ts";

const continued = (frames: Json[]) => frames.map((frame) => "previous_response_id" in frame);
const transports = ({ records }: { records: Json[] }) => records.map(({ transport }) => transport);

describe("a conversation over WebSocket", () => {
  for (const stream of MODES) {
    it(`sends only what is new, and keeps the exact usage, with stream ${stream}`, async () => {
      await using proxy = await startSocketProxy();
      const main = agent();
      for (let turn = 0; turn < 4; turn++) {
        const { usage } = await main.step(proxy, noise(30_000), stream);
        assertEquals(usage.output_tokens_details, { thinking_tokens: 163 });
      }
      const { frames, counts, requests } = proxy.upstream;
      assertEquals([continued(frames), counts], [[false, true, true, true], { handshakes: 1, posts: 0 }]);
      assertEquals([frames[3].input.length, requests[3].body.input.length], [1, 11]);
      const { bytesSent } = proxy.records[3];
      assert(bytesSent > 30_000 && bytesSent < 35_000, `${bytesSent} bytes, for 40,000 characters of base64`);
    });
  }

  it("keeps a chain for each subagent and side request, also in parallel", async () => {
    await using proxy = await startSocketProxy();
    const session = { metadata: { user_id: '{"session_id":"one"}' } };
    const agents = ["Main", "Look left", "Look right"].map((opening) => agent(opening, session));
    for (const each of agents) await each.step(proxy, "first");
    await proxy.ask(true, session);
    for (let turn = 0; turn < 2; turn++) await Promise.all(agents.map((each) => each.step(proxy)));
    assertEquals(continued(proxy.upstream.frames).filter(Boolean).length, 6);
    assertEquals(proxy.upstream.counts, { handshakes: 3, posts: 1 });
  });

  const branches = {
    "an aside": { "x-claude-code-request-class": "auxiliary" },
    "a forked subagent": { "x-claude-code-agent-id": "fork" },
  };
  for (const [branch, marks] of Object.entries(branches)) {
    it(`leaves a conversation's chain alone for ${branch}, which has a chain of its own`, async () => {
      await using proxy = await startSocketProxy();
      const asking = (more = {}) => ({
        ask: async (_: boolean, fields: Json) =>
          await (await proxy.post(fields, { headers: { "x-claude-code-session-id": "one", ...more } })).json(),
      });
      const main = agent();
      for (let turn = 0; turn < 2; turn++) {
        await main.step(asking());
        const fork = agent();
        fork.messages.splice(0, 1, ...main.messages, user(say("Look at something else.")));
        for (let step = 0; step < 2; step++) await fork.step(asking(marks));
      }
      assertEquals(continued(proxy.upstream.frames), [false, false, true, true, false, true]);
      assertEquals(proxy.upstream.counts, { handshakes: 2, posts: 0 });
    });
  }

  it("sends everything after a rewind, an edit or a change of settings, on the same socket", async () => {
    await using proxy = await startSocketProxy();
    const main = agent();
    for (let turn = 0; turn < 3; turn++) await main.step(proxy, "secret");
    main.messages.splice(1);
    await main.step(proxy);
    main.messages[1].content[1].input.path = "another";
    await main.step(proxy);
    await proxy.ask(true, { ...AGENT, messages: main.messages, speed: "fast" });
    const { frames, requests, counts } = proxy.upstream;
    assertEquals([continued(frames), counts.handshakes], [[false, true, true, false, false, false], 1]);
    assert(!JSON.stringify(requests.slice(3)).includes("secret"));
    assertStringIncludes(JSON.stringify(requests[4].body), "another");
  });

  it("sends everything if an earlier message has changed, though the last reply is as it was", async () => {
    await using proxy = await startSocketProxy();
    const main = agent();
    for (let turn = 0; turn < 2; turn++) await main.step(proxy, "secret");
    main.messages[2].content[0].content = "cleared";
    await main.step(proxy);
    assertEquals(continued(proxy.upstream.frames), [false, true, false]);
    assertEquals(proxy.upstream.requests[2].body.input[4].output, "cleared");
  });

  it("continues across a rewritten call only if a signature can carry the original", async () => {
    for (const type of ["adaptive", "disabled"]) {
      await using proxy = await startSocketProxy(() => ({ items: [call("Read", { path: "a" })] }));
      const main = agent("Start", { thinking: { type } });
      await main.step(proxy);
      main.messages[1].content[0].input.all = false;
      await main.step(proxy);
      assertEquals(continued(proxy.upstream.frames), [false, type === "adaptive"]);
    }
  });

  it("gives each of two forks at once its own context", async () => {
    await using proxy = await startSocketProxy(async (body, request) => (await pause(50), reads(body, request)));
    const main = agent();
    await main.step(proxy);
    const fork = (content: string) =>
      proxy.ask(true, { ...AGENT, messages: [...main.messages, { role: "user", content }] });
    await Promise.all([fork("left"), fork("right")]);
    const seen = proxy.upstream.requests.slice(1).map(({ body }) => JSON.stringify(body.input).match(/left|right/g));
    assertEquals([seen.sort(), continued(proxy.upstream.frames).sort()], [[["left"], ["right"]], [false, false, true]]);
  });

  it("sends everything where the client keeps no reasoning, which a whole request would lack", async () => {
    await using proxy = await startSocketProxy();
    const main = agent("Start", { thinking: { type: "disabled" } });
    for (let turn = 0; turn < 2; turn++) await main.step(proxy);
    assertEquals(continued(proxy.upstream.frames), [false, false]);
  });

  it("does not continue for another client key", async () => {
    await using proxy = await startSocketProxy(reads, { clientKeys: [CLIENT_KEY, "another-client-key"] });
    const main = agent();
    await main.step(proxy);
    await main.step(clientOf(proxy.url, "another-client-key"));
    assertEquals(continued(proxy.upstream.frames), [false, false]);
  });

  it("does not continue on another token or account", async () => {
    let credentials = { token: "first-token", accountId: "first-account" };
    await using proxy = await startSocketProxy(reads, { upstream: { credentials: () => credentials } });
    const main = agent();
    await main.step(proxy);
    credentials = { ...credentials, token: "second-token" };
    await main.step(proxy);
    credentials = { ...credentials, accountId: "second-account" };
    await main.step(proxy);
    assertEquals([continued(proxy.upstream.frames), proxy.upstream.counts.handshakes], [[false, false, false], 3]);
  });

  it("returns the turn state, and reads the quota", async () => {
    const limits = { type: "codex.rate_limits", rate_limits: { primary: { used_percent: 42, window_minutes: 300 } } };
    await using proxy = await startSocketProxy(() => {
      const events = [limits, ...upstreamEvents({ items: [reasoning("Hm", "sealed"), call("Read", {})] })];
      return new Response(sse(events), { headers: { "x-codex-turn-state": "sticky" } });
    });
    const main = agent();
    for (let turn = 0; turn < 2; turn++) await main.step(proxy);
    const states = proxy.upstream.frames.map(({ client_metadata }) => client_metadata);
    assertEquals(states, [undefined, { "x-codex-turn-state": "sticky" }]);
    assertEquals(proxy.records[1].quota?.["5h"]?.usedPercent, 42);
  });

  it("is the default only at OpenAI, and never where the user has given a fetch", async () => {
    const cases = [
      [{ route: "chatgpt" }, "websocket"],
      [{ route: "api" }, "http"],
      [{ route: "api", upstream: { transport: "websocket" } }, "websocket"],
      [{ upstream: { transport: "http" } }, "http"],
      [{ upstream: { fetch } }, "http"],
    ] as const;
    for (const [setup, transport] of cases) {
      await using proxy = await startSocketProxy(reads, setup);
      await agent().step(proxy);
      assertEquals(transports(proxy), [transport]);
    }
  });
});

describe("a WebSocket that fails before any output", () => {
  const faults: [string, (connection: Json) => unknown][] = [
    ["has forgotten the response", (connection) => connection.latest = undefined],
    ["has reached its hour", (connection) => connection.hasExpired = true],
    ["says so with no status", ({ socket }) => {
      const error = {
        code: "previous_response_not_found",
        message: "Gone",
        param: null,
        type: "invalid_request_error",
      };
      socket.removeAllListeners("message").on("message", () => socket.send(JSON.stringify({ type: "error", error })));
    }],
    ["was closed", ({ socket }) => socket.close()],
    ["was reset", ({ tcp }) => tcp.resetAndDestroy()],
    ["is closed at the next frame", ({ socket }) => socket.prependListener("message", () => socket.terminate())],
    ["is half open after a sleep", async ({ tcp }) => (tcp.pause(), await pause(1100))],
  ];
  for (const [fault, cause] of faults) {
    it(`is replaced unseen if it ${fault}`, async () => {
      await using proxy = await startSocketProxy();
      const main = agent();
      await main.step(proxy);
      await cause(proxy.upstream.connections[0]);
      await main.step(proxy);
      await main.step(proxy);
      const { frames, counts } = proxy.upstream;
      assertEquals([continued(frames).slice(-2), counts], [[false, true], { handshakes: 2, posts: 0 }]);
      assertEquals(proxy.records.map(({ status }) => status), [200, 200, 200]);
    });
  }

  for (const [refusal, laterAsks] of [[426, 1], [404, 1], [200, 1], [503, 2], [429, 2], ["hang", 2]] as const) {
    it(`gives way to HTTP after a handshake's ${refusal}, and is not asked for on every turn`, async () => {
      const refuse = () => refusal === "hang" ? refusal : Response.json({ error: {} }, { status: refusal });
      await using proxy = await startSocketProxy(reads, { refuse });
      const main = agent();
      for (let turn = 0; turn < 3; turn++) await main.step(proxy);
      assertEquals([transports(proxy), proxy.upstream.counts.handshakes], [["http", "http", "http"], 1]);
      if (refusal === "hang") return;
      using _later = skipTime(20_000);
      await main.step(proxy);
      assertEquals(proxy.upstream.counts.handshakes, laterAsks);
    });
  }

  it("has its token renewed after a 401", async () => {
    let [valid, token] = ["first-token", "first-token"];
    const credentials = (rejected?: unknown) => ({ token: token = rejected ? valid : token, accountId: "account" });
    await using proxy = await startSocketProxy((body, request) => {
      const isValid = request.headers.get("authorization") === `Bearer ${valid}`;
      return (isValid ? reads : failure(401, { code: "token_expired" }))(body, request);
    }, { upstream: { credentials } });
    const main = agent();
    await main.step(proxy);
    valid = "second-token";
    await main.step(proxy);
    await main.step(proxy);
    assertEquals(transports(proxy), ["websocket", "http", "websocket"]);
  });

  it("leaves a frame that is too large to HTTP, and tries none that large again", async () => {
    await using proxy = await startSocketProxy(reads, { maxPayload: 50_000 });
    const main = agent();
    await main.step(proxy, noise(60_000));
    for (let turn = 0; turn < 2; turn++) await main.step(proxy);
    assertEquals([transports(proxy), proxy.upstream.counts.handshakes], [["websocket", "http", "http"], 1]);
    await agent("x".repeat(LIMITS.frameBytes)).step(proxy);
    await agent("Small").step(proxy);
    assertEquals([transports(proxy).slice(3), proxy.upstream.counts.handshakes], [["http", "websocket"], 2]);
  });

  it("gives way to HTTP if only the socket refuses the request", async () => {
    const refusal = failure(400, { code: "unknown_parameter" });
    await using proxy = await startSocketProxy((body, request) =>
      (request.headers.has("openai-beta") ? refusal : reads)(body, request)
    );
    await agent().step(proxy);
    assertEquals(transports(proxy), ["http"]);
  });

  it("gives the client the same errors as HTTP does", async () => {
    const quota = { "x-codex-primary-used-percent": "100", "x-codex-primary-window-minutes": "300" };
    const limits = { type: "codex.rate_limits", rate_limits: { primary: { used_percent: 100, window_minutes: 300 } } };
    const answers = [
      failure(429, { code: "rate_limit_exceeded", message: `Slow down, ${UPSTREAM_KEY}` }, { "retry-after": "7" }),
      failure(429, { type: "usage_limit_reached", message: "Spent" }, quota),
      failure(400, { code: "context_length_exceeded", message: "Too long" }),
      failure(400, { code: "cyber_policy", message: "No" }),
      failure(503, { code: "server_is_overloaded", message: "Busy" }),
      () => [limits, { type: "error", error: { type: "usage_limit_reached", message: "Spent" } }],
      () => [{ type: "response.failed", response: { error: { code: "server_error", message: "Oops" } } }],
    ];
    for (const answer of answers) {
      const told = [];
      for (const transport of ["http", "websocket"] as const) {
        await using proxy = await startSocketProxy(inTurn(reads, answer), { upstream: { transport } });
        const main = agent();
        await main.step(proxy);
        const response = await proxy.post({ ...AGENT, messages: main.messages, stream: true });
        const headers = [...response.headers].filter(([name]) => /retry|ratelimit/.test(name));
        told.push([response.status, (await response.json()).error, headers, proxy.records[1].quota]);
        assertEquals(proxy.records[1].transport, transport);
      }
      assertEquals(told[1], told[0]);
    }
  });
});

describe("a reply that has begun on a WebSocket", () => {
  const begun = upstreamEvents({ items: [text("Hello")] }).slice(0, 5);

  it("is not tried again if the socket is lost, and the client's own retry goes by HTTP", async () => {
    const live = liveReply();
    await using proxy = await startSocketProxy(inTurn(live.response, reads));
    live.send(begun);
    const reader = (await proxy.post({ ...AGENT, stream: true })).body!.getReader();
    await readUntil(reader, "Hell");
    proxy.upstream.connections[0].socket.terminate();
    const [{ error }] = parseEvents(await readUntil(reader, "event: error"));
    assertStringIncludes(error.message, "connection was lost");
    assertEquals(proxy.upstream.requests.length, 1);
    await agent().step(proxy);
    assertEquals(transports(proxy), ["websocket", "http"]);
  });

  it("stops when the client leaves", async () => {
    const live = liveReply();
    await using proxy = await startSocketProxy(() => live.response);
    live.send(begun);
    const reader = (await proxy.post({ ...AGENT, stream: true })).body!.getReader();
    await readUntil(reader, "Hell");
    await reader.cancel();
    await live.cancelled;
    assertEquals([proxy.upstream.openSockets(), proxy.records[0].outcome], [0, "cancelled"]);
  });

  it("is read no faster than the client reads", async () => {
    let pulled = 0;
    const delta = () => ({ type: "response.output_text.delta", output_index: 0, delta: noise(24_000) });
    const endless = new ReadableStream({
      pull: (c) => (pulled++, c.enqueue(new TextEncoder().encode(sse([delta()])))),
    });
    await using proxy = await startSocketProxy(() => new Response(endless));
    const response = await proxy.post({ ...AGENT, stream: true });
    let before = -1;
    await until(async () => (before = pulled, await pause(300), pulled === before));
    assertEquals(proxy.records, []);
    await response.body!.cancel();
  });

  it("goes on to its end when a client that had stopped reads again", async () => {
    const deltas = Array.from({ length: 500 }, () => noise(24_000));
    await using proxy = await startSocketProxy(() => ({ items: [text(deltas)] }), { deflate: false });
    const response = await proxy.post({ ...AGENT, stream: true });
    await pause(500);
    assertEquals(proxy.records, []);
    assert(parseEvents(await response.text()).map(({ delta }) => delta?.text ?? "").join("") === deltas.join(""));
  });

  it("ends in an error at a frame that is not JSON", async () => {
    const live = liveReply();
    await using proxy = await startSocketProxy(() => live.response);
    live.send(begun);
    const asking = proxy.ask(false, AGENT);
    await until(() => proxy.upstream.requests.length > 0);
    proxy.upstream.connections[0].socket.send("<html>");
    await assertRejects(() => asking, Error, "not a JSON object");
  });
});

describe("idle WebSockets", () => {
  it("answer pings, and are not used past their idle time", async () => {
    await using proxy = await startSocketProxy();
    const main = agent();
    await main.step(proxy);
    await new Promise((resolve) => proxy.upstream.connections[0].socket.once("pong", resolve).ping());
    using _later = skipTime(LIMITS.socketIdleMs + 1000);
    await main.step(proxy);
    await until(() => proxy.upstream.openSockets() === 1);
    assertEquals([continued(proxy.upstream.frames), proxy.upstream.counts.handshakes], [[false, false], 2]);
  });

  it("are closed at shutdown", async () => {
    const shutdown = new AbortController();
    await using proxy = await startSocketProxy(reads, { signal: shutdown.signal });
    await agent().step(proxy);
    assertEquals(proxy.upstream.openSockets(), 1);
    shutdown.abort();
    await until(() => proxy.upstream.openSockets() === 0);
  });

  it("are bounded in number", async () => {
    await using proxy = await startSocketProxy();
    for (let n = 0; n < LIMITS.idleSockets + 5; n++) await agent(`Task ${n}`).step(proxy);
    await until(() => proxy.upstream.openSockets() === LIMITS.idleSockets);
    assertEquals(proxy.upstream.connections.findIndex(({ socket }) => socket.readyState === socket.OPEN), 5);
  });

  it("stay open in the number that were busy at once", async () => {
    const agents = Array.from({ length: LIMITS.idleSockets + 10 }, (_, n) => agent(`Task ${n}`));
    const allAsked = Promise.withResolvers<void>();
    let count = 0;
    await using proxy = await startSocketProxy(async (...asked) => {
      if (++count === agents.length) allAsked.resolve();
      await allAsked.promise;
      return await reads(...asked);
    });
    for (let turn = 0; turn < 2; turn++) await Promise.all(agents.map((each) => each.step(proxy)));
    assertEquals(continued(proxy.upstream.frames).filter(Boolean).length, agents.length);
  });

  it("are bounded in memory", async () => {
    await using proxy = await startSocketProxy();
    for (let n = 0; n < 5; n++) await agent(String(n).repeat(14 * 2 ** 20)).step(proxy);
    await until(() => proxy.upstream.openSockets() === 4);
    assertEquals(proxy.upstream.counts, { handshakes: 5, posts: 0 });
  });

  it("are not opened for a single question", async () => {
    await using proxy = await startSocketProxy(() => ({ items: [text("Hi")] }));
    await proxy.ask(true, ASK);
    assertEquals(proxy.upstream.counts, { handshakes: 0, posts: 1 });
  });
});
