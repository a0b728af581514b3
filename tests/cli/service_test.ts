import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { dirname, join } from "node:path";
import { launchd, systemd } from "../../src/cli/service/managers.ts";
import { clientOf } from "../support/proxy.ts";
import { CLI, createSandbox, exists, findProgram } from "../support/sandbox.ts";
import { closedAddress, startUpstream } from "../support/upstream.ts";

const [ANALYZE, PYTHON] = [findProgram("systemd-analyze"), findProgram("python3")];
const UNIT = ".config/systemd/user/thinkthrough.service";
const ODD = {
  command: [Deno.execPath(), 'a "b" \\ 100% $HOME <&>', "語"],
  variables: { A: '50% $B "c"' },
  logPath: "/a log",
};

/** The words of a unit's line, by systemd.syntax(7). */
const wordsOf = (line: string) => line.match(/"(\\.|[^"])*"/g)!.map((word) => JSON.parse(word).replaceAll("%%", "%"));

describe("the service", () => {
  it("runs `serve` with the flags and keys of its install, none of which is in the unit", {
    ignore: Deno.build.os !== "linux",
  }, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    const systemctl = sandbox.write("bin/systemctl", '#!/bin/sh\necho "$@" >> "$HOME/calls"', 0o755);
    const PATH = `${dirname(systemctl)}:/usr/bin:/bin`;
    const address = closedAddress();
    const flags = ["--port", address.split(":")[1], "--upstream", upstream.url, "--header", "X-Gate: made-up-gate"];
    const secrets = { OPENAI_API_KEY: "made-up-key", THINKTHROUGH_API_KEY: "made-up-client", OTHER: "made-up-other" };
    const install = sandbox.spawn([...CLI, "service", "install", ...flags], { PATH, ...secrets });
    await install.waitFor(/flags and variables/);

    // The test stands in for systemd, and starts what the unit says with only the variables that it names.
    const unit = sandbox.read(UNIT);
    const [program, ...args] = wordsOf(unit.match(/^ExecStart=(.*)/m)![1]);
    const variables = unit.match(/^Environment=.*/gm)!.map((line) => wordsOf(line)[0].split("="));
    sandbox.spawn([program.slice(1), ...args], Object.fromEntries(variables));
    assertStringIncludes((await install.done).stdout, `listening on http://${address}`);
    await clientOf(`http://${address}`, "made-up-client").ask(true);
    const { headers } = upstream.requests[0];
    assertEquals([headers.get("authorization"), headers.get("x-gate")], ["Bearer made-up-key", "made-up-gate"]);

    const saved = join(sandbox.home, ".thinkthrough/service.json");
    assert(!unit.includes("made-up") && !Deno.readTextFileSync(saved).includes("made-up-other"));
    assertEquals(Deno.statSync(saved).mode! & 0o777, 0o600);
    assertEquals((await sandbox.cli(["service", "status"], { PATH })).code, 0);
    await sandbox.cli(["service", "uninstall"], { PATH });
    assertEquals([
      exists(saved),
      exists(join(sandbox.home, UNIT)),
      (await sandbox.cli(["service", "status"], { PATH })).code,
    ], [false, false, 1]);
    assertEquals(sandbox.read("calls").match(/(?<=--user )\S+/g), [
      "daemon-reload",
      "enable",
      "restart",
      "is-active",
      "disable",
    ]);
  });

  it("is not installed if `serve` could not start", async () => {
    await using sandbox = createSandbox();
    const { code, stderr } = await sandbox.cli(["service", "install"]);
    assertEquals([code, exists(join(sandbox.home, UNIT))], [1, false]);
    assertStringIncludes(stderr, Deno.build.os === "windows" ? "needs systemd or launchd" : "No credentials");
  });

  it("has a unit that systemd-analyze verifies, whatever its paths hold", { ignore: !ANALYZE }, async () => {
    await using sandbox = createSandbox();
    const path = sandbox.write("thinkthrough.service", systemd().describe(ODD), 0o644);
    const env = { XDG_RUNTIME_DIR: sandbox.work };
    assertEquals(await sandbox.spawn([ANALYZE!, "--user", "verify", path], env).done, {
      code: 0,
      stdout: "",
      stderr: "",
    });
  });

  it("has a launchd agent that Python's plistlib reads back", { ignore: !PYTHON }, async () => {
    await using sandbox = createSandbox();
    const path = sandbox.write("agent.plist", launchd(501).describe(ODD));
    const script = "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
    const agent = JSON.parse((await sandbox.spawn([PYTHON!, "-c", script, path]).done).stdout);
    assertEquals([agent.ProgramArguments, agent.EnvironmentVariables, agent.RunAtLoad], [
      ODD.command,
      ODD.variables,
      true,
    ]);
  });
});
