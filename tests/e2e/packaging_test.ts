import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { pdf } from "../support/media.ts";
import { startPlan } from "../support/plan.ts";
import { ASK, clientOf, THINK } from "../support/proxy.ts";
import { createSandbox, denoTool, exists, isWindows, ROOT, STD_FLAGS } from "../support/sandbox.ts";
import { reasoning } from "../support/script.ts";
import { user } from "../support/translate.ts";
import { startUpstream } from "../support/upstream.ts";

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
    assertEquals(await client.sdk.messages.countTokens(ASK), { input_tokens: 5 });
  });

  it("a bundle of the CLI runs every command with nothing beside it", { ignore: isWindows }, async () => {
    await using plan = startPlan("chatgpt");
    const { sandbox, auth, flags } = plan;
    const bundle = join(sandbox.home, "thinkthrough.js");
    denoTool("bundle", "-o", bundle, "src/cli/main.ts");

    const command = [DENO, "run", "-A", "--no-config", "--no-remote", "--no-npm", bundle];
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
    assertEquals([await count.json(), proxy.output.stderr], [{ input_tokens: 2007 }, ""]);

    assertStringIncludes(await run("demo"), '"thinking_tokens":163');
    assertStringIncludes(await run("doctor", ...flags), '"thinking_tokens":163');
    assertEquals(await run("claude", ...flags), "gpt-6.2-sol\n");
    assertStringIncludes(await run("usage", "--csv"), ",326,");
    await run("usage", "--html", "report.html");
    assert(exists(join(sandbox.work, "report.html")));
    assertStringIncludes(await run("logout"), "revoked");
  });
});
