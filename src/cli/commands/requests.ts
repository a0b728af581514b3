import { toJson } from "../../ledger/plain_rows.ts";
import { type AnyRequest, hasEnded, REQUEST_COLUMNS } from "../../ledger/request_table.ts";
import type { LedgerReader } from "../../ledger/reader.ts";
import { type Listing, readLastId, readRequests, readRunning } from "../../ledger/requests.ts";
import { toCells } from "../../ledger/table.ts";
import { ColumnAligner } from "../../util/text.ts";
import { wholeNumber } from "../../util/values.ts";
import { describeNothing, openLedger, parseSelection, type SelectionFlags } from "../ledger_access.ts";

export interface RequestsFlags extends SelectionFlags {
  limit?: string;
  misses?: boolean;
  follow?: boolean;
  json?: boolean;
}

const DEFAULT_LIMIT = 20;
const POLL_MS = 250;

type Printer = (requests: AnyRequest[]) => void;

function toJsonLine(request: AnyRequest): string {
  return toJson(hasEnded(request) ? request : { ...request, outcome: "running" });
}

/** Prints the headings before its first rows, and keeps later rows in line with them. */
function tablePrinter(): Printer {
  const aligner = new ColumnAligner(REQUEST_COLUMNS.map(({ isWords }) => isWords === true));
  const headings = [REQUEST_COLUMNS.map(({ heading }) => heading)];
  return (requests) => {
    console.log(aligner.align([...headings.splice(0), ...requests.map((each) => toCells(REQUEST_COLUMNS, each))]));
  };
}

async function readAll(ledger: LedgerReader, listing: Listing): Promise<AnyRequest[]> {
  return [...await readRequests(ledger, listing), ...listing.onlyMisses ? [] : readRunning(ledger, listing)];
}

/** Lists requests. With `--follow`, it goes on until a signal, with a line when one is running and when it ends. */
export async function requests(flags: RequestsFlags): Promise<void> {
  const print: Printer = flags.json ? (found) => console.log(found.map(toJsonLine).join("\n")) : tablePrinter();
  let ledger = openLedger();
  const selection = parseSelection(ledger, flags);
  const limit = flags.limit === undefined ? DEFAULT_LIMIT : wholeNumber(1e9)(flags.limit, "--limit");
  const isWhole = flags.limit === undefined && selection.conversation;
  let listing: Listing = { ...selection, onlyMisses: flags.misses, limit: isWhole ? undefined : limit };
  let shownRunning = new Set<string>();

  while (true) {
    const found = await readAll(ledger, listing);
    const news = found.filter((request) => hasEnded(request) || !shownRunning.has(request.message_id));
    if (news.length > 0) print(news);
    else if (!flags.follow && !flags.json) {
      console.log(describeNothing(ledger, selection, flags.misses ? "cache misses" : "requests"));
    }
    shownRunning = new Set(found.map(({ message_id }) => message_id));
    const lastId = readLastId(ledger);
    ledger[Symbol.dispose]();
    if (!flags.follow) return;

    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    ledger = openLedger(ledger.prices);
    // A ledger that was moved away is followed by a new one, whose ids start again.
    listing = { ...listing, limit: undefined, afterId: readLastId(ledger) < lastId ? 0 : lastId };
  }
}
