import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { pdf, png } from "../support/media.ts";
import { startProxy } from "../support/proxy.ts";
import type { Json } from "../support/script.ts";
import { say, user } from "../support/translate.ts";
import { hello, type Received } from "../support/upstream.ts";

async function count(proxy: ReturnType<typeof startProxy>, block: Json): Promise<number> {
  return (await proxy.sdk.messages.countTokens({ model: "gpt-5.5", messages: [user(block) as never] })).input_tokens;
}

const inline = (type: string, media_type: string, bytes: Buffer) => (
  { type, source: { type: "base64", media_type, data: bytes.toString("base64") } }
);

describe("count_tokens", () => {
  it("gives the upstream's exact count where there is one, and reports no usage", async () => {
    const seen: Received[] = [];
    await using proxy = startProxy(hello, { other: (got) => (seen.push(got), Response.json({ input_tokens: 77 })) });
    assertEquals(await count(proxy, say("Hi")), 77);
    assertEquals([seen[0].path, Object.keys(seen[0].body)], ["/responses/input_tokens", [
      "model",
      "input",
      "reasoning",
    ]]);
    assertEquals(proxy.records, []);
  });

  it("uses the tokenizer otherwise, and does not ask again", async () => {
    let asked = 0;
    await using proxy = startProxy(hello, { other: () => (asked++, new Response(null, { status: 404 })) });
    assertEquals(await count(proxy, say("Hello, world!")), 4 + 4);
    assertEquals(await count(proxy, say(" word".repeat(5000))), 4 + 5000);
    assert(await count(proxy, say("<|endoftext|>")) > 5);
    assertEquals(asked, 1);
  });

  it("prices an image by its pixels, and a PDF by its pages and text", async () => {
    await using proxy = startProxy(hello, { route: "codex" });
    assertEquals(await count(proxy, inline("image", "image/png", png(640, 320))), 4 + 20 * 10);
    assertEquals(await count(proxy, inline("document", "application/pdf", pdf(["one two", "three"]))), 4 + 2000 + 4);
    assertEquals(await count(proxy, inline("document", "application/pdf", Buffer.alloc(90_000))), 4 + 1000);
  });
});
