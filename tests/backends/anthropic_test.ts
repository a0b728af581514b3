import { assert, assertEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { createHandler } from "../../mod.ts";
import { CLAUDE_USAGE, claudeError, claudeEvents, eventStream, signed } from "../support/anthropic.ts";
import { ASK, ask, CLIENT_KEY, MODES, parseEvents, pause, readUntil, until } from "../support/proxy.ts";
import { KEYS, startRouted } from "../support/routed.ts";
import { type Json, sse } from "../support/script.ts";
import { assistant, say, user } from "../support/translate.ts";
import { liveReply } from "../support/upstream.ts";

const OPUS = { model: "claude-opus-5" };
const VERSION = { "anthropic-version": "2023-06-01" };
const ONLY_CLAUDE = { rules: [{ match: "*", use: ["claude"] }] };
const EVENTS = claudeEvents("claude-opus-5-20261201", [signed("Hm"), say("語 ".repeat(3000))]);

describe("the anthropic route", () => {
  it("passes a request on as it is, with fields, blocks and headers that the proxy does not know", async () => {
    await using proxy = startRouted();
    const body = '{ "model":"claude-opus-5", "2":1, "new_field": 12345678901234567890123,\n' +
      '"messages":[{"role":"user","content":[{"type":"hologram","text":"\\u00e9"}]}] }';
    const passed = {
      ...VERSION,
      "anthropic-beta": "new-2031,other",
      "anthropic-new": "1",
      "x-claude-code-session-id": "s",
    };
    const response = await proxy.post({}, { body, headers: { ...passed, cookie: "a=b" } }, "/v1/messages?beta=true");
    assertEquals((await response.json()).content, [{ type: "text", text: "From Claude" }]);
    const [{ path, text, headers }] = proxy.claude.requests;
    assertEquals([path, text, headers.get("cookie")], ["/v1/messages?beta=true", body, null]);
    for (const [name, value] of Object.entries(passed)) assertEquals(headers.get(name), value);
  });

  for (const [lineEnd, rules] of [["\n", ONLY_CLAUDE], ["\r\n", {}]] as const) {
    it(`gives a stream back byte for byte, however it is cut, with ${JSON.stringify(lineEnd)} line ends`, async () => {
      const bytes = new TextEncoder().encode(`: note\n\n${sse(EVENTS)}`.replaceAll("\n", lineEnd));
      const chunks = Array.from(
        { length: Math.ceil(bytes.length / 997) },
        (_, n) => bytes.slice(n * 997, n * 997 + 997),
      );
      const slowly = async function* () {
        for (const [n, chunk] of chunks.entries()) yield (n % 20 === 0 && await pause(2), chunk);
      };
      const headers = { "request-id": "req_theirs", "anthropic-ratelimit-unified-5h-utilization": "0.42" };
      await using proxy = startRouted({ claude: () => eventStream(ReadableStream.from(slowly()), headers) }, rules);
      const response = await proxy.post({ ...OPUS, stream: true }, { headers: VERSION });
      assertEquals([await response.bytes(), response.headers.get("request-id")], [bytes, "req_theirs"]);
      const [{ model, quota, upstream, route }] = proxy.records;
      assertEquals([model, quota?.["5h"]?.usedPercent, upstream, route], [
        "claude-opus-5-20261201",
        42,
        "claude",
        "anthropic",
      ]);
    });
  }

  it("records the usage that Anthropic reports, in both modes", async () => {
    await using proxy = startRouted();
    for (const stream of MODES) await proxy.ask(stream, OPUS);
    const { output_tokens_details, service_tier, cache_creation, ...counts } = CLAUDE_USAGE;
    for (const { usage, serviceTier, outcome, hourCacheWrites } of proxy.records) {
      assertEquals(hourCacheWrites, cache_creation.ephemeral_1h_input_tokens);
      assertEquals([usage, serviceTier, outcome], [{ ...counts, ...output_tokens_details }, service_tier, "completed"]);
    }
    assertEquals(
      await proxy.sdk.messages.countTokens({ ...ASK, ...OPUS }),
      { input_tokens: 4321 },
    );
  });

  it("gives an error back as it came, but for the proxy's own key", async () => {
    const answers = [
      () =>
        claudeError(400, "invalid_request_error", "thinking: Extra inputs are not permitted", {
          "x-should-retry": "false",
        }),
      () => new Response("<html>Blocked</html>", { status: 502, headers: { "content-type": "text/html" } }),
      () =>
        eventStream(sse([EVENTS[0], { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }])),
    ];
    const shape = async (reply: Response) => [reply.status, reply.headers.get("x-should-retry"), await reply.text()];
    for (const [n, answer] of answers.entries()) {
      await using proxy = startRouted({ claude: answer }, ONLY_CLAUDE);
      assertEquals(await shape(await proxy.post({ stream: true }, { headers: VERSION })), await shape(answer()));
      assertEquals(proxy.records[0].status, [400, 502, 529][n]);
    }
    await using proxy = startRouted({
      claude: () => claudeError(401, "authentication_error", `Bad key ${KEYS.claude}`),
    });
    await assertRejects(() => proxy.ask(true, OPUS), Error, "Bad key [redacted]");
  });

  it("keeps an error's words, which may quote a prompt, from the log", async () => {
    const logged: string[] = [];
    const fetch = () => Promise.resolve(claudeError(400, "invalid_request_error", "Cannot read: a private prompt"));
    const upstream = { route: "anthropic", apiKey: "made-up", fetch } as const;
    const handler = createHandler({ upstream, clientKeys: "none", onRefusal: ({ message }) => logged.push(message) });
    const response = await handler(new Request("http://localhost/v1/messages/count_tokens", ask(OPUS)));
    assertStringIncludes(await response.text(), "a private prompt");
    assertEquals(logged, ["The upstream failed (HTTP 400, invalid_request_error)."]);
  });

  it("does not wait for the end of an error's body that has none", async () => {
    const live = liveReply();
    live.write('{"type":"error"');
    await using proxy = startRouted({ claude: () => new Response(live.response.body, { status: 529 }) });
    assertEquals((await proxy.ask(true, OPUS)).content, [say("Hello")]);
    await live.cancelled;
  });

  it("takes out our own thinking, and nothing else", async () => {
    await using proxy = startRouted();
    const ours = { type: "thinking", thinking: "Secret", signature: "tt1.rs_1.sealed" };
    const history = (...thinking: Json[]) => [
      user(say("A")),
      assistant(signed("Hm"), say("B")),
      user(say("C")),
      ...thinking.map((block) => assistant(block)),
      assistant(...thinking, { type: "tool_use", id: "c", name: "Get", input: { id: "BIG" } }),
    ];
    const bodyOf = (messages: Json[]) =>
      JSON.stringify({ ...ASK, ...OPUS, messages }).replace('"BIG"', "9007199254740993");
    await (await proxy.post({}, { body: bodyOf(history(ours)), headers: VERSION })).text();
    assertEquals([proxy.claude.requests[0].text, proxy.records[0].droppedReasoning], [bodyOf(history()), {
      other_upstream: 2,
    }]);
  });

  it("passes on the client's own credentials, and never the proxy's key", async () => {
    await using proxy = startRouted({}, { passesOn: true });
    const own = { authorization: "Bearer made-up-oauth-token", "x-thinkthrough-key": CLIENT_KEY, ...VERSION };
    for (const fields of [OPUS, {}]) {
      assertEquals((await (await proxy.post(fields, { headers: own })).json()).type, "message");
    }
    const [atClaude, atPlan] = [proxy.claude, proxy.plan].map(({ requests }) =>
      JSON.stringify([...requests[0].headers])
    );
    assert(atClaude.includes("made-up-oauth-token") && !atClaude.includes(CLIENT_KEY), atClaude);
    assert(!atPlan.includes("made-up-oauth-token") && !atPlan.includes(CLIENT_KEY), atPlan);
    assert(!JSON.stringify(proxy.records).includes("made-up"));
  });

  it("sends its own key in place of the client's credentials", async () => {
    await using proxy = startRouted();
    await (await proxy.post(OPUS, { headers: { authorization: "Bearer made-up-oauth-token", ...VERSION } })).text();
    const { headers } = proxy.claude.requests[0];
    assertEquals([headers.get("x-api-key"), headers.get("authorization")], [KEYS.claude, null]);
  });

  it("says what to do if there are no credentials for Anthropic itself", async () => {
    const fetch = () => Promise.reject(new Error("It must not be called."));
    const response = await createHandler({ upstream: { route: "anthropic", fetch }, clientKeys: "none" })(ask(OPUS));
    assertEquals(response.status, 401);
    assertStringIncludes(await response.text(), "x-thinkthrough-key");
  });

  it("applies a rule's model, effort and speed", async () => {
    await using proxy = startRouted({}, {
      rules: [{ match: "*", use: ["claude/claude-opus-5"], effort: "low", fast: true }],
    });
    const stated = { role: "system", content: [], output_config: { effort: "max" } };
    await proxy.ask(true, { messages: [user(say("A")), stated] });
    const [{ body, headers }] = proxy.claude.requests;
    assertEquals(
      [body.model, body.speed, body.output_config, body.messages[1].output_config, headers.get("anthropic-beta")],
      ["claude-opus-5", "fast", { effort: "low" }, { effort: "low" }, "fast-mode-2026-02-01"],
    );
  });

  it("streams, ends a cut stream with an error event, and knows no output count then", async () => {
    const live = liveReply();
    await using proxy = startRouted({ claude: () => eventStream(live.response.body!) });
    live.write(`${sse(EVENTS.slice(0, 4))}event: content_block_delta\ndata: {"ty`);
    const reader = (await proxy.post({ ...OPUS, stream: true }, { headers: VERSION })).body!.getReader();
    const begun = await readUntil(reader, "thinking_delta");
    live.close();
    assertEquals(parseEvents(begun + await readUntil(reader, "event: error")).length, 5);
    const [{ outcome, usage }] = proxy.records;
    assertEquals([outcome, usage.input_tokens, usage.output_tokens, proxy.calls()], ["failed", 12, null, [1, 0, 0]]);
  });

  it("stops the upstream when the client leaves", async () => {
    const live = liveReply();
    await using proxy = startRouted({ claude: () => eventStream(live.response.body!) });
    live.send(EVENTS.slice(0, 4));
    await (await proxy.post({ ...OPUS, stream: true }, { headers: VERSION })).body!.cancel();
    await live.cancelled;
    await until(() => proxy.records.length > 0);
    assertEquals([proxy.records[0].outcome, proxy.calls()], ["cancelled", [1, 0, 0]]);
  });

  it("keeps a slow reply alive with pings alone", async () => {
    const live = liveReply();
    await using proxy = startRouted({ claude: () => eventStream(live.response.body!) }, { keepAliveMs: 20 });
    const response = await proxy.post({ ...OPUS, stream: true }, { headers: VERSION });
    live.send(EVENTS);
    live.close();
    const notPing = ({ type }: Json) => type !== "ping";
    assertEquals(parseEvents(await response.text()).filter(notPing), EVENTS.filter(notPing));
  });
});
