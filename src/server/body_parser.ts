// Each request of a conversation repeats the tools and messages of the one before, byte for byte. Comparing those bytes
// takes a fiftieth of the time that parsing them does.

import { Buffer } from "node:buffer";
import { LIMITS } from "../protocol/limits.ts";
import { isObject, nestsWithin, roughLength, tryParseJson } from "../util/json.ts";
import { markLasting } from "../util/lasting.ts";

const LEAST_BYTES = 8 * 1024;
/** What an entry takes in memory beside its content. */
const ENTRY_BYTES = 400;
const MOST_TREES = 256;
const MOST_BRANCHES = 4;

/** The lists that requests repeat, each with how many of its last entries may still change, as by a cache mark. */
const UNSETTLED = { messages: 2, tools: 0 };
const LIST_START = /"(messages|tools)":\[/;
/** Searching takes almost as long as parsing, so a list is looked for a step at a time, and not very far. */
const SEARCH_STEP = 8 * 1024;
const SEARCHED_BYTES = 256 * 1024;
const STEP_OVERLAP = 16;

const COMMA = 44;
const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];

/** An entry of a list, as it is written and as it is parsed, with the entries that have been seen to follow it. */
interface Entry {
  bytes: Uint8Array;
  value: unknown;
  followers: Entry[];
}

/** All of a client's lists that begin with one entry. */
interface Tree {
  client: string | undefined;
  root: Entry;
  weight: number;
}

/** Where a list seems to begin in a body, and the known entries that stand there, up to `end`. */
interface List {
  name: keyof typeof UNSETTLED;
  start: number;
  end: number;
  tree: Tree | undefined;
  known: Entry[];
}

function standsAt(body: Buffer, at: number, bytes: Uint8Array): boolean {
  return at + bytes.length <= body.length && body.compare(bytes, 0, bytes.length, at, at + bytes.length) === 0;
}

/** The next place that looks like the start of a list. It may be one inside a tool's input. */
function findList(body: Buffer, from: number): Pick<List, "name" | "start"> | undefined {
  for (let at = from; at < Math.min(body.length, from + SEARCHED_BYTES); at += SEARCH_STEP) {
    const match = LIST_START.exec(body.toString("latin1", at, at + SEARCH_STEP + STEP_OVERLAP));
    if (match) return { name: match[1] as List["name"], start: at + match.index + match[0].length };
  }
}

/**
 * Parses a body with a random text in the place of each list's known entries. If those texts come out at the heads of
 * their lists, the entries really stood there. Otherwise there is no result.
 */
function parseAround(body: Buffer, lists: List[]): unknown {
  const marks = lists.map(() => crypto.randomUUID());
  const pieces = lists.flatMap(({ start }, n) => [
    body.subarray(lists[n - 1]?.end ?? 0, start),
    Buffer.from(`"${marks[n]}"`),
  ]);
  const json = tryParseJson(decoder.decode(Buffer.concat([...pieces, body.subarray(lists.at(-1)!.end)])));
  if (!isObject(json)) return undefined;
  for (const [n, { name, known }] of lists.entries()) {
    const list = json[name];
    if (!Array.isArray(list) || list[0] !== marks[n]) return undefined;
    json[name] = known.map(({ value }) => value).concat(list.slice(1));
  }
  return json;
}

/**
 * Parses request bodies as `JSON.parse` does, and remembers their tools and messages. So the objects in a result may
 * also be in other results for the same client, and must not be changed.
 */
export class BodyParser {
  /** The one that was used last comes first. */
  #trees: Tree[] = [];

  /** Gives `undefined` if the body is not JSON. */
  parse(bytes: Uint8Array, client: string | undefined): unknown {
    const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const isWorthIt = body.length >= LEAST_BYTES && body.length <= LIMITS.rememberedBodyBytes;
    const lists = isWorthIt ? this.#findLists(body, client) : [];
    const known = lists.filter(({ known }) => known.length > 0);
    const json = known.length > 0 && parseAround(body, known) || tryParseJson(decoder.decode(bytes));
    if (isObject(json)) lists.forEach((list) => this.#learn(body, list, json[list.name], client));
    return json;
  }

  #findLists(body: Buffer, client: string | undefined): List[] {
    const first = this.#matchList(body, 0, client);
    const second = first && this.#matchList(body, first.end, client);
    return [first, second?.name === first?.name ? undefined : second].filter((list) => list !== undefined);
  }

  #matchList(body: Buffer, from: number, client: string | undefined): List | undefined {
    const found = findList(body, from);
    if (!found) return undefined;
    const tree = this.#trees.find((each) => each.client === client && standsAt(body, found.start, each.root.bytes));
    const list: List = { name: found.name, start: found.start, end: found.start, tree, known: [] };
    for (let entry = tree?.root, at = list.start; entry; at = list.end + 1) {
      list.known.push(entry);
      list.end = at + entry.bytes.length;
      if (body[list.end] !== COMMA) break;
      entry = entry.followers.find(({ bytes }) => standsAt(body, list.end + 1, bytes));
    }
    return list;
  }

  /**
   * Remembers the entries that follow the known ones, as far as the client writes them as `JSON.stringify` does. Of a
   * list that is new, or that parts from an earlier one, it takes only one, until that is seen again.
   */
  #learn(body: Buffer, { name, known, end, tree }: List, values: unknown, client: string | undefined): void {
    if (!Array.isArray(values)) return;
    let [last, at] = [known.at(-1), known.length > 0 ? end + 1 : end];
    const settled = values.slice(known.length, Math.max(0, values.length - UNSETTLED[name]));
    for (const value of last?.followers.length === 0 ? settled : settled.slice(0, 1)) {
      if (!isObject(value) || !nestsWithin(value, 2 * LIMITS.nesting)) break;
      const entry: Entry = { bytes: encoder.encode(JSON.stringify(value)), value, followers: [] };
      if (!standsAt(body, at, entry.bytes)) break;
      markLasting(value);
      if (last) last.followers = [entry, ...last.followers].slice(0, MOST_BRANCHES);
      tree ??= { client, root: entry, weight: 0 };
      tree.weight += ENTRY_BYTES + entry.bytes.length + 2 * roughLength(value);
      [last, at] = [entry, at + entry.bytes.length + 1];
    }
    if (tree) this.#keep(tree);
  }

  #keep(tree: Tree): void {
    let weight = 0;
    this.#trees = [tree, ...this.#trees.filter((other) => other !== tree)]
      .filter((each, n) => n < MOST_TREES && (weight += each.weight) <= LIMITS.rememberedBytes);
  }
}
