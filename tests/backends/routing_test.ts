import { assert, assertEquals, assertRejects, assertStringIncludes, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { createHandler } from "../../mod.ts";
import { claudeError, claudeEvents, eventStream } from "../support/anthropic.ts";
import { ASK, CLIENT_KEY, parseEvents, skipTime, THINK } from "../support/proxy.ts";
import { KEYS, startRouted } from "../support/routed.ts";
import { type Json, reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { assistant, say, user } from "../support/translate.ts";
import { failure, hello, inTurn, type Responder } from "../support/upstream.ts";

const OPUS = { model: "claude-opus-5" };
const SPENT = failure(429, { type: "usage_limit_reached", message: "Spent.", resets_in_seconds: 3600 });
const BUSY = failure(503, { code: "server_is_overloaded", message: "Busy." });
const opening = (words: string) => ({ messages: [user(say(words))] });

describe("rules", () => {
  it("send each model name to the first that matches, with that upstream's credentials alone", async () => {
    const rules = [
      { match: "Claude-Opus-*", use: ["claude"] },
      { match: "*haiku*", use: ["local/qwen3"] },
      { match: "*", use: ["plan"], effort: "low" as const, fast: true },
    ];
    await using proxy = startRouted({}, { rules });
    for (const model of ["claude-opus-5", "claude-haiku-5", "claude-sonnet-5", "claude-gpt-6-luna"]) {
      assertEquals((await proxy.ask(true, { model, output_config: { effort: "high" } })).model, model);
    }
    const asked = ({ requests }: Json) =>
      requests.map(({ body }: Json) => [body.model, body.reasoning?.effort, body.service_tier]);
    assertEquals(asked(proxy.local), [["qwen3", "high", undefined]]);
    assertEquals(asked(proxy.plan), [["gpt-6.2-sol", "low", "priority"], ["gpt-6-luna", "low", "priority"]]);
    for (const name of ["plan", "local", "claude"] as const) {
      const seen = JSON.stringify(proxy[name].requests.map(({ headers, body }) => [...headers, body]));
      assertEquals([...Object.values(KEYS), CLIENT_KEY].filter((key) => seen.includes(key)), [KEYS[name]]);
    }
  });

  it("decide what /v1/models lists, and where tokens are counted", async () => {
    const rules = [{ match: "claude-opus-*", use: ["claude"] }, { match: "tiny", use: ["local/qwen3"] }, {
      match: "gpt-*",
      use: ["plan"],
    }];
    await using proxy = startRouted({}, { rules });
    const { data } = await proxy.sdk.models.list();
    assertEquals(data.map(({ id }) => id), [
      ...["gpt-6.2-sol", "gpt-6-luna", "claude-opus-5", "tiny"],
      ...["claude-gpt-6.2-sol", "claude-gpt-6-luna", "claude-tiny"],
    ]);
    assertEquals(data[0].max_input_tokens, 500_000);
    for (const { id } of data) await proxy.ask(true, { model: id });
    const counts = await Promise.all([OPUS, {}].map((fields) => proxy.sdk.messages.countTokens({ ...ASK, ...fields })));
    assertEquals(counts.map(({ input_tokens }) => input_tokens), [4321, 5]);
    await assertRejects(
      () => proxy.ask(true, { model: "claude-haiku-5" }),
      Error,
      "rules for claude-opus-*, tiny, gpt-*",
    );
  });

  it("are checked when the handler is made", () => {
    const upstreams = { plan: {}, local: {} };
    const cases: [Json, string][] = [
      [{ upstreams }, "rules must say which"],
      [{ upstreams, rules: [{ match: "*", use: ["lcoal"] }] }, "Did you mean local?"],
      [{ upstreams, rules: [{ match: "*", use: [] }] }, "rules[1].use must name an upstream"],
      [
        { upstreams, rules: [{ match: "*", use: ["plan"] }, { match: "gpt-*", use: ["local"] }] },
        "rules[2] can never count",
      ],
      [{ upstreams, upstream: {} }, "either upstream or upstreams"],
    ];
    for (const [options, message] of cases) {
      assertThrows(() => createHandler({ clientKeys: "none", ...options }), TypeError, message);
    }
  });
});

describe("fallback", () => {
  const lostEarly = () => upstreamEvents({ items: [] }).slice(0, 2);
  const reasons: [string, Responder][] = [["usage_limit_reached", SPENT], ["server_is_overloaded", BUSY], [
    "stream_cut",
    lostEarly,
  ]];
  for (const [error, plan] of reasons) {
    it(`moves on after ${error}, and the record says so`, async () => {
      await using proxy = startRouted({ plan });
      assertEquals((await proxy.ask(false)).content, [say("Hello")]);
      const [{ upstream, passedOver, status }] = proxy.records;
      assertEquals([upstream, passedOver, status, proxy.records.length], [
        "local",
        [{ upstream: "plan", error }],
        200,
        1,
      ]);
    });
  }

  const reset = String(Math.round(Date.now() / 1000) + 3600);
  const plan = { "anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": reset };
  const overload = { type: "error", error: { type: "overloaded_error", message: "Overloaded" } };
  const fromClaude: [string, () => Response, number][] = [
    ["usage_limit_reached", () => claudeError(429, "rate_limit_error", "Limit", plan), 1],
    ["credit_balance_exhausted", () => claudeError(400, "invalid_request_error", "Your credit balance is too low."), 1],
    ["overloaded_error", () => eventStream(sse([claudeEvents("", [])[0], overload])), 2],
  ];
  for (const [error, claude, calls] of fromClaude) {
    it(`moves on from Anthropic after ${error}`, async () => {
      await using proxy = startRouted({ claude });
      for (const words of ["A", "B"]) {
        assertEquals((await proxy.ask(true, { ...OPUS, ...opening(words) })).content, [say("Hello")]);
      }
      assertEquals([proxy.records[1].passedOver, proxy.calls()], [[{ upstream: "claude", error }], [calls, 2, 0]]);
    });
  }

  it("never moves on for a bad request, a wrong key or a brief rate limit, or after output", async () => {
    const answers = [
      failure(400, { code: "context_length_exceeded" }),
      failure(401, { code: "token_expired" }),
      failure(429, { code: "rate_limit_exceeded" }, { "retry-after": "3" }),
      () => upstreamEvents({ items: [text("Hello")] }).slice(0, 5),
    ];
    for (const plan of answers) {
      await using proxy = startRouted({ plan });
      await assertRejects(() => proxy.ask(true), Error);
      assertEquals(proxy.calls(), [0, 1, 0]);
    }
  });

  it("leaves a spent upstream alone until its reset, and a conversation where its cache is warm", async () => {
    await using proxy = startRouted({ plan: inTurn(SPENT, hello) });
    const askAt = async (minutes: number, words: string) => {
      using _later = skipTime(minutes * 60_000);
      await proxy.ask(true, opening(words));
      const { upstream, passedOver } = proxy.records.at(-1)!;
      return `${upstream} ${passedOver.map(({ error }) => error)}`;
    };
    assertEquals([await askAt(0, "A"), await askAt(59, "B"), proxy.plan.requests.length], [
      "local usage_limit_reached",
      "local usage_limit_reached",
      1,
    ]);
    assertEquals([await askAt(61, "B"), await askAt(61, "C"), await askAt(75, "B")], [
      "local cache_is_elsewhere",
      "plan ",
      "plan ",
    ]);
  });

  it("tells of no switch where the first choice answers, though a later one is spent", async () => {
    await using proxy = startRouted({ plan: SPENT });
    for (const fields of [{}, OPUS]) await proxy.ask(true, fields);
    assertEquals(proxy.records.map(({ passedOver }) => passedOver.length), [1, 0]);
  });

  it("gives the first upstream's error if all fail, also while that one is left alone", async () => {
    await using proxy = startRouted({ plan: SPENT, local: BUSY });
    for (let turn = 0; turn < 2; turn++) {
      const response = await proxy.post();
      assertEquals([response.status, response.headers.get("x-should-retry")], [429, "false"]);
      assertStringIncludes(await response.text(), "quota is spent");
    }
    assertEquals([proxy.calls(), proxy.records[0].passedOver], [[0, 1, 2], [{
      upstream: "local",
      error: "server_is_overloaded",
    }]]);
  });

  it("gives Anthropic's error as it came, if that was the first", async () => {
    const claude = () => claudeError(529, "overloaded_error", "Overloaded");
    await using proxy = startRouted({ claude, plan: BUSY });
    const response = await proxy.post(OPUS, { headers: { "anthropic-version": "2023-06-01" } });
    assertEquals([response.status, await response.text()], [529, await claude().text()]);
  });

  it("opens a message once, though the filler began before the switch", async () => {
    const plan: Responder = async (
      body,
      request,
    ) => (await new Promise((go) => setTimeout(go, 100)), BUSY(body, request));
    await using proxy = startRouted({ plan }, { keepAliveMs: 20 });
    const types = parseEvents(await (await proxy.post({ stream: true })).text()).map(({ type }) => type);
    assertEquals([types[0], types.filter((type) => /^message_st/.test(type))], ["ping", [
      "message_start",
      "message_stop",
    ]]);
  });

  it("gives each upstream only the reasoning that it issued, through any replica", async () => {
    const messages = [user(say("Start"))];
    const replayed = [];
    for (const [n, issuer] of ["plan", "local", "claude", "plan", "local"].entries()) {
      const reply = () => ({
        items: [reasoning("Hm", `${issuer}-${n}a`), reasoning("Hm", `${issuer}-${n}b`), text("Hi")],
      });
      await using proxy = startRouted({ plan: reply, local: reply }, { rules: [{ match: "*", use: [issuer] }] });
      messages.push(assistant(...(await proxy.ask(true, { ...THINK, messages })).content), user(say("More")));
      assertEquals(proxy.calls().reduce((sum, calls) => sum + calls), 1);
      const input = [...proxy.plan.requests, ...proxy.local.requests][0]?.body.input ?? [];
      replayed.push(input.flatMap((item: Json) => item.encrypted_content ?? []).join());
      assert(n === 0 || proxy.records[0].droppedReasoning.other_upstream > 0);
    }
    assertEquals(replayed, ["", "", "", "plan-0a,plan-0b", "local-1a,local-1b"]);
  });
});
