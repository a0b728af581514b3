import { toJson } from "../../ledger/plain_rows.ts";
import { type AnyRequest, hasEnded, REQUEST_COLUMNS } from "../../ledger/request_table.ts";
import type { Prices } from "../../ledger/prices.ts";
import type { LedgerReader } from "../../ledger/reader.ts";
import { type Listing, readLastId, readRequests, readRunning } from "../../ledger/requests.ts";
import type { Selection } from "../../ledger/selection.ts";
import { toCells } from "../../ledger/table.ts";
import { ColumnAligner } from "../../util/text.ts";
import { wholeNumber } from "../../util/values.ts";
import { describeNothing, openLedger, parseSelection, type SelectionFlags } from "../ledger_access.ts";
import { sleep } from "../../util/sleep.ts";

export interface RequestsFlags extends SelectionFlags {
  limit?: string;
  misses?: boolean;
  follow?: boolean;
  json?: boolean;
}

const DEFAULT_LIMIT = 20;
const MAX_LIMIT = 1_000_000;
const POLL_MS = 250;

type Writer = (requests: AnyRequest[]) => string;

function toJsonLines(requests: AnyRequest[]): string {
  return requests.map((each) => toJson(hasEnded(each) ? each : { ...each, outcome: "running" })).join("\n");
}

/** Writes the headings before its first rows, and keeps later rows in line with them. */
function tableWriter(): Writer {
  const aligner = new ColumnAligner(REQUEST_COLUMNS.map(({ isWords }) => isWords === true));
  const headings = [REQUEST_COLUMNS.map(({ heading }) => heading)];
  return (requests) =>
    aligner.align([...headings.splice(0), ...requests.map((each) => toCells(REQUEST_COLUMNS, each))]);
}

async function readAll(ledger: LedgerReader, listing: Listing): Promise<AnyRequest[]> {
  return [...await readRequests(ledger, listing), ...listing.onlyMisses ? [] : readRunning(ledger, listing)];
}

/** Gives the listed requests, and then for ever those that have begun or ended since. */
async function* follow(first: Listing, prices: Prices): AsyncGenerator<AnyRequest[]> {
  let lastId: number | undefined;
  let given = new Set<string>();
  async function readNews(): Promise<AnyRequest[]> {
    using ledger = openLedger(prices);
    // A ledger that was moved away is followed by a new one, whose ids start again.
    const afterId = lastId && readLastId(ledger) < lastId ? 0 : lastId;
    const found = await readAll(ledger, afterId === undefined ? first : { ...first, limit: undefined, afterId });
    const news = found.filter((request) => hasEnded(request) || !given.has(request.message_id));
    given = new Set(found.map(({ message_id }) => message_id));
    lastId = readLastId(ledger);
    return news;
  }
  while (true) {
    yield await readNews();
    await sleep(POLL_MS);
  }
}

/** Unlike `console.log`, it tells whether the text still has a reader. */
async function print(text: string): Promise<boolean> {
  try {
    await new Blob([text, "\n"]).stream().pipeTo(Deno.stdout.writable, { preventClose: true });
    return true;
  } catch (error) {
    if (error instanceof Deno.errors.BrokenPipe) return false;
    throw error;
  }
}

function toListing(flags: RequestsFlags, selection: Selection): Listing {
  const byDefault = selection.conversation ? undefined : DEFAULT_LIMIT;
  const limit = flags.limit === undefined ? byDefault : wholeNumber(MAX_LIMIT)(flags.limit, "--limit");
  return { ...selection, onlyMisses: flags.misses, limit };
}

/** Lists requests. With `--follow`, one gets a line when it is seen running, and another when it has ended. */
export async function requests(flags: RequestsFlags): Promise<void> {
  const write = flags.json ? toJsonLines : tableWriter();
  const ledger = openLedger();
  const selection = parseSelection(ledger, flags);
  ledger[Symbol.dispose]();
  for await (const found of follow(toListing(flags, selection), ledger.prices)) {
    if (found.length > 0 && !await print(write(found))) return;
    if (flags.follow) continue;
    const what = flags.misses ? "cache misses" : "requests";
    if (found.length === 0 && !flags.json) console.log(describeNothing(ledger, selection, what));
    return;
  }
}
