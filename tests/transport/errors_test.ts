import { APIError } from "@anthropic-ai/sdk";
import { assert, assertEquals, assertMatch, assertRejects, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { assertGrammar, MODES, parseEvents, startProxy, UPSTREAM_KEY } from "../support/proxy.ts";
import { type Json, sse, text, upstreamEvents } from "../support/script.ts";
import {
  closedAddress,
  failure,
  hello,
  inTurn,
  type Responder,
  startRawServer,
  startUpstream,
} from "../support/upstream.ts";

const opening = upstreamEvents({ items: [] }).slice(0, 2);
const inside = (event: Json): Responder => () => [...opening, event];
const page = (status: number) => () => new Response("<html><title>Just a moment</title><script>x</script>", { status });
const NO_REASON = { type: "response.failed", response: { status: "failed", error: null } };
const endless = (start: string, status = 200) =>
  new Response(new ReadableStream({ start: (body) => body.enqueue(new TextEncoder().encode(start)) }), { status });
const NO_RETRY = { "x-should-retry": "false" };

/** What the upstream does, and the status, type, message and headers that the client gets. */
const CASES: [string, Responder, number, string, RegExp, Record<string, string>?][] = [
  [
    "an overflow",
    failure(400, { code: "context_length_exceeded" }),
    400,
    "invalid_request_error",
    /^prompt is too long/,
  ],
  [
    "an overflow inside a 200",
    inside({ type: "response.failed", response: { error: { code: "context_length_exceeded" } } }),
    400,
    "invalid_request_error",
    /^prompt is too long/,
  ],
  [
    "a spent plan",
    failure(429, { type: "usage_limit_reached", resets_in_seconds: 600 }),
    429,
    "rate_limit_error",
    /resets in 10 min/,
    { ...NO_RETRY, "retry-after": "600" },
  ],
  [
    "a spent share",
    inside({ type: "error", code: "subscription_sharing_usage_limit_exceeded" }),
    429,
    "rate_limit_error",
    /chatgpt.com\/settings\/usage/,
    NO_RETRY,
  ],
  [
    "a rate limit",
    failure(429, { code: "rate_limit_exceeded" }, { "retry-after": "7" }),
    429,
    "rate_limit_error",
    /Wait/,
    { "retry-after": "7" },
  ],
  [
    "a wait in words",
    inside({ type: "error", error: { code: "slow_down", message: "Try again in 1m2.5s" } }),
    429,
    "rate_limit_error",
    /slow_down/,
    { "retry-after": "63" },
  ],
  ["a spent balance", failure(429, { code: "credit_balance_exhausted" }), 429, "rate_limit_error", /spent/, NO_RETRY],
  ["a spend limit", failure(429, { code: "project_spend_limit_exceeded" }), 429, "rate_limit_error", /spent/, NO_RETRY],
  [
    "a gateway's overflow",
    failure(400, { code: "model_max_prompt_tokens_exceeded" }),
    400,
    "invalid_request_error",
    /^prompt is too long/,
  ],
  ["an overload", inside({ type: "error", code: "server_is_overloaded" }), 529, "overloaded_error", /Try again/],
  ["a 503", failure(503, {}), 529, "overloaded_error", /HTTP 503/],
  ["a 500", failure(500, { message: "Oops" }), 500, "api_error", /Oops/],
  ["a 401", failure(401, { message: "Bad key" }), 401, "authentication_error", /Bad key.*OPENAI_API_KEY/, NO_RETRY],
  ["an unknown model", failure(404, { code: "model_not_found" }), 404, "not_found_error", /model's name/],
  [
    "a policy",
    inside({ type: "error", code: "cyber_policy", message: "Flagged" }),
    400,
    "invalid_request_error",
    /Flagged/,
  ],
  [
    "a bare detail",
    () => Response.json({ detail: "Unsupported" }, { status: 400 }),
    400,
    "invalid_request_error",
    /Unsupported/,
  ],
  ["a JSON error in a 200", () => Response.json({ error: "No such route" }), 502, "api_error", /No such route/],
  ["a gateway's page", page(403), 403, "permission_error", /web page, "Just a moment"\. Check/],
  ["a gateway's time-out", page(504), 504, "timeout_error", /HTTP 504/],
  ["a page in a 200", page(200), 502, "api_error", /not a Responses stream/],
  [
    "an error beside an empty output",
    () => Response.json({ output: [], error: { code: "rate_limit_exceeded", message: "Slow down" } }),
    429,
    "rate_limit_error",
    /Slow down/,
  ],
  [
    "a failure whose reason follows it",
    () => [...opening, NO_REASON, { type: "error", code: "rate_limit_exceeded" }],
    429,
    "rate_limit_error",
    /rate_limit_exceeded/,
  ],
  ["a failure with no reason", inside(NO_REASON), 502, "api_error", /no reason given/],
  [
    "a failure with no reason, on a stream that stays open",
    () => endless(sse([NO_REASON])),
    502,
    "api_error",
    /no reason given/,
  ],
  [
    "a 429 whose body never ends",
    () => endless('{"error":{"code":"insufficient_quota","message":"You', 429),
    429,
    "rate_limit_error",
    /quota is spent/,
    NO_RETRY,
  ],
  [
    "an error of 3 MiB whose code comes last",
    failure(400, { message: "x".repeat(3 * 2 ** 20), code: "context_length_exceeded" }),
    400,
    "invalid_request_error",
    /^prompt is too long: x{1000}/,
  ],
  ["a broken event", () => new Response("data: {oops\n\n"), 502, "api_error", /not a JSON object/],
  ["a malformed event", inside({ type: "response.output_text.delta", delta: 5 }), 502, "api_error", /bad "delta"/],
];

describe("an upstream fault", () => {
  for (const [what, respond, status, type, message, headers = {}] of CASES) {
    it(`such as ${what} is a ${status} in both modes, tried once and reported once`, async () => {
      await using proxy = startProxy(respond);
      for (const stream of MODES) {
        const response = await proxy.post({ stream });
        const { error } = await response.json();
        assertEquals([response.status, error.type], [status, type]);
        assertMatch(error.message, message);
        assertMatch(response.headers.get("request-id")!, /^req_/);
        for (const name in headers) assertEquals(response.headers.get(name), headers[name]);
      }
      assertEquals([proxy.requests.length, ...proxy.records.map((record) => record.status)], [2, status, status]);
    });
  }

  it("after content is an error event, with no message_stop", async () => {
    const events = [...upstreamEvents({ items: [text("Half")] }).slice(0, 5), {
      type: "error",
      code: "server_is_overloaded",
    }];
    await using proxy = startProxy(() => events);
    const received = parseEvents(await (await proxy.post({ stream: true })).text());
    assertGrammar(received);
    assertEquals([received.at(-2)!.delta.text, received.at(-1)!.error.type], ["Half", "overloaded_error"]);
  });

  it("with a status that HTTP does not have is a 502", async () => {
    await using odd = startRawServer(() => "HTTP/1.1 999 Odd\r\ncontent-length: 2\r\n\r\nNo");
    await using proxy = startProxy(hello, { upstream: { baseUrl: odd.url } });
    for (const stream of MODES) {
      assertEquals((await assertRejects(() => proxy.ask(stream), APIError, "HTTP 999")).status, 502);
    }
  });

  it("in the network is named", async () => {
    await using plain = startRawServer(() => "HTTP/1.1 400 Bad Request\r\n\r\n");
    await using mute = startRawServer(() => "");
    const thrown = (message: string) => () =>
      Promise.reject(new TypeError("fetch failed", { cause: new Error(message) }));
    const faults = [
      [{ baseUrl: `http://${closedAddress()}` }, "connection was refused"],
      [{ baseUrl: plain.url.replace("http", "https") }, "TLS handshake failed"],
      [{ baseUrl: mute.url }, "connection was lost"],
      [
        { fetch: thrown("client error (Connect): dns error: failed to lookup address information") },
        "does not resolve",
      ],
      [{ fetch: thrown("client error (Connect): invalid peer certificate: UnknownIssuer") }, "DENO_CERT"],
    ] as const;
    for (const [upstream, cause] of faults) {
      await using proxy = startProxy(hello, { upstream });
      assertEquals((await assertRejects(() => proxy.ask(true), APIError, cause)).status, 502);
    }
  });

  it("that echoes the credentials does not pass them on", async () => {
    const echo = { code: UPSTREAM_KEY, message: `Bad ${UPSTREAM_KEY}, made-up-account, gateway-secret, sk-abc***xyz` };
    const upstream = { headers: { "x-gateway": "gateway-secret" } };
    const late = [...upstreamEvents({ items: [text("Hi")] }).slice(0, 5), { type: "error", ...echo }];
    await using proxy = startProxy(inTurn(failure(400, echo), late), { upstream });
    for (const _ of MODES) {
      assertStringIncludes(
        await (await proxy.post({ stream: true })).text(),
        "Bad [redacted], [redacted], [redacted], [redacted]",
      );
    }
    assert(!JSON.stringify(proxy.records).includes(UPSTREAM_KEY));
  });

  it("that echoes a piece of a header's value, or a key from the URL, does not pass that on", async () => {
    const echo = {
      code: "abc123def456",
      message: "Bad Bearer abc123def456, sid=c00kie99, p%2Fss%2Bword1 for gpt-6-preview",
    };
    await using echoing = startUpstream(failure(400, echo));
    const headers = { "x-gate": "Bearer abc123def456", cookie: "a=1; sid=c00kie99" };
    const baseUrl = `${echoing.url}?api-version=preview&key=p%2Fss%2Bword1`;
    await using proxy = startProxy(hello, { upstream: { headers, baseUrl } });
    await assertRejects(
      () => proxy.ask(false),
      APIError,
      "Bad [redacted], sid=[redacted], [redacted] for gpt-6-preview",
    );
    assertEquals(proxy.records[0].error, "[redacted]");
  });

  it("is not seen in a model's name that shares a word with a setting", async () => {
    await using upstream = startUpstream(({ model }) => ({ items: [], end: { model: `${model}-preview` } }));
    const options = { baseUrl: `${upstream.url}?api-version=preview`, headers: { "x-deployment": "production-east" } };
    await using proxy = startProxy(hello, { upstream: options });
    for (const model of ["gpt-6", "production-east"]) await proxy.ask(false, { model });
    assertEquals(proxy.records.map(({ model }) => model), ["gpt-6-preview", "production-east"]);
  });

  it("that redirects is not followed", async () => {
    await using elsewhere = startUpstream();
    await using proxy = startProxy(() => Response.redirect(`${elsewhere.url}/responses`, 307));
    await assertRejects(() => proxy.ask(false), APIError, "redirects to 127.0.0.1");
    assertEquals(elsewhere.requests, []);
  });

  it("that is an event over 64 MiB is refused, in one line or many", async () => {
    for (const line of ["x".repeat(2 ** 16), `data: ${"x".repeat(2 ** 16)}\n`]) {
      const bytes = new TextEncoder().encode(line);
      await using proxy = startProxy(() => new Response(new ReadableStream({ pull: (c) => c.enqueue(bytes) })));
      await assertRejects(() => proxy.ask(false), APIError, "limit of 64 MiB");
    }
  });
});
