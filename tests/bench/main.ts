// `deno task bench --help` shows the options, and docs/performance.md has the method. Linux only: it reads /proc.

import { Command } from "commander";
import { dirname, join, resolve } from "node:path";
import { headless, runClaudeCode } from "../support/claude_code.ts";
import { CLI, createSandbox, ROOT, STD_FLAGS } from "../support/sandbox.ts";
import type { Json } from "../support/script.ts";
import { startSignInServer } from "../support/sign_in_server.ts";
import { serveLocally } from "../support/upstream.ts";
import { compare, HEADING } from "./compare.ts";
import { benchGrowth, benchStart } from "./footprint.ts";
import { benchLedger } from "./ledger.ts";
import { benchLibrary } from "./library.ts";
import { KEY, measure, type Target } from "./measure.ts";
import { benchSession } from "./session.ts";
import { startUpstream } from "./upstream.ts";
import { type Workload, workloads } from "./workloads.ts";

const flags = new Command("deno task bench")
  .option("--peer <name,url,pid...>", `other proxies, each set to the upstream's port and the key ${KEY}`)
  .option("--checkout <folder>", "another checkout of this project, to compare with")
  .option("--port <number>", "the upstream's port on 127.0.0.1", Number, 8164)
  .option(
    "--only <pattern>",
    "the workloads to run; also session, library, footprint and ledger",
    (text) => new RegExp(text),
    /./,
  )
  .option("--rounds <number>", "rounds to take the median of", Number, 3)
  .option("--ms <number>", "the length of a round", Number, 1500)
  .parse(Deno.args, { from: "user" }).opts();

await using sandbox = createSandbox();
const upstreamUrl = `http://127.0.0.1:${flags.port}`;

/** The first request that the real Claude Code makes. */
async function captureRequest(): Promise<Json> {
  let captured: Json | undefined;
  await using server = serveLocally(async (request) => {
    captured ??= await request.json().catch(() => undefined);
    return Response.json({ type: "error", error: { type: "invalid_request_error", message: "" } }, { status: 400 });
  });
  await runClaudeCode(sandbox, server.url, headless("Fix the build."));
  return captured!;
}

/** As users run it: with the key check, the log and the ledger, and with a lock file as `deno install` makes one. */
async function startOurs(
  { name = "thinkthrough", lock = "--lock=deno.lock", checkout = ROOT, args = ["--upstream", upstreamUrl], env = {} } =
    {},
): Promise<Required<Target>> {
  const command = [...CLI.toSpliced(2, 0, lock), "serve"].map((word) =>
    word.replace(ROOT, join(resolve(checkout), "/"))
  );
  const { url, child } = await sandbox.serve(args, { THINKTHROUGH_API_KEY: KEY, ...env }, command);
  return { name, url, pid: child.pid };
}

const onSocket = (name: string, path: string) =>
  startOurs({ name, args: ["--upstream", upstreamUrl + path, "--transport", "websocket"] });

async function startBaseline(): Promise<Target> {
  const script = join(ROOT, "tests/bench/baseline.ts");
  const process = sandbox.spawn([Deno.execPath(), "run", "--no-config", "--allow-net", script, upstreamUrl]);
  const [, port] = await process.waitFor(/port (\d+)\./);
  return { name: "baseline", url: `http://127.0.0.1:${port}`, pid: process.child.pid };
}

/** Ours and the baseline start afresh for each workload, so that their peak memory is its own. */
async function startOwn({ isRelayed }: Workload): Promise<Target[]> {
  if (isRelayed) {
    const path = sandbox.write(
      "relay/config.toml",
      `upstreams.claude = { route = "anthropic", url = "${upstreamUrl}", api_key_env = "KEY" }`,
    );
    return [await startOurs({ args: [], env: { THINKTHROUGH_HOME: dirname(path), KEY: "made-up" } })];
  }
  const checkout = flags.checkout
    ? [await startOurs({ name: "checkout", lock: "--lock=checkout.lock", checkout: flags.checkout })]
    : [];
  return [
    await startOurs(),
    await onSocket("WebSocket", ""),
    await onSocket("WebSocket, deflated", "/deflate"),
    await startBaseline(),
    ...checkout,
  ];
}

const peers = (flags.peer ?? []).map((peer: string): Target => {
  const [name, url, pid] = peer.split(",");
  if (!Number(pid)) throw new Error(`--peer takes name,url,pid, not "${peer}".`);
  return { name, url, pid: Number(pid) };
});

const captured = await captureRequest();
if (STD_FLAGS.length > 0) console.log("These figures are for the offline stand-ins, not the real @std packages.\n");

if (flags.only.test("session")) {
  await using auth = startSignInServer();
  auth.store(sandbox, "codex");
  const onPlan = () => startOurs({ args: ["--route", "codex", "--upstream", upstreamUrl], env: auth.env });
  await benchSession(onPlan, peers, { captured, port: flags.port, rounds: flags.rounds });
}

const all = workloads(captured);
let current = all[0];
startUpstream(flags.port, () => current);

if (flags.only.test("footprint")) {
  await benchStart("Without a lock file", () => startOurs({ lock: "--no-lock" }));
  await benchGrowth(await benchStart("With a lock file", startOurs), current.body);
}
if (flags.only.test("ledger")) await benchLedger();
if (flags.only.test("library")) {
  for (const each of all) {
    if (each.stream && !each.pacedDeltas && !each.isRelayed) await benchLibrary(each);
  }
}

/** A round of paced streams is too few requests for V8 to compile the code that begins and ends them. */
async function warmUp(targets: Target[]): Promise<void> {
  const workload = current;
  if (!workload.pacedDeltas || workload.counts) return;
  current = { ...workload, pacedDeltas: 3, needsLightClient: false };
  for (const target of targets) {
    for (let streams = 0; streams < 3000; streams += current.concurrency) await measure(target, current, 0);
  }
  current = workload;
}

console.log(`\n${HEADING}`);
for (current of all.filter(({ name }) => flags.only.test(name))) {
  const own = await startOwn(current);
  await warmUp([...own, ...peers]);
  console.log(await compare([{ name: "direct", url: upstreamUrl }, ...own, ...peers], current, flags.rounds, flags.ms));
  for (const { pid } of own) Deno.kill(pid!, "SIGKILL");
}

// The peers hold their connections open.
await sandbox[Symbol.asyncDispose]();
Deno.exit();
