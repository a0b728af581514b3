import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startProxy, THINK } from "../support/proxy.ts";
import { call, type Json, reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { assistant, result, say, user } from "../support/translate.ts";

/** Plays two user turns of three requests each, and returns the turn state that each request carried. */
async function statesSent(fields: Json, restarts: boolean, route: "codex" | "api" = "codex") {
  const sent: (string | null)[] = [];
  function respond(_body: Json, { headers }: Request) {
    const n = sent.push(headers.get("x-codex-turn-state"));
    const items = [reasoning("Hm", `sealed-${n}`), n % 3 === 0 ? text("Done.") : call("Read", {})];
    return new Response(sse(upstreamEvents({ items })), { headers: { "x-codex-turn-state": `state-${n}` } });
  }
  await using lasting = startProxy(respond, { route });
  const messages = [user(say("Start"))];
  while (sent.length < 6) {
    await using fresh = startProxy(respond, { route });
    const { content } = await (restarts ? fresh : lasting).ask(true, { ...fields, messages });
    messages.push(assistant(...content), user(content.at(-1).id ? result(content.at(-1).id, "x") : say("Next")));
  }
  return sent;
}

describe("the turn state of the codex route", () => {
  const FIRST_OF_EACH_TURN = [null, "state-1", "state-1", null, "state-4", "state-4"];

  it("goes back for the rest of its user turn, through any replica", async () => {
    assertEquals(await statesSent(THINK, true), FIRST_OF_EACH_TURN);
  });

  it("does so for a client that takes no thinking blocks, while the proxy lasts", async () => {
    assertEquals(await statesSent({}, false), FIRST_OF_EACH_TURN);
  });

  it("is not sent on another route", async () => {
    assertEquals(await statesSent(THINK, false, "api"), Array(6).fill(null));
  });
});
