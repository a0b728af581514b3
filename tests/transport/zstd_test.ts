import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { randomBytes } from "node:crypto";
import { zstdDecompressSync } from "node:zlib";
import { toResponsesRequest } from "../../mod.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { GrowingBodies } from "../../src/transport/growing_body.ts";
import { isSame } from "../../src/util/json.ts";
import { ASK, startProxy } from "../support/proxy.ts";
import type { Json } from "../support/script.ts";
import { AGENT, agent, reads } from "../support/socket_proxy.ts";
import { say, user } from "../support/translate.ts";
import { failure, hello } from "../support/upstream.ts";

const LONG = { system: "A line of a long prompt, 語.\n".repeat(20_000) };
const encodings = ({ requests }: { requests: { headers: Headers }[] }) =>
  requests.map(({ headers }) => headers.get("content-encoding"));

describe("a long body over HTTP", () => {
  for (const route of ["chatgpt", "codex", "api"] as const) {
    it(`goes ${route === "api" ? "plain" : "in zstd"} on ${route}`, async () => {
      await using proxy = startProxy(hello, { route });
      await proxy.ask(true, LONG);
      const [{ body, headers }] = proxy.requests;
      assertEquals(body.input[0].content[0].text, LONG.system);
      assertEquals(proxy.records[0].bytesSent, Number(headers.get("content-length")));
      assert(proxy.records[0].bytesSent < 2000 === (route !== "api"));
    });
  }

  it("is whole as its conversation grows, forks, is rewound, is sent again and changes its settings", async () => {
    await using proxy = startProxy(reads, { route: "codex", upstream: { transport: "http" } });
    const main = agent(LONG.system);
    const expected: string[] = [];
    async function send(messages: Json[], fields = {}) {
      const request = { ...ASK, ...AGENT, ...fields, messages };
      expected.push(JSON.stringify(toResponsesRequest(request, { route: "codex" }).body.input));
      return await proxy.ask(true, request);
    }
    // Some pieces fill several blocks, and the last is beyond the window.
    for (const bytes of [1, 50_000, 0, 400_000, 3_000_000]) {
      await main.step({ ask: () => send(main.messages) }, randomBytes(bytes).toString("base64"));
    }
    await Promise.all([send(main.messages), send(main.messages), send([...main.messages, user(say("Fork"))])]);
    await send(main.messages.slice(0, 3));
    await send(main.messages, { speed: "fast" });
    await send(main.messages, { speed: "fast" });
    assert(isSame(proxy.requests.map(({ body }) => JSON.stringify(body.input)).sort(), expected.sort()));
    assertEquals(proxy.requests.slice(-3).map(({ body }) => body.service_tier), [undefined, "priority", "priority"]);
    assertEquals(encodings(proxy), Array(11).fill("zstd"));
  });

  it("begins with the bytes of the turn before, unless that was another client's or long ago", async () => {
    const bodies = new GrowingBodies();
    const compress = async (opening: string, turns: number, client?: string) => {
      const messages = [user(say(opening)), ...Array(turns).fill(user(say(LONG.system)))];
      const { body } = toResponsesRequest({ ...ASK, ...AGENT, messages });
      return Buffer.from(await bodies.compress({ body, owner: client, takesNotes: true }));
    };
    const first = (await compress("Main", 1)).subarray(0, -5);
    const hasGrown = async (...rest: [number, string?]) => (await compress("Main", ...rest)).includes(first);
    assertEquals([await hasGrown(2, "another"), await hasGrown(2)], [false, true]);
    for (let n = 0; n < LIMITS.growingBodies; n++) await compress(`Task ${n}`, 0);
    assertEquals(await hasGrown(3), false);
  });

  it("is whole for each of two forks that are compressed at once", async () => {
    const bodies = new GrowingBodies();
    async function assertWhole(...texts: string[]) {
      const { body } = toResponsesRequest({ ...ASK, ...AGENT, messages: texts.map((text) => user(say(text))) });
      const bytes = await bodies.compress({ body, takesNotes: true });
      assertEquals(JSON.parse(zstdDecompressSync(bytes).toString()), JSON.parse(JSON.stringify(body)));
    }
    await assertWhole("Main");
    await Promise.all([assertWhole("Main", "Left"), assertWhole("Main", "Right")]);
  });

  it("goes plain, from then on, to a gateway that cannot read zstd", async () => {
    const refusal = failure(415, { message: "Unsupported encoding" });
    await using proxy = startProxy(
      (body, request) => (request.headers.has("content-encoding") ? refusal : hello)(body, request),
      { route: "codex" },
    );
    for (let turn = 0; turn < 2; turn++) await proxy.ask(true, LONG);
    assertEquals(encodings(proxy), ["zstd", null, null]);
  });
});
