import { assert, assertEquals } from "@std/assert";
import { it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { toResponsesRequest } from "../../mod.ts";
import { CATALOGUE, prefixModel, rendered } from "../support/prefix_model.ts";
import { ASK, proxyBefore } from "../support/proxy.ts";
import { call, type Item, type Json, reasoning, text } from "../support/script.ts";
import { AGENT, agent } from "../support/socket_proxy.ts";
import { startSocketUpstream } from "../support/socket_upstream.ts";

const ITEMS: Record<string, () => Item> = {
  thought: () => reasoning("Hm", ""),
  text: () => text("Reading."),
  blank: () => text("\n\n"),
  call: () => call("Read", { path: "a", limit: 5 }),
  spacedCall: () => call("Read", '{ "limit": 5, "path": "cd /here && a" }'),
};

/** As Claude Code does, the client drops blank text, reorders arguments, adds defaults and cuts a `cd`. */
function tidy(message: Json): void {
  message.content = message.content.filter((block: Json) => block.text?.trim() !== "").map((block: Json) =>
    block.input ? { ...block, input: { path: "a", limit: 5, all: false } } : block
  );
}

const turn = fc.record({
  items: fc.array(fc.constantFrom(...Object.keys(ITEMS)), { maxLength: 3 }),
  last: fc.constantFrom("text", "call", "spacedCall"),
  tidies: fc.boolean(),
  then: fc.constantFrom("go on", "go on", "go on", "lose the socket", "restart", "go by HTTP", "rewind"),
});

it("whatever became of the sockets, a whole request extends the context that the model last had", async () => {
  let planned: string[] = [];
  const model = prefixModel(() => planned.map((name) => ITEMS[name]()));
  await using upstream = await startSocketUpstream(model.respond, {
    route: "codex",
    other: () => Response.json(CATALOGUE),
  });
  await using lasting = proxyBefore(upstream.url, { route: "codex" });
  await using byHttp = proxyBefore(upstream.url, { route: "codex", upstream: { transport: "http" } });

  const property = fc.asyncProperty(fc.array(turn, { minLength: 3, maxLength: 7 }), async (turns) => {
    const main = agent(crypto.randomUUID());
    let before = "go on";
    for (const { items, last, tidies, then } of turns) {
      planned = [...items, last];
      await using fresh = before === "restart" ? proxyBefore(upstream.url, { route: "codex" }) : undefined;
      await main.step(fresh ?? (before === "go by HTTP" ? byHttp : lasting));
      if (tidies) tidy(main.messages.at(-2)!);

      const had = model.bills.at(-1)!.body.input.map(rendered);
      const { body } = toResponsesRequest({ ...ASK, ...AGENT, messages: main.messages }, { route: "codex" });
      assertEquals(body.input.slice(0, had.length).map(rendered), had);
      assertEquals(model.bills.at(-1)!.dropped, 0);

      if (then === "lose the socket") upstream.connections.at(-1)!.socket.terminate();
      if (then === "rewind") main.messages.splice(-2);
      before = then;
    }
  });
  await fc.assert(property, { seed: 7, numRuns: Number(Deno.env.get("RUNS") ?? 60) });
  const share = upstream.frames.filter((frame) => frame.previous_response_id).length / upstream.frames.length;
  assert(share > 0.25, `Only ${share} of the frames continued.`);
});
