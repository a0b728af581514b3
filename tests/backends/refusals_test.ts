import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startProxy } from "../support/proxy.ts";
import type { Json } from "../support/script.ts";
import { assistant, result, say, tool, translated, use, user } from "../support/translate.ts";
import { failure, hello, type Responder } from "../support/upstream.ts";

const withPattern = (pattern: string, more = {}) => ({
  tools: [
    tool("Mail", {
      input_schema: {
        type: "object",
        properties: { to: { type: "string", pattern } },
        required: ["to"],
        additionalProperties: false,
      },
      ...more,
    }),
  ],
});

/** Refuses every request whose text matches. */
function refusing(pattern: RegExp, error: Json, status = 400): Responder {
  return (body, request) => (pattern.test(JSON.stringify(body)) ? failure(status, error) : hello)(body, request);
}

describe("a pattern in a schema", () => {
  const sent = (pattern: string) => translated(withPattern(pattern)).tools[0].parameters.properties.to;

  it("becomes a description unless it is plain in every dialect", () => {
    const patterns = String
      .raw`^(?!\.)[a-z.]+@x$ ^[\u{1F300}-\u{1FAFF}]$ (?<year>\d+) (a)\1 \p{L} [^] [a[b] a++ \cJ (?i)a`;
    for (const pattern of patterns.split(" ")) {
      assertEquals(sent(pattern), { type: "string", description: `It must match the regular expression ${pattern}` });
    }
  });

  it("stays if it is", () => {
    for (const pattern of String.raw`^[a-z_\-]{1,8}$ ^(?:\d+\.)*\w+?$ \(?a\)\\p [\[\]] ^\++$`.split(" ")) {
      assertEquals(sent(pattern), { type: "string", pattern });
    }
  });
});

describe("a refused field that cannot change the answer's meaning", () => {
  const history = { messages: [user(say("A")), assistant(say("B")), user(say("C"))] };
  const cases: [Json, RegExp, Json, string[], number?][] = [
    [{ thinking: { type: "adaptive", display: "updates" } }, /"summary"/, { param: "reasoning.summary" }, [
      "thinking_summary",
    ]],
    [withPattern("a+"), /"pattern"/, { message: "Pattern must start with '^' and end with '$'" }, [], 500],
    [withPattern("a+", { strict: true }), /"pattern"/, { message: "'a+' is not a 'regex'", param: "tools" }, [
      "pattern",
    ]],
    [{ model: "other", temperature: 0.2 }, /temperature/, { message: "Unsupported parameter: 'temperature'" }, [
      "temperature",
    ]],
    [{ speed: "fast" }, /service_tier/, { param: "service_tier" }, ["fast"]],
    [{}, /"include"/, { message: "Encrypted content is not supported with this model.", param: "include" }, [
      "reasoning_replay",
    ]],
    [{ output_config: { effort: "high" } }, /"effort"/, { message: "Unsupported parameter: 'reasoning.effort'" }, [
      "effort",
    ]],
    [history, /"phase"/, { message: "Unknown parameter.", param: "input[1].phase" }, []],
    [{ tools: [tool("Read")] }, /parallel_tool/, { message: "unknown field `parallel_tool_calls`" }, []],
  ];
  for (const [fields, sent, error, withheld, status] of cases) {
    it(`costs one retry, once: ${error.param ?? ""} ${error.message ?? ""}`, async () => {
      await using proxy = startProxy(refusing(sent, error, status));
      for (const stream of [true, false]) assertEquals((await proxy.ask(stream, fields)).content.at(-1), say("Hello"));
      assertEquals([proxy.requests.length, ...proxy.records.map((record) => record.withheld)], [3, withheld, withheld]);
    });
  }

  it("does not include one that the client relies on", async () => {
    await using proxy = startProxy(refusing(/parallel_tool/, { param: "parallel_tool_calls" }));
    const response = await proxy.post({
      tools: [tool("Read")],
      tool_choice: { type: "auto", disable_parallel_tool_use: true },
    });
    assertEquals([response.status, proxy.requests.length], [400, 1]);
    await response.text();
  });
});

