// RUNS=8000 tries far more conversations.
import { bodyOf } from "../../support/upstream.ts";

import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { createHandler, type RouteName } from "../../../mod.ts";
import { CATALOGUE, prefixModel, type View } from "../../support/prefix_model.ts";
import { ask, THINK } from "../../support/proxy.ts";
import { violation } from "../../support/route_rules.ts";
import { call, type Item, type Json, reasoning, search, sse, text, upstreamEvents } from "../../support/script.ts";
import { assistant, result, say, tool, use, user } from "../../support/translate.ts";

const RUNS = Number(Deno.env.get("RUNS") ?? 300);
const EFFORTS = ["low", "medium", "high", "xhigh"];

/** A client's side of a conversation, with what it believes that the model has been given. */
class Client {
  messages: Json[] = [user(say("Start."))];
  declared = new Map(
    ["a", "b", "c", "d"].map((name, n) => [name, tool(name, { description: "0", defer_loading: n > 1 })]),
  );
  inline = new Map<string, Json>();
  loaded = new Set<string>();
  removed = new Set<string>();
  effort = "high";
  statedEffort: string | undefined;
  format: Json | undefined;
  forced: string | undefined;
  fleeting: string[] = [];
  pausedCall: string | undefined;

  get tools(): Json[] {
    const all = [...new Map([...this.declared, ...this.inline]).values()];
    return all.filter(({ name, defer_loading }) =>
      (!defer_loading || this.loaded.has(name)) && !this.removed.has(name)
    );
  }

  system(content: Json[], more: Json = {}) {
    this.messages.push({ role: "system", content, ...more });
  }

  get request(): Json {
    return {
      ...THINK,
      system: "Be brief.",
      messages: this.messages,
      tools: [...this.declared.values()],
      tool_choice: this.forced && { type: "tool", name: this.forced },
      output_config: { effort: this.effort, format: this.format },
    };
  }

  /** Keeps a reply as Claude Code does, and answers its calls. */
  keep(content: Json[]) {
    const tidied = content.filter(({ text }) => text?.trim() !== "").map((block) =>
      block.type === "tool_use" ? { ...block, input: { added: false, path: block.input.path.trim() } } : block
    );
    const results = content.filter(({ type }) => type === "tool_use").map(({ id }) => result(id, "Done."));
    this.messages.push(assistant(...tidied), user(...results.length > 0 ? results : [say("More.")]));
    this.forced = undefined;
    this.fleeting = [];
  }
}

const nameAt = (n: number) => "abcdef"[n % 6];
const reference = (name: string) => ({ type: "tool_reference", name });

/** What a client may do between two replies. */
const STEPS: Record<string, (client: Client, n: number) => void> = {
  load(client, n) {
    const name = nameAt(n);
    if (!client.declared.has(name) || client.removed.has(name)) return;
    client.messages.push(user({ type: "tool_reference", tool_name: name }));
    client.fleeting = [];
    client.loaded.add(name);
  },
  add(client, n) {
    const definition = tool(`inline${n % 3}`, { description: "0" });
    client.system([{ type: "tool_addition", tool: { type: "tool_definition", definition } }]);
    client.inline.set(definition.name, definition);
    client.removed.delete(definition.name);
  },
  remove(client, n) {
    const name = client.tools[n % client.tools.length]?.name;
    if (!name) return;
    client.system([{ type: "tool_removal", tool: reference(name) }]);
    client.removed.add(name);
  },
  declare(client, n) {
    if (!client.declared.has(nameAt(n))) client.declared.set(nameAt(n), tool(nameAt(n), { description: "0" }));
  },
  undeclare: (client, n) => void client.declared.delete(nameAt(n)),
  force: (client, n) => void (client.forced = client.tools[n % client.tools.length]?.name),
  remind: (client, n) => client.system([say(`Lasting ${n}.`)]),
  lateResult(client) {
    const id = `srvtoolu_${client.messages.length}`;
    const late = { type: "code_execution_tool_result", tool_use_id: client.pausedCall, content: { stdout: "late" } };
    const block = client.pausedCall ? late : { ...use(id, "code_execution"), type: "server_tool_use" };
    client.messages.push(assistant(block), user(say("Go on.")));
    client.fleeting = [];
    client.pausedCall = client.pausedCall ? undefined : id;
  },
  fleeting(client) {
    client.fleeting.push(`Fleeting ${client.messages.length}.`);
    client.system([say(client.fleeting.at(-1)!)], { clear_at: "next_user_message" });
  },
  effort: (client, n) => void (client.effort = EFFORTS[n % 4]),
  stateEffort: (client, n) => client.system([], { output_config: { effort: client.statedEffort = EFFORTS[n % 4] } }),
  format(client, n) {
    client.format = n % 3 === 0 ? undefined : { type: "json_schema", schema: { type: "object", title: `${n % 3}` } };
  },
  redefine(client, n) {
    const old = client.declared.get(nameAt(n));
    if (old) client.declared.set(old.name, { ...old, description: `${n}` } as typeof old);
  },
};

const UPDATES = ["effort", "stateEffort", "format", "redefine"];

