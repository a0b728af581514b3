import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { toResponsesRequest } from "../../mod.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { BodyParser } from "../../src/server/body_parser.ts";
import { tryParseJson } from "../../src/util/json.ts";
import { ASK, startProxy } from "../support/proxy.ts";
import type { Json } from "../support/script.ts";
import { AGENT, agent, reads } from "../support/socket_proxy.ts";

const encode = (text: string) => new TextEncoder().encode(text);
const PADDING = "語 and more. ".repeat(1000);
const numbered = (count: number, content = "") =>
  Array.from({ length: count }, (_, n) => ({ role: "user", content: `${n} ${content}` }));

/** Parses each body in turn, and tells which entries of a list in the last one came from memory. */
function sharedIn(name: string, bodies: Json[], clients: string[] = []): boolean[] {
  const parser = new BodyParser();
  const lists = bodies.map((body, n) => (parser.parse(encode(JSON.stringify(body)), clients[n]) as Json)[name]);
  return lists.at(-1).map((entry: Json) => lists.slice(0, -1).some((list) => list.includes(entry)));
}

describe("the body parser", () => {
  const tools = [{ name: "a" }, { name: "b" }];

  it("reuses the tools and the settled messages, whichever come first", () => {
    const orders = [
      (messages: Json) => ({ messages, PADDING, tools }),
      (messages: Json) => ({ tools, PADDING, messages }),
    ];
    for (const order of orders) {
      const bodies = [3, 5, 6].map((count) => order(numbered(count)));
      assertEquals(sharedIn("messages", bodies), [true, true, true, false, false, false]);
      assertEquals(sharedIn("tools", bodies), [true, true]);
    }
  });

  it("gives no client what another has sent", () => {
    const bodies = Array(3).fill({ tools, PADDING });
    assertEquals(sharedIn("tools", bodies, ["one", "one", "two"]), [false, false]);
  });

  it("forgets the oldest conversations when it has no more room", () => {
    const conversation = (name: string) => ({ messages: numbered(3, name.repeat(LIMITS.rememberedBodyBytes / 4)) });
    const bodies = [..."abcdef"].map(conversation);
    assertEquals(sharedIn("messages", [...bodies, bodies[1]])[0], true);
    assertEquals(sharedIn("messages", [...bodies, bodies[0]])[0], false);
  });

  it("gives what JSON.parse gives, whatever came before, wherever a list only seems to be, and however it is cut", () => {
    const entry = fc.constantFrom<unknown>(...numbered(3), { messages: numbered(2), tools }, { a: '"tools":[' }, 1, []);
    const change = fc.record({
      keeps: fc.nat(8),
      more: fc.array(entry, { maxLength: 3 }),
      layout: fc.constantFrom(
        '{"messages":[@],"tools":[@],#}',
        '{"messages":[@],"tools":[@],#}',
        '{#,"tools":[@],"messages":[@]}',
        '{"inner":{"messages":[@]},"messages":[@,1],#}',
        '{"messages":[@],#,"messages":[{}]}',
        '{"a\\"messages":[@],#}',
        '{"text":"\\"messages":[@]",#}',
        '[{"messages":[@],#}]',
        '\ufeff{"messages":[@ , {}],#}',
      ),
      damage: fc.option(fc.tuple(fc.nat(300), fc.constantFrom(0x22, 0x2c, 0x5c, 0x5d, 0x31, 0xff)), { freq: 2 }),
    });
    fc.assert(
      fc.property(fc.array(change, { minLength: 4, maxLength: 12 }), (changes) => {
        const parser = new BodyParser();
        let list: unknown[] = numbered(4);
        for (const { keeps, more, layout, damage } of changes) {
          list = [...list.slice(0, keeps + 1), ...more];
          const body = encode(
            layout.replaceAll("@", JSON.stringify(list).slice(1, -1)).replace("#", `"":"${PADDING}"`),
          );
          if (damage) body[damage[0]] = damage[1];
          const expected = JSON.stringify(tryParseJson(new TextDecoder().decode(body)));
          assertEquals(JSON.stringify(parser.parse(body, undefined)), expected);
        }
      }),
      { seed: 2, numRuns: Number(Deno.env.get("RUNS") ?? 300) },
    );
  });

  it("leaves each request of a session as a fresh translation would send it, and still names a bad field", async () => {
    await using proxy = startProxy(reads, { route: "codex" });
    const main = agent(PADDING);
    for (let turn = 0; turn < 8; turn++) {
      if (turn === 5) main.messages[4].content[0].content = "An edit";
      const fresh = toResponsesRequest({ ...ASK, ...AGENT, messages: main.messages }, { route: "codex" });
      await main.step(proxy, `${turn} ${PADDING}`);
      assertEquals(JSON.stringify(proxy.requests[turn].body.input), JSON.stringify(fresh.body.input));
    }
    main.messages[2].role = "nobody";
    for (let again = 0; again < 3; again++) {
      const { error } = await (await proxy.post({ ...AGENT, messages: main.messages })).json();
      assert(error.message.startsWith("messages.2.role"), error.message);
    }
  });
});
