import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { CLI, createSandbox } from "../support/sandbox.ts";
import { sse, text, upstreamEvents } from "../support/script.ts";
import { startSignInServer } from "../support/sign_in_server.ts";
import { assistant, say, user } from "../support/translate.ts";
import { liveReply, serveLocally } from "../support/upstream.ts";

const SMALL_HEAP = [...CLI.toSpliced(2, 0, "--v8-flags=--max-old-space-size=512"), "serve"];
const events = upstreamEvents({ items: [text("Hi")] });

/** A proxy with a heap of 512 MB, before an upstream that begins each reply and leaves it open. */
async function start(stack: AsyncDisposableStack, mayAnswer?: Promise<void>) {
  const replies: ReturnType<typeof liveReply>[] = [];
  const upstream = stack.use(serveLocally(async (request) => {
    if (!request.body) return new Response(null, { status: 404 });
    await request.body.pipeTo(new WritableStream());
    await mayAnswer;
    replies.push(liveReply());
    replies.at(-1)!.send(events.slice(0, 5));
    return replies.at(-1)!.response;
  }));
  const proxy = await stack.use(createSandbox()).serve(["--upstream", upstream.url], {}, SMALL_HEAP);
  async function finish(responses: Response[]) {
    for (const reply of replies.splice(0)) reply.send(events.slice(5)), reply.close();
    for (const response of responses) {
      assert((await response.text()).includes(response.ok ? "message_stop" : "room for"));
    }
  }
  return { proxy, finish };
}

describe("a proxy with a heap of 512 MB", () => {
  // One character outside Latin-1 makes V8 hold all of them in two bytes.
  const large = { stream: true, system: `語${"x".repeat(60_000_000)}` };

  it("keeps nothing of the requests of open streams", async () => {
    await using stack = new AsyncDisposableStack();
    const { proxy, finish } = await start(stack);
    const responses = [];
    for (let n = 0; n < 7; n++) responses.push(await proxy.post(large));
    assertEquals(responses.map(({ status }) => status), Array(7).fill(200));
    await finish(responses);
  });

  it("has room for the largest request when all that it remembers is full", async () => {
    await using sandbox = createSandbox();
    await using auth = startSignInServer();
    auth.store(sandbox, "codex");
    await using upstream = serveLocally(async (request) => {
      if (request.headers.has("upgrade")) {
        const { socket, response } = Deno.upgradeWebSocket(request);
        socket.onmessage = () => events.forEach((event) => socket.send(JSON.stringify(event)));
        return response;
      }
      await request.body?.pipeTo(new WritableStream());
      return new Response(sse(events));
    });
    const proxy = await sandbox.serve(["--route", "codex", "--upstream", upstream.url], auth.env, SMALL_HEAP);
    // The smaller ones go by WebSocket, and the larger in zstd. The last are parsed only once.
    for (const [n, length] of [20e6, 16e6, 14e6, 14e6, 14e6, 14e6, 4e6, 4e6, 4e6, 4e6, 4e6].entries()) {
      const image = { type: "image", source: { type: "base64", media_type: "語", data: "x".repeat(length) } };
      const messages = [user(say(`Task ${n}`), image), assistant(say("Seen")), user(say("Go on"))];
      assertEquals((await proxy.ask(true, { messages })).stop_reason, "end_turn");
    }
    assertEquals((await proxy.ask(true, { system: large.system })).stop_reason, "end_turn");
  });

  it("counts many small values as a large request", async () => {
    await using stack = new AsyncDisposableStack();
    const arrived = Promise.withResolvers<void>();
    const { proxy, finish } = await start(stack, arrived.promise);
    const dense = { stream: true, messages: Array(100_000).fill({ role: "user", content: "a" }) };
    const replies = Array.from({ length: 12 }, () => proxy.post(dense));
    assertEquals((await Promise.race(replies)).status, 529);
    arrived.resolve();
    await finish(await Promise.all(replies));
  });

  it("answers 529 to the large requests that it has no room for, and serves small ones meanwhile", async () => {
    await using stack = new AsyncDisposableStack();
    const { proxy, finish } = await start(stack);
    const responses = await Promise.all(
      [...Array(7).fill(large), { stream: true }].map((fields) => proxy.post(fields)),
    );
    const statuses = responses.map(({ status }) => status);
    assertEquals([new Set(statuses), statuses.at(-1)], [new Set([200, 529]), 200]);
    await finish(responses);
    await finish([await proxy.post(large)]);
  });
});
