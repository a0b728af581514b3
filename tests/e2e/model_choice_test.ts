import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { pause, until } from "../support/proxy.ts";
import { createSandbox, exists } from "../support/sandbox.ts";
import { inTerminal, openLauncher, withSideRequests } from "../support/terminal.ts";
import { hello, startUpstream } from "../support/upstream.ts";

const SETTINGS = ".claude/settings.json";
const CHOICES = ".thinkthrough/claude-models";
const MODELS = [
  { slug: "gpt-6.2-sol", context_window: 500_000 },
  { slug: "gpt-6-sol", display_name: "Older Sol", context_window: 272_000 },
  { slug: "gpt-6-luna", context_window: 128_000 },
  { slug: "unlisted", visibility: "hide" },
];
const OWN = '{ "model": "opus[1m]",\n\t"env": { "ANTHROPIC_MODEL": "claude-opus-5" } }';

function setUp() {
  const sandbox = createSandbox();
  const upstream = startUpstream(withSideRequests(hello), { other: () => Response.json({ models: MODELS }) });
  return {
    sandbox,
    upstream,
    launch: (...args: string[]) => openLauncher(sandbox, ["--upstream", upstream.url, ...args]),
    remembers: (text: string) => until(() => exists(join(sandbox.home, CHOICES)) && sandbox.read(CHOICES) === text),
    async [Symbol.asyncDispose]() {
      await sandbox[Symbol.asyncDispose]();
      await upstream[Symbol.asyncDispose]();
    },
  };
}

describe("thinkthrough claude in a terminal", () => {
  it("lists the models, keeps a choice from plain claude, and starts on it next time", inTerminal, async () => {
    await using test = setUp();
    const { sandbox, upstream } = test;
    Deno.mkdirSync(join(sandbox.home, ".claude"));
    Deno.symlinkSync(sandbox.write("dotfiles/settings.json", OWN), join(sandbox.home, SETTINGS));
    {
      await using claude = await test.launch();
      await claude.enter("/model");
      const rows = (await claude.waitFor(/Select model[^]*esc to cancel/)).match(/\d\. \S.*/g)!.join("\n");
      assertMatch(
        rows,
        /^1\. Default.*gpt-6.2-sol\).*\n2\. gpt-6.2-sol.*500,000.*\n3\. Older Sol.*\n4\. gpt-6-luna.*$/,
      );
      assert(!(await claude.pressUntil("3", /Set model to Older Sol/)).includes("ANTHROPIC_MODEL"));
      await test.remembers("gpt-6-sol\n");
      assertEquals([sandbox.read(SETTINGS), Deno.lstatSync(join(sandbox.home, SETTINGS)).isSymlink], [OWN, true]);
      await claude.enter("/context");
      await claude.waitFor(/\/272k tokens/);
    }
    await using claude = await test.launch();
    await claude.enter("Please say hello to me.");
    await claude.waitFor(/● Hello/);
    await until(() => upstream.requests.length === 2);
    const sent = upstream.requests.map(({ body }) => `${body.model} ${body.reasoning.effort}`);
    assertEquals(sent.sort(), ["gpt-6-luna low", "gpt-6-sol high"]);
    const screen = await claude.exit();
    const [, session] = screen.match(/^claude --resume (\S+)/m)!;
    assertStringIncludes(screen, `\nthinkthrough claude --upstream ${upstream.url} --resume ${session}`);

    await using resumed = await test.launch("--resume", session, "--permission-mode", "acceptEdits");
    await resumed.waitFor(/● Hello[^]*accept edits on/);
  });

  it("takes back a slot and the default too, and gives neither a million tokens", inTerminal, async () => {
    await using test = setUp();
    test.sandbox.write(SETTINGS, OWN);
    await using claude = await test.launch();
    await claude.enter("/model haiku");
    await test.remembers("gpt-6-luna\n");
    await claude.enter("/context");
    await claude.waitFor(/\/128k tokens/);
    await claude.enter("/model");
    await claude.waitFor(/Select model/);
    await claude.pressUntil("1", /\(default\) and saved/);
    await test.remembers("");
    await claude.enter("/context");
    await claude.waitFor(/\/500k tokens/);
    await claude.enter("/model opus[1m]");
    await claude.waitFor(/isn't available/);
    assertEquals(test.sandbox.read(SETTINGS), OWN);
  });

  it("forgets a choice at the default, though no file changes, and runs the user's hook too", inTerminal, async () => {
    await using test = setUp();
    test.sandbox.write(CHOICES, "of-another-upstream\r\ngpt-6-sol\r\n");
    const hooks = { PostModelSwitch: [{ hooks: [{ type: "command", command: "touch switched" }] }] };
    await using claude = await test.launch("--settings", JSON.stringify({ hooks }));
    await claude.waitFor(/Older Sol/);
    await claude.enter("/model");
    await claude.waitFor(/Select model/);
    assert(!/hook/i.test(await claude.pressUntil("1", /\(default\) and saved/)));
    await test.remembers("of-another-upstream\n");
    await until(() => exists(join(test.sandbox.work, "switched")));
  });

  it("leaves what others save meanwhile, and takes back a choice made just before the end", inTerminal, async () => {
    await using test = setUp();
    await using claude = await test.launch();
    test.sandbox.write(SETTINGS, '{"model":"sonnet"}');
    await pause(1500);
    await claude.enter("/effort low");
    await claude.waitFor(/Set effort level/);
    await claude.enter("/model unlisted");
    await claude.waitFor(/Set model to unlisted/);
    await claude.exit();
    const modelSettings = { "gpt-6.2-sol": { effortLevel: "low" } };
    assertEquals(JSON.parse(test.sandbox.read(SETTINGS)), { model: "sonnet", modelSettings });
  });
});
