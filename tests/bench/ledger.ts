import { record, writeLedger } from "../support/records.ts";
import { createSandbox } from "../support/sandbox.ts";

const ROWS = 1_000_000;
const YEAR_MS = 365 * 86_400_000;

/** A year of requests, a hundred to a conversation. */
function* year() {
  for (let n = 0; n < ROWS; n++) {
    const conversationId = `00000000-0000-4000-8000-${String(Math.floor(n / 100) * 7919 % 10_007).padStart(12, "0")}`;
    yield record(Date.UTC(2026, 0) + Math.floor(n / ROWS * YEAR_MS), { conversationId, model: `gpt-5.${n % 5}` });
  }
}

/** Times a commit for each of a million rows, and then the whole `usage` command over them. */
export async function benchLedger(): Promise<void> {
  await using sandbox = createSandbox();
  let start = performance.now();
  writeLedger(sandbox.ledger, year());
  console.log(`Ledger: ${((performance.now() - start) / ROWS).toFixed(3)} ms a row`);
  for (const args of ["--by day", "--by model", "--by conversation", "--html report.html"]) {
    start = performance.now();
    const { code, stderr } = await sandbox.cli(["usage", ...args.split(" ")]);
    if (code !== 0) throw new Error(stderr);
    console.log(`usage ${args}: ${((performance.now() - start) / 1000).toFixed(2)} s`);
  }
}
