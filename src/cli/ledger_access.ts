import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { readConfig } from "../config/config_file.ts";
import { tidy } from "../util/tidy.ts";
import { ledgerPath } from "../config/settings.ts";
import { PriceList } from "../ledger/price_list.ts";
import { Prices } from "../ledger/prices.ts";
import { LedgerReader } from "../ledger/reader.ts";
import { findConversation, type Selection } from "../ledger/selection.ts";
import { parsePeriod } from "./period.ts";

export interface SelectionFlags {
  since?: string;
  until?: string;
  model?: string;
  project?: string;
  conversation?: string;
}

/** The prices in effect. `remembers` keeps the package's answers in a file, for a command that must start quickly. */
export function readPrices({ remembers = false } = {}): Prices {
  const list = new PriceList(remembers ? join(dirname(ledgerPath()), "price-cache.json") : undefined);
  return new Prices(readConfig().prices, list);
}

export function openLedger(prices = readPrices()): LedgerReader {
  return new LedgerReader(ledgerPath(), prices);
}

/** A bare word is a folder's last name. Claude Code names the real path, so a link is followed. */
function parseProject(text: string): Selection["project"] {
  if (!/^[.~]+$|[\\/]./.test(text) && text !== "/") return { name: text };
  const path = resolve(text.replace(/^~(?=[\\/]|$)/, homedir()));
  return { path: existsSync(path) ? realpathSync(path) : path };
}

export function parseSelection(ledger: LedgerReader, flags: SelectionFlags): Selection {
  const [model, project, conversation] = (["model", "project", "conversation"] as const).map((flag) => {
    const text = tidy(flags[flag]);
    // Most likely a variable that is not set, and all requests would be the wrong answer.
    if (flags[flag] !== undefined && !text) throw new Error(`--${flag} is empty.`);
    return text;
  });
  return {
    ...parsePeriod(flags),
    model,
    project: project === undefined ? undefined : parseProject(project),
    conversation: conversation && findConversation(ledger, conversation),
  };
}

/** What to say in place of an empty table. */
export function describeNothing(ledger: LedgerReader, selection: Selection, what: string): string {
  const isNarrowed = Object.values(selection).some((value) => value !== undefined);
  return `No ${what} ${isNarrowed ? "match" : "are recorded yet"} in ${ledger.path}.`;
}
