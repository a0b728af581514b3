import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { KEEP_COMPILED_CODE } from "../../src/cli/idle_heap.ts";
import { ownCommand } from "../../src/cli/own_command.ts";
import { pdf } from "../support/media.ts";
import { startPlan } from "../support/plan.ts";
import { ASK, clientOf, THINK } from "../support/proxy.ts";
import { createSandbox, denoTool, exists, isWindows, ROOT, STD_FLAGS } from "../support/sandbox.ts";
import { reasoning } from "../support/script.ts";
import { user } from "../support/translate.ts";
import { startUpstream } from "../support/upstream.ts";

const posix = { ignore: isWindows };
const DENO = Deno.execPath();
const PROJECT = [`--config=${join(ROOT, "deno.json")}`, ...STD_FLAGS];

describe("as it is shipped", () => {
  it("the library needs only --allow-net", async () => {
    await using upstream = startUpstream(() => ({ items: [reasoning("Hm", "sealed")] }));
    await using sandbox = createSandbox();
    const program = sandbox.write(
      "program.ts",
      `import { createHandler } from "${pathToFileURL(join(ROOT, "mod.ts"))}";
      const handler = createHandler({ upstream: { baseUrl: "${upstream.url}" }, clientKeys: "none" });
      Deno.serve({ hostname: "127.0.0.1", port: 0, onListen: ({ port }) => console.log(port) }, handler);`,
    );
    const process = sandbox.spawn([DENO, "run", "-q", ...PROJECT, "--no-prompt", "--allow-net", program]);
    const client = clientOf(`http://127.0.0.1:${(await process.waitFor(/(\d+)\n/))[1]}`);
    assertEquals((await client.ask(true, THINK)).usage.output_tokens_details.thinking_tokens, 163);
    assertEquals((await client.sdk.messages.countTokens(ASK)).input_tokens, 5);
  });

  it("every way to start a proxy keeps its compiled code", () => {
    const { cli, start, compile } = JSON.parse(Deno.readTextFileSync(join(ROOT, "deno.json"))).tasks;
    const release = Deno.readTextFileSync(join(ROOT, ".github/workflows/release.yml"));
    for (const way of [cli, start, compile, release, ownCommand().join(" ")]) {
      assertStringIncludes(way, KEEP_COMPILED_CODE);
    }
  });

  it("a process that is started so gives its memory back when it is idle, and not before", async () => {
    await using sandbox = createSandbox();
    const program = sandbox.write(
      "program.ts",
      `import { shrinkHeapWhenIdle } from "${pathToFileURL(join(ROOT, "src/cli/idle_heap.ts"))}";
      const megabytesAfter = (ms) => new Promise((done) => setTimeout(() => done(Deno.memoryUsage().heapTotal / 1e6), ms));
      globalThis.held = Array.from({ length: 2e6 }, (_, n) => ({ n }));
      globalThis.held = undefined;
      const idleness = shrinkHeapWhenIdle(200);
      const work = setInterval(() => idleness.touch(), 10);
      const busy = await megabytesAfter(500);
      clearInterval(work);
      await megabytesAfter(400);
      console.log(JSON.stringify({ busy, idle: await megabytesAfter(400) }));
      idleness.stop();`,
    );
    const { stdout, stderr } = await sandbox.spawn([DENO, "run", "-q", KEEP_COMPILED_CODE, "--no-prompt", program])
      .done;
    assertEquals(stderr, "");
    const { busy, idle } = JSON.parse(stdout);
    assert(busy > 60 && idle < 30, stdout);
  });

  it("`deno task install` gives a command that runs without the clone, Deno's cache or its PATH", posix, async () => {
    await using plan = startPlan("chatgpt");
    const { sandbox, auth, flags } = plan;
    denoTool("bundle", "src/util/text.ts"); // The bundler is downloaded on first use.
    const clone = join(sandbox.home, "clone");
    for (const name of ["deno.json", "src", "tests/offline", "tests/install.ts"]) {
      cpSync(join(ROOT, name), join(clone, name), { recursive: true });
    }
    const install = [DENO, "task", "-q", "--config", join(clone, "deno.json"), "install"];
    for (const _ of ["first", "over the first"]) {
      const { code, stdout, stderr } = await sandbox.spawn(install, { DENO_INSTALL_ROOT: "../it's here" }).done;
      assertEquals([code, stdout.includes("stand-ins")], [0, STD_FLAGS.length > 0], stderr);
    }
    Deno.removeSync(clone, { recursive: true });

    const bin = join(sandbox.home, "it's here/bin");
    const command = [join(bin, "thinkthrough")];
    assertStringIncludes(Deno.readTextFileSync(command[0]), KEEP_COMPILED_CODE);
    sandbox.write("bin/claude", "#!/bin/sh\necho $ANTHROPIC_MODEL", 0o755);
    const env = { ...auth.env, DENO_DIR: join(sandbox.home, "empty"), PATH: join(sandbox.home, "bin") };
    const run = async (...args: string[]) => {
      const { code, stdout, stderr } = await sandbox.spawn([...command, ...args], env).done;
      assertEquals([code, stderr], [0, ""]);
      return stdout;
    };

    const login = sandbox.spawn([...command, "login", "--no-browser"], env);
    await (await fetch((await login.waitFor(/http\S+authorize\S+\s/))[0])).text();
    assertEquals((await login.done).code, 0);

    auth.store(sandbox, "codex");
    await using codex = startUpstream(undefined, { route: "codex" });
    const proxy = await sandbox.serve(["--route", "codex", "--upstream", codex.url], env, [...command, "serve"]);
    await proxy.ask(true);
    const source = { type: "base64", media_type: "application/pdf", data: pdf(["one", "two"]).toString("base64") };
    const count = await proxy.post({ messages: [user({ type: "document", source })] }, {}, "/v1/messages/count_tokens");
    assertEquals([(await count.json()).input_tokens, proxy.output.stderr], [2007, ""]);

    assertStringIncludes(await run("demo"), '"thinking_tokens":163');
    assertStringIncludes(await run("doctor", ...flags), '"thinking_tokens":163');
    assertEquals(await run("claude", ...flags), "gpt-6.2-sol\n");
    assertStringIncludes(await run("usage", "--csv"), ",326,");
    await run("usage", "--html", "report.html");
    assert(exists(join(sandbox.work, "report.html")));
    assertStringIncludes(await run("logout"), "revoked");

    // This covers the commands and packages that are not tried above.
    const parts = [...Deno.readDirSync(join(bin, ".thinkthrough"))].map(({ name }) => join(bin, ".thinkthrough", name));
    const loadAll = sandbox.write("all.js", parts.map((part) => `import "${pathToFileURL(part)}";`).join(""));
    const loaded = await sandbox.spawn([DENO, "run", "-A", "--no-config", "--no-remote", "--no-npm", loadAll], env)
      .done;
    assertEquals([loaded.code, loaded.stderr], [0, ""]);

    await sandbox.spawn([DENO, "uninstall", "-g", "thinkthrough"], { DENO_INSTALL_ROOT: bin }).done;
    assertEquals([...Deno.readDirSync(bin)], []);
  });
});