describe("the usage record", () => {
  it("says what a request asked for and did not get", async () => {
    await using proxy = startProxy(hello, { route: "chatgpt" });
    const format = { type: "json_schema", schema: { type: "object", properties: { optional: { type: "string" } } } };
    await proxy.ask(true, { max_tokens: 100, top_p: 0.5, speed: "fast", output_config: { effort: "max", format } });
    await proxy.ask(true, { temperature: 1, output_config: { effort: "high" }, ...withPattern("(?=a)") });
    assertEquals(proxy.records.map(({ withheld }) => withheld), [
      ["effort", "top_p", "fast", "strict", "max_tokens"],
      [],
    ]);
  });
});

describe("refused media", () => {
  const source = (media_type: string) => ({ type: "base64", media_type, data: "AAAA" });
  const [image, pdf] = [{ type: "image", source: source("image/png") }, {
    type: "document",
    source: source("application/pdf"),
  }];
  const reading = (...blocks: Json[]) => ({
    messages: [
      user(say("Read")),
      ...blocks.flatMap((block, n) => [assistant(use(`c${n}`)), user(result(`c${n}`, [block]))]),
    ],
  });
  const [IMAGE, PDF] = ["Could not process image", "The PDF specified was not valid"];
  const cases: [Json[], number, Json, string][] = [
    [[pdf, image], 400, { code: "invalid_file", message: "The file you uploaded is badly formatted." }, PDF],
    [[image, pdf], 400, { message: "The image data does not represent a valid image." }, IMAGE],
    [[pdf, image], 400, { message: "Bad value.", param: "input[2].output[0]" }, PDF],
    [[image], 500, { message: "image input is not supported - hint: provide the mmproj" }, IMAGE],
    [[image], 404, { message: "No endpoints found that support image input" }, IMAGE],
    [[image], 400, { message: "Output of tool call should be 'Input text'" }, IMAGE],
    [[image], 400, { message: "The account has no such profile." }, "The upstream failed"],
    [[image], 400, { code: "content_policy_violation", message: "This image is not allowed." }, "The upstream failed"],
    [[image], 400, { message: "Nothing is provisioned." }, "The upstream failed"],
    [[say("An image")], 400, { message: "Not an image." }, "The upstream failed"],
  ];
  for (const [blocks, status, error, opening] of cases) {
    it(`"${error.message}" becomes "${opening}"`, async () => {
      await using proxy = startProxy(failure(status, error));
      const response = await proxy.post(reading(...blocks));
      const { message } = (await response.json()).error;
      assertEquals([response.status, message.slice(0, opening.length)], [400, opening]);
      assertStringIncludes(message, error.message);
    });
  }
});

describe("the upstream's reason", () => {
  const real = { error: { code: "context_length_exceeded", message: "The real reason." } };
  const wrappings = [
    { message: "Provider returned error", code: 400, metadata: { raw: JSON.stringify(real) } },
    { message: `gateway.BadRequestError: OpenAIException - ${JSON.stringify(real)}. Received Model Group=main` },
    { message: "Bad request", code: "BadRequest", innererror: real.error },
    { error: real },
    [real.error],
  ];
  it("is kept, wherever it is nested", async () => {
    for (const error of wrappings) {
      await using proxy = startProxy(failure(400, error));
      assertMatch((await (await proxy.post()).json()).error.message, /^prompt is too long: .*The real reason\.$/);
    }
  });

  it("is kept whole if it only quotes JSON", async () => {
    await using proxy = startProxy(failure(400, { message: 'The schema {"type":"thing"} is wrong.' }));
    assertStringIncludes((await (await proxy.post()).json()).error.message, 'The schema {"type":"thing"} is wrong.');
  });

  it("stops the retries if one request is larger than the limit a minute", async () => {
    const told = [];
    for (const sizes of ["Limit 30000, Requested 45000", "Limit 30000, Used 20000, Requested 15000"]) {
      await using proxy = startProxy(
        failure(429, { code: "rate_limit_exceeded", message: `Tokens per min: ${sizes}.` }),
      );
      const response = await proxy.post();
      told.push([response.headers.get("x-should-retry"), (await response.json()).error.message]);
    }
    assert(told[0][0] === "false" && /waiting does not help.*Send less/.test(told[0][1]));
    assert(told[1][0] === null && /Wait a moment/.test(told[1][1]));
  });
});
