import { join } from "node:path";
import { CHROMIUM, startBrowser, startDashboard } from "../support/browser.ts";
import { madeUpUse, sql, writeLedger } from "../support/records.ts";
import { createSandbox, ROOT, type Sandbox } from "../support/sandbox.ts";
import { quantile } from "./measure.ts";

const ROWS = 1_000_000;
const YEAR_MS = 365 * 86_400_000;

const GROUPINGS = "day hour model effort project conversation agent purpose upstream miss error".split(" ");

/** Prints the median time of some rounds of the work. */
async function time(name: string, rounds: number, work: () => Promise<unknown>): Promise<void> {
  const times: number[] = [];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  console.log(`${name}: ${quantile(times, 0.5).toFixed(0)} ms`);
}

/** The command as `deno task install` makes it. */
function install({ home }: Sandbox): string {
  const env = { DENO_INSTALL_ROOT: home };
  const { success } = new Deno.Command(Deno.execPath(), { args: ["task", "-q", "install"], cwd: ROOT, env })
    .outputSync();
  if (!success) throw new Error("The command could not be installed.");
  return join(home, "bin/thinkthrough");
}

/** Times a commit for each of a million rows, which make up a year, and then each whole command over them. */
export async function benchLedger(): Promise<void> {
  await using sandbox = createSandbox();
  const command = install(sandbox);
  const start = performance.now();
  writeLedger(sandbox.ledger, madeUpUse(ROWS, Date.now() - YEAR_MS, Date.now()));
  console.log(`Ledger: ${((performance.now() - start) / ROWS).toFixed(3)} ms a row, with its making and diagnosis`);

  async function run(args: string, input = ""): Promise<void> {
    const { child, done } = sandbox.spawn([command, ...args.split(" ")], {}, "piped");
    await new Blob([input]).stream().pipeTo(child.stdin);
    const { code, stderr } = await done;
    if (code !== 0) throw new Error(stderr);
  }
  // A running proxy sums its rows as it goes. These were written without a pause, so the first report has to.
  await time("Summing all rows, once", 1, () => run("status"));
  const [{ id }] = sql(
    sandbox.ledger,
    "SELECT conversation_id AS id FROM requests WHERE model LIKE 'gpt-5.5%' LIMIT 1",
  );
  const reports = [
    ...GROUPINGS.map((by) => `usage --by ${by}`),
    "usage --by purpose --project shop --since 30d",
    "usage --html report.html",
    "requests --misses",
    `requests --conversation ${id}`,
    "status",
  ];
  for (const args of reports) await time(args, 3, () => run(args));
  await time("statusline", 15, () => run("statusline", JSON.stringify({ session_id: id })));

  if (!CHROMIUM) return;
  await using browser = await startBrowser(sandbox);
  const page = await browser.newPage();
  await time("dashboard, from the command to the loaded page", 3, async () => {
    await page.goto((await startDashboard(sandbox, [command])).link);
  });
  await time("dashboard, the whole year", 1, () => page.goto(`${page.url()}?since=all`));
}
