import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startPlan } from "../support/plan.ts";
import { CLI, isWindows } from "../support/sandbox.ts";
import type { Flaws } from "../support/sign_in_server.ts";

const FILE = ".thinkthrough/login.json";

/** Runs `login`, and plays the browser: on this machine, or on another from which the address is pasted. */
async function login({ sandbox, auth }: ReturnType<typeof startPlan>, how: "browser" | "paste" = "browser") {
  const process = sandbox.spawn([...CLI, "login", "--no-browser"], auth.env, how === "paste" ? "piped" : "null");
  const [url] = await process.waitFor(/http\S+authorize\S+\s/);
  const response = await fetch(url, { redirect: how === "paste" ? "manual" : "follow" });
  await response.arrayBuffer();
  if (how === "paste") {
    await new Blob([`not yet\n  ${response.headers.get("location")} \r\n`]).stream().pipeTo(process.child.stdin);
  }
  return await process.done;
}

describe("signing in with ChatGPT", () => {
  it("stores private tokens that work, revokes them at logout, and keeps the registration", async () => {
    await using plan = startPlan("chatgpt");
    const { code, stdout } = await login(plan);
    const { version, tokens } = JSON.parse(plan.sandbox.read(FILE));
    assertEquals([code, version, stdout.includes(tokens.access_token)], [0, 1, false]);
    if (!isWindows) assertEquals(Deno.statSync(`${plan.sandbox.home}/${FILE}`).mode! & 0o777, 0o600);
    assertEquals((await plan.sandbox.cli(["doctor", ...plan.flags], plan.auth.env)).code, 0);

    assertEquals((await plan.sandbox.cli(["logout"], plan.auth.env)).code, 0);
    assertEquals([plan.auth.state.revoked, JSON.parse(plan.sandbox.read(FILE)).tokens], [
      [tokens.refresh_token],
      undefined,
    ]);

    assertEquals((await login(plan, "paste")).code, 0);
    const [first, second] = plan.auth.state.authorizations;
    assertEquals([first.get("client_id"), second.get("client_id")], ["dynamic_agent_client", "oaiapp_made_up"]);
    assertEquals(first.get("ext_agent_host_id"), second.get("ext_agent_host_id"));
  });

  const flaws: [Flaws, string][] = [
    [{ callback: { state: "another" } }, '"state"'],
    [{ callback: { error: "access_denied" } }, "access_denied"],
    [{ claims: { nonce: "another" } }, '"nonce"'],
    [{ claims: { aud: "another" } }, '"aud"'],
    [{ claims: { iss: "https://example.com" } }, '"iss"'],
    [{ foreignKey: true }, "signature"],
    [{ scope: "openid" }, "plan was not granted"],
  ];
  for (const [flaw, cause] of flaws) {
    it(`fails and stores no token over ${cause}`, async () => {
      await using plan = startPlan("chatgpt", { flaws: flaw });
      const { code, stderr } = await login(plan);
      assertEquals(code, 1);
      assertStringIncludes(stderr, cause);
      assert(!plan.sandbox.read(FILE).includes("access_token"));
    });
  }

  it("leaves a later release's file alone", async () => {
    await using plan = startPlan("chatgpt");
    plan.sandbox.write(FILE, '{"version":2}');
    assertStringIncludes((await plan.sandbox.cli(["login", "--no-browser"])).stderr, "Upgrade thinkthrough");
    assertEquals(plan.sandbox.read(FILE), '{"version":2}');
  });
});
