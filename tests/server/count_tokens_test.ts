import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { WorkerQueue } from "../../src/tokens/worker.ts";
import { damagedPdf, endlessPdf, packedPdf, pdf, png } from "../support/media.ts";
import { startProxy, until } from "../support/proxy.ts";
import type { Json } from "../support/script.ts";
import { say, user } from "../support/translate.ts";
import { hello, type Received, startRawServer } from "../support/upstream.ts";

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

  it("is exact again after a count whose connection was lost", async () => {
    const replies = ['content-length: 99\r\n\r\n{"input', 'connection: close\r\n\r\n{"input_tokens":77}'];
    await using upstream = startRawServer(() => `HTTP/1.1 200 OK\r\n${replies.shift()}`);
    await using proxy = startProxy(hello, { upstream: { baseUrl: upstream.url } });
    assertEquals([await count(proxy, say("Hi")), await count(proxy, say("Hi"))], [4 + 1, 77]);
  });

  it("prices an image by its pixels, and a PDF by its pages and text", async () => {
    await using proxy = startProxy(hello, { route: "codex" });
    assertEquals(await count(proxy, inline("image", "image/png", png(640, 320))), 4 + 20 * 10);
    assertEquals(await count(proxy, inline("document", "application/pdf", pdf(["one two", "three"]))), 4 + 2000 + 4);
    assertEquals(await count(proxy, inline("document", "application/pdf", Buffer.alloc(90_000))), 4 + 1000);
  });

  it("counts a PDF whose drawing has no end, or which unpacks to 256 MB", async () => {
    await using proxy = startProxy(hello, { route: "codex" });
    assertEquals(await count(proxy, inline("document", "application/pdf", endlessPdf())), 4 + 1000 + 1);
    assertEquals(await count(proxy, inline("document", "application/pdf", packedPdf(Buffer.alloc(2 ** 28)))), 4 + 1000);
  });

  it("finds pages and text in packed streams, and counts glyph numbers as characters", async () => {
    await using proxy = startProxy(hello, { route: "codex" });
    const streams = [
      "<</Type /Page>> <</Type /Page>> <</Type /Pages>>",
      `BT [(on)20(e)-333(two)] TJ <${"0041".repeat(40)}> Tj ET`,
    ];
    assertEquals(await count(proxy, inline("document", "application/pdf", packedPdf(...streams))), 4 + 2000 + 2 + 10);
  });

  it("fails no other count over a damaged PDF", async () => {
    await using proxy = startProxy(hello, { route: "codex" });
    const blocks = [damagedPdf(), ...Array(10).fill(pdf(["one"]))].map((file) =>
      inline("document", "application/pdf", file)
    );
    const [damaged, ...sound] = await Promise.all(blocks.map((block) => count(proxy, block)));
    assertEquals([damaged > 1000, sound], [true, Array(10).fill(4 + 1000 + 1)]);
  });

  it("counts a very long text from samples", async () => {
    await using proxy = startProxy(hello, { route: "codex" });
    const counted = await count(proxy, say(" word".repeat(4_800_000)));
    assert(Math.abs(counted / 4_800_000 - 1) < 0.01, String(counted));
  });

  it("begins no job whose request has gone, and answers that request at once", async () => {
    const queue = new WorkerQueue(600_000);
    const leave = new AbortController();
    let reads = 0;
    const jobs = [1, 2, 3].map(() =>
      queue.run({
        get pdf() {
          return (reads++, "");
        },
      }, leave.signal)
    );
    const next = queue.run(
      { sample: { texts: ["Hello, world!"], length: 13 }, images: [] },
      new AbortController().signal,
    );
    await until(() => reads);
    leave.abort();
    assertEquals([...await Promise.all(jobs), await next, reads], [undefined, undefined, undefined, 4, 1]);
  });
});
