import { assertEquals, assertMatch } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { CLIENT_KEY, startProxy } from "../../support/proxy.ts";
import type { Json } from "../../support/script.ts";
import { assistant, result, tool, use, user } from "../../support/translate.ts";

function nested(levels: number): Json {
  return JSON.parse('{"not":'.repeat(levels - 1) + "{}" + "}".repeat(levels - 1));
}

const CASES: [Json, string][] = [
  [{ model: undefined }, "model: is required"],
  [{ max_tokens: undefined }, "max_tokens: is required"],
  [{ max_tokens: "a private prompt" }, "max_tokens: expected number"],
  [{ max_tokens: -1 }, "max_tokens: expected >=0"],
  [{ messages: [] }, "messages: must hold at least one message"],
  [{ messages: [{ role: "tool", content: "x" }] }, 'messages.0.role: "tool" is not supported'],
  [{ messages: [{ role: "user", content: 5 }] }, "messages.0.content: expected a string or a list of content blocks"],
  [{ messages: [user({ type: "hologram" })] }, 'messages.0.content.0.type: "hologram" is not supported'],
  [{ messages: [user({ type: "text" })] }, "messages.0.content.0.text: is required"],
  [{ messages: [user({ type: "container_upload" })] }, 'messages.0.content.0.type: "container_upload" is not'],
  [
    { messages: [user(result("a", [{ type: "browser_state" }]))] },
    'messages.0.content.0.content.0.type: "browser_state"',
  ],
  [{ messages: [user(result("a", "", { status: "running" }))] }, 'messages.0.content.0.status: "running" is not'],
  [
    { messages: [user({ type: "image", source: { type: "file" } })] },
    'messages.0.content.0.source.type: "file" is not',
  ],
  [
    { messages: [assistant(use("a", "b", nested(129)))] },
    "messages.0.content.0.input: nests deeper than the limit of 128",
  ],
  [{ tools: [{ name: "a", input_schema: nested(129) }] }, "tools.0.input_schema: nests deeper than the limit of 128"],
  [{ tools: [{ name: "a" }] }, "tools.0.input_schema: is required"],
  [{ tools: [tool("a"), tool("a")] }, "tools.1.name: is the name of an earlier tool"],
  [{ tools: [{ type: "computer_20251124", name: "computer" }] }, 'tools.0.type: "computer_20251124" is not supported'],
  [{ tools: [{ type: "computer_toolset_20260801" }] }, 'tools.0.type: "computer_toolset_20260801" is not supported'],
  [{ tools: [{ type: "bash_20990101", name: "bash" }] }, 'tools.0.type: "bash_20990101" is not supported'],
  [{ tools: [{ type: "advisor_20260301", name: "advisor" }] }, "tools.0.type: Input tag 'advisor_20260301' is not"],
  [{ tool_choice: { type: "tool", name: "a" } }, "tool_choice.name: names no tool"],
  [{ output_config: { effort: "most" } }, 'output_config.effort: "most" is not supported; expected ("low" |'],
  [{ messages: Array(100_001).fill(null) }, "messages: is longer than the limit of 100000"],
  [{ stop_sequences: Array(400_000).fill(0) }, "stop_sequences: is longer than the limit of 64"],
  [{ stop_sequences: Array(65).fill("a") }, "stop_sequences: is longer than the limit of 64"],
  [{ stop_sequences: ["a".repeat(257)] }, "stop_sequences.0: is longer than the limit of 256"],
  [{ mcp_servers: [{}] }, "mcp_servers: is not supported"],
  [{ container: "c" }, "container: is not supported"],
  [{ compaction: { type: "shred" } }, 'compaction.type: "shred" is not supported'],
  [{ inference_geo: "us" }, "inference_geo: is not supported"],
  [{ thread: { type: "fork" } }, 'thread.type: "fork" is not supported'],
];

describe("a bad request", () => {
  for (const [fields, message] of CASES) {
    it(`gets a 400 that says ${message}`, async () => {
      await using proxy = startProxy();
      const response = await proxy.post(fields);
      const { type, error, request_id } = await response.json();
      assertEquals([response.status, type, error.type], [400, "error", "invalid_request_error"]);
      assertEquals(error.message.slice(0, message.length), message);
      assertEquals(request_id, response.headers.get("request-id"));
      assertEquals([proxy.requests, proxy.records], [[], []]);
    });
  }

  it("gets a 400 that quotes nothing if it is not JSON", async () => {
    await using proxy = startProxy();
    for (const body of ["", '{"a private prompt', "null"]) {
      const { error } = await (await proxy.post({}, { body })).json();
      assertMatch(error.message, /^body: (is not valid JSON|expected Object)$/);
    }
  });

  it("is not one that nests exactly to the limit", async () => {
    await using proxy = startProxy();
    assertEquals(
      (await proxy.ask(false, { tools: [{ name: "a", input_schema: nested(128) }] })).stop_reason,
      "end_turn",
    );
  });

  it("gets a 400 for too many arrays or members, but not for as many brackets in a text", async () => {
    await using proxy = startProxy();
    const { error } = await (await proxy.post({}, { body: "[".repeat(30_000_000) })).json();
    assertMatch(error.message, /^body: .* limit of 500,000/);
    const keys = Array.from({ length: 600_000 }, (_, n) => `"${n}":0`);
    assertMatch(await (await proxy.post({}, { body: `{${keys}}` })).text(), /limit of 500,000/);
    assertEquals((await proxy.ask(false, { system: '"[{,\\'.repeat(600_000) })).stop_reason, "end_turn");
  });

  it("gets a 413 over 64 MiB, before its body if it declares its size", async () => {
    await using proxy = startProxy();
    using connection = await Deno.connect({ hostname: "127.0.0.1", port: Number(new URL(proxy.url).port) });
    const head = `POST /v1/messages HTTP/1.1\r\nhost: a\r\nx-api-key: ${CLIENT_KEY}\r\ncontent-length: ${2 ** 26 + 1}`;
    await connection.write(new TextEncoder().encode(`${head}\r\n\r\n`));
    const reply = new Uint8Array(12);
    await connection.read(reply);
    assertEquals(new TextDecoder().decode(reply), "HTTP/1.1 413");
  });

  it("gets a 413 over 64 MiB when it is chunked", async () => {
    await using proxy = startProxy();
    const body = ReadableStream.from([new Uint8Array(2 ** 26).fill(32), new Uint8Array([32])]);
    assertEquals((await (await proxy.post({}, { body })).json()).error.type, "request_too_large");
  });
});
