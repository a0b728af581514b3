import { localDay, localTime } from "./local_time.ts";
import { DAY_MS } from "./price_list.ts";
import type { Rates, Terms } from "./prices.ts";
import type { LedgerReader, Query } from "./reader.ts";
import { PROJECT, type Selection, selectSummaries } from "./selection.ts";
import { QUARTER_MS } from "./summaries.ts";
import { addTally, COUNTS, emptyTally, fillTally, type Sums, type Tally, toSums } from "./sums.ts";

/** When a group's first request came and its last one ended, and where it worked. */
interface About {
  first_time: number;
  last_time: number;
  project: string | null;
}

export interface Row {
  /** `null` for the requests that have no such thing, as no project or no subagent. */
  key: string | null;
  sums: Sums;
  /** For a conversation or a subagent. */
  about?: About;
}

export interface Report {
  by: Grouping;
  total: Sums;
  rows: Row[];
}

interface Rule {
  /** The key, in SQL. */
  sql: string;
  /** If that is a quarter of an hour: the key for its time. */
  ofTime?(time: number): string;
  /** If requests with no key are left out: the sum by which the rows are ranked, in place of their cost. */
  onlyWithKey?: "missed_tokens" | "requests";
  hasAbout?: boolean;
}

const RULES = {
  day: { sql: "quarter", ofTime: localDay },
  hour: { sql: "quarter", ofTime: (time) => `${localTime(time).slice(0, 13)}:00` },
  model: { sql: "model" },
  effort: { sql: "model || coalesce(', ' || effort, '')" },
  project: { sql: PROJECT },
  conversation: { sql: "conversation_id", hasAbout: true },
  agent: { sql: "agent_id", hasAbout: true },
  purpose: { sql: "purpose" },
  upstream: { sql: "upstream" },
  miss: { sql: "miss_cause", onlyWithKey: "missed_tokens" },
  error: { sql: "failure", onlyWithKey: "requests" },
} satisfies Record<string, Rule>;

export type Grouping = keyof typeof RULES;

/** The rows of one report, while summaries are added to them. */
class Groups {
  #rule: Rule;
  #groups = new Map<string | null, { tally: Tally; about?: About }>();
  #keysOfQuarters = new Map<number, string>();

  constructor(readonly by: Grouping) {
    this.#rule = RULES[by];
  }

  add(value: unknown, tally: Tally, about: About): void {
    if (value === null && this.#rule.onlyWithKey) return;
    const key = this.#rule.ofTime ? this.#keyOfQuarter(value as number) : value as string | null;
    const group = this.#groups.get(key);
    if (!group) {
      const hasAbout = this.#rule.hasAbout && key !== null;
      return void this.#groups.set(key, { tally: [...tally], about: hasAbout ? { ...about } : undefined });
    }
    addTally(group.tally, tally);
    if (!group.about) return;
    group.about.first_time = Math.min(group.about.first_time, about.first_time);
    group.about.last_time = Math.max(group.about.last_time, about.last_time);
    group.about.project ??= about.project;
  }

  toReport(): Report {
    const rows = Array.from(this.#groups, ([key, { tally, about }]) => ({ key, sums: toSums(tally), about }));
    const total = this.#groups.values().reduce((sum, { tally }) => addTally(sum, tally), emptyTally());
    return { by: this.by, total: toSums(total), rows: rows.sort((a, b) => this.#compare(a, b)) };
  }

  #keyOfQuarter(quarter: number): string {
    if (!this.#keysOfQuarters.has(quarter)) this.#keysOfQuarters.set(quarter, this.#rule.ofTime!(quarter * QUARTER_MS));
    return this.#keysOfQuarters.get(quarter)!;
  }

  #compare(a: Row, b: Row): number {
    if (this.#rule.ofTime) return a.key! < b.key! ? -1 : 1;
    const rank = this.#rule.onlyWithKey ?? "cost_usd";
    return (b.sums[rank] ?? 0) - (a.sums[rank] ?? 0) || b.sums.output_tokens - a.sums.output_tokens;
  }
}

const DAY = `quarter / ${DAY_MS / QUARTER_MS}`;

/** A text that is the same for the summaries that have the same rates. */
const TERMS = `concat(${DAY}, ' ', input_above, ' ', service_tier, char(10), model)`;

async function readRates(ledger: LedgerReader, { sql, parameters }: Query): Promise<Map<unknown, Rates | null>> {
  const rates = new Map<unknown, Rates | null>();
  const distinct = `SELECT DISTINCT ${DAY} * ${
    DAY_MS / QUARTER_MS
  } AS quarter, model, service_tier, input_above ${sql}`;
  const all = `SELECT ${TERMS} AS key, quarter * ${QUARTER_MS} AS time, * FROM (${distinct})`;
  for (const terms of ledger.all<Terms & { key: string }>(all, parameters)) {
    rates.set(terms.key, await ledger.prices.ratesFor(terms));
  }
  return rates;
}

/**
 * Sums the selected requests in several ways, in one pass. Days and hours come in their order, and other rows with the
 * dearest first.
 */
export async function readReports<By extends Grouping>(
  ledger: LedgerReader,
  groupings: readonly By[],
  selection: Selection = {},
): Promise<Record<By, Report>> {
  const source = selectSummaries(selection);
  const rates = await readRates(ledger, source);
  const reports = groupings.map((by) => new Groups(by));
  const rules: Rule[] = groupings.map((by) => RULES[by]);
  const counts = Object.values(COUNTS);
  const aboutSql = rules.some(({ hasAbout }) => hasAbout) ? ["first_time", "last_time", PROJECT] : [];
  const columns = [...counts, TERMS, ...rules.map(({ sql }) => sql), ...aboutSql];
  const [termsAt, aboutAt] = [counts.length, columns.length - aboutSql.length];
  const tally = emptyTally();
  ledger.forEach(columns, source, (values) => {
    fillTally(tally, values, rates.get(values[termsAt])!);
    const about = { first_time: values[aboutAt], last_time: values[aboutAt + 1], project: values[aboutAt + 2] };
    for (let n = 0; n < reports.length; n++) reports[n].add(values[termsAt + 1 + n], tally, about as About);
  });
  return Object.fromEntries(reports.map((groups) => [groups.by, groups.toReport()])) as Record<By, Report>;
}

export async function readReport(ledger: LedgerReader, by: Grouping, selection: Selection = {}): Promise<Report> {
  return (await readReports(ledger, [by], selection))[by];
}