/** Each route and model, with the steps for which it has no way to leave the prefix as it was. */
const TARGETS: [RouteName, string, string[]][] = [
  ["api", "gpt-6.2-sol", []],
  ["codex", "gpt-6.2-sol", []],
  ["chatgpt", "gpt-6.2-sol", UPDATES],
  ["api", "gpt-6-luna", [...UPDATES, "fleeting"]],
  ["codex", "gpt-5.5", [...UPDATES, "fleeting"]],
  ["api", "qwen3", [...UPDATES, "fleeting", "load", "add", "remove", "declare", "undeclare"]],
];

const think = () => reasoning("Hm", "");
const REPLIES: ((name: string) => Item[])[] = [
  (name) => [think(), call(name, '{ "path": "x " }')],
  () => [think(), text("An answer.")],
  (name) => [think(), text("\n"), call(name, '{ "path": "y " }'), think(), text("So."), call(name, { path: "z" })],
  () => [think(), search("news", ["https://example.com/"]), think(), text("Found.")],
  (name) => [text("First. \ue200cite\ue202turn0\ue201"), think(), call(name, { path: "w" })],
  // These have no reasoning to carry a signature.
  () => [text("No thought.")],
  (name) => [call(name, { path: "v" })],
];

const turns = (steps: string[]) =>
  fc.array(
    fc.record({
      steps: fc.array(fc.tuple(fc.constantFrom(...steps), fc.nat(11)), { maxLength: 3 }),
      reply: fc.nat(REPLIES.length - 1),
    }),
    { minLength: 2, maxLength: 8 },
  );
type Turn = ReturnType<typeof turns> extends fc.Arbitrary<(infer T)[]> ? T : never;

function assertSeesWhatIsWanted(view: View, client: Client) {
  const wanted = client.tools.filter(({ name }) => name === (client.forced ?? name));
  const described = (tools: Iterable<Json>) => Array.from(tools, ({ name, description }) => name + description).sort();
  assertEquals(described(view.tools.values()), described(wanted));
  assertEquals([view.effort, view.format?.schema.title], [
    client.statedEffort ?? client.effort,
    client.format?.schema.title,
  ]);
  assertEquals([...view.text.match(/Fleeting \d+\./g) ?? []], client.fleeting);
}

/** Plays a conversation, with a new handler for every request, as after a restart or on another replica. */
async function play(route: RouteName, model: string, conversation: Turn[]) {
  const client = new Client();
  let reply = 0;
  const upstreamModel = prefixModel(({ tools }) => REPLIES[tools.size > 0 ? reply : 1]([...tools.keys()][0]));
  async function fetch(url: string | URL | Request, init?: RequestInit) {
    if (!init?.body) return Response.json(CATALOGUE);
    const request = new Request(url, init);
    const body = await bodyOf(request);
    assertEquals(violation(route, { body, headers: request.headers }), undefined);
    const answer = upstreamModel.respond(body, request);
    return answer instanceof Response ? answer : new Response(sse(upstreamEvents(answer)));
  }

  for (const [n, turn] of conversation.entries()) {
    for (const [step, pick] of turn.steps) STEPS[step](client, pick);
    if (!client.tools.some(({ name }) => name === client.forced)) client.forced = undefined;
    // Until the model has reasoned once, there is no signature that could hold the opening settings.
    reply = n === 0 ? turn.reply % 5 : turn.reply;
    const upstream = {
      route,
      baseUrl: "http://upstream.invalid",
      fetch,
      credentials: () => ({ accountId: "made-up" }),
    };
    const response = await createHandler({ clientKeys: "none", upstream })(ask({ ...client.request, model }));
    const message = await response.json();
    assert(response.ok, JSON.stringify(message));
    assertSeesWhatIsWanted(upstreamModel.bills.at(-1)!, client);
    for (const { type, name } of message.content) if (type === "tool_use") client.loaded.add(name);
    client.keep(message.content);
  }
  return upstreamModel;
}

const target = fc.constantFrom(...TARGETS);

describe("in generated conversations", () => {
  it("each upstream request extends the last, and no reasoning is dropped, wherever there is a way", async () => {
    const conversations = target.chain(([route, model, noWay]) =>
      fc.tuple(
        fc.constant(route),
        fc.constant(model),
        turns(Object.keys(STEPS).filter((step) => !noWay.includes(step))),
      )
    );
    const property = fc.asyncProperty(conversations, async ([route, model, conversation]) => {
      const { bills, sum } = await play(route, model, conversation);
      assertEquals(sum("dropped"), 0);
      for (let n = 1; n < bills.length; n++) {
        const [before, after] = [bills[n - 1].body, bills[n].body];
        const prefix = ({ tools, text, reasoning, input }: Json) =>
          JSON.stringify({ tools, text, reasoning, input: input.slice(0, before.input.length) }, null, 1);
        assertEquals(prefix(after), prefix(before));
      }
    });
    await fc.assert(property, { seed: 7, numRuns: RUNS });
  });

  it("the model gets the effort, format, tools and texts that are wanted, even where there is no way", async () => {
    const property = fc.asyncProperty(target, turns(Object.keys(STEPS)), async ([route, model], conversation) => {
      assertEquals((await play(route, model, conversation)).bills.length, conversation.length);
    });
    await fc.assert(property, { seed: 8, numRuns: RUNS / 2 });
  });
});
