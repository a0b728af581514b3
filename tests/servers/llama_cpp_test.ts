// The same checks run on recorded traffic, and on a live llama.cpp where there is one. tests/fixtures/llama_cpp says how.

import { BadRequestError } from "@anthropic-ai/sdk";
import { assert, assertEquals, assertMatch, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { assertGrammar, MODES, parseEvents, startProxy, until } from "../support/proxy.ts";
import { createSandbox, findProgram, ROOT } from "../support/sandbox.ts";
import type { Json } from "../support/script.ts";
import { assistant, result, say, use, user } from "../support/translate.ts";
import { closedAddress } from "../support/upstream.ts";

type Proxy = ReturnType<typeof startProxy>;

const FOLDER = join(ROOT, "tests/fixtures/llama_cpp");
const SERVER = Deno.env.get("LLAMA_SERVER") ?? findProgram("llama-server");
const MODEL = Deno.env.get("LLAMA_MODEL");
const WINDOW = 2048;

const ASK = { model: "claude-sonnet-5", max_tokens: 100, temperature: 0 };
const CITIES = ["Rome", "Lima", "Cairo", "Oslo"];
const input_schema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };

/** So small a model calls a tool only after it has seen that done. */
const LESSON = CITIES.flatMap((city) => [
  user(say(`What is the weather in ${city}?`)),
  assistant(use(`call_${city}`, "weather", { city })),
  user(result(`call_${city}`, "sunny")),
  assistant(say(`It is sunny in ${city}.`)),
]).slice(0, -3);
const WITH_TOOL = { ...ASK, tools: [{ name: "weather", input_schema }], messages: LESSON };

async function inBothModes(proxy: Proxy, fields: Json, check: (message: Json) => void): Promise<void> {
  for (const stream of MODES) check(await proxy.ask(stream, fields));
  assertGrammar(parseEvents(await (await proxy.post({ ...fields, stream: true })).text()));
}

/** Each check, by the name of the recording that answers it. */
const CHECKS: Record<string, [title: string, check: (proxy: Proxy) => Promise<void>]> = {
  "text.sse": ["answers after a system message in mid-conversation, with no thinking count", async (proxy) => {
    const messages = [user(say("What is the capital of France?")), { role: "system", content: "Be brief." }];
    await inBothModes(proxy, { ...ASK, messages }, ({ content, stop_reason, usage }) => {
      assertMatch(content[0].text, /Paris/);
      assertEquals([stop_reason, usage.output_tokens_details], ["end_turn", undefined]);
      assert(usage.input_tokens + usage.cache_read_input_tokens > 10 && usage.output_tokens > 0);
    });
  }],
  "cut.sse": ["gives max_tokens at the cap, though it says that it has completed", async (proxy) => {
    const fields = { ...ASK, max_tokens: 16, messages: [user(say("Write a long story."))] };
    await inBothModes(proxy, fields, ({ stop_reason, usage }) => {
      assertEquals([stop_reason, usage.output_tokens], ["max_tokens", 16]);
    });
  }],
  "tool_call.sse": ["calls a tool", async (proxy) => {
    await inBothModes(proxy, WITH_TOOL, ({ content, stop_reason }) => {
      assertEquals([stop_reason, content.at(-1).name, content.at(-1).input], ["tool_use", "weather", { city: "Oslo" }]);
    });
  }],
  "tool_result.sse": ["reads a tool's result", async (proxy) => {
    const round = [assistant(use("call_Oslo", "weather", { city: "Oslo" })), user(result("call_Oslo", "sunny"))];
    await inBothModes(proxy, { ...WITH_TOOL, messages: [...LESSON, ...round] }, ({ content }) => {
      assertMatch(content[0].text, /sunny in Oslo/);
    });
  }],
  "overflow.json": ["reports an overflow in the words that make Claude Code compact", async (proxy) => {
    const fields = { ...ASK, messages: [user(say(" word".repeat(WINDOW)))] };
    await assertRejects(() => proxy.ask(true, fields), BadRequestError, "prompt is too long");
  }],
  "models.json": ["lists the window that it was started with", async (proxy) => {
    assertEquals((await proxy.sdk.models.retrieve(ASK.model)).max_input_tokens, WINDOW);
  }],
};

describe("llama.cpp", () => {
  const recorded = (name: string, status = 200) => new Response(Deno.readFileSync(join(FOLDER, name)), { status });
  for (const [name, [title, check]] of Object.entries(CHECKS)) {
    it(`${title}, as recorded`, async () => {
      const respond = () => recorded(name, name === "overflow.json" ? 400 : 200);
      await using proxy = startProxy(respond, { other: () => recorded("models.json") });
      await check(proxy);
    });
  }

  it("does all that live", { ignore: !SERVER || !MODEL }, async () => {
    await using sandbox = createSandbox();
    const [host, port] = closedAddress().split(":");
    const flags = ["--host", host, "--port", port, "-c", `${WINDOW}`, "-np", "1", "-t", "1"];
    const server = sandbox.spawn([
      SERVER!,
      "-m",
      MODEL!,
      "--chat-template-file",
      join(FOLDER, "tools.jinja"),
      ...flags,
    ]);
    await until(() => /server is listening/.test(server.output.stderr));
    await using proxy = startProxy(undefined, { upstream: { baseUrl: `http://${host}:${port}/v1` } });
    for (const [, check] of Object.values(CHECKS)) await check(proxy);
  });
});
