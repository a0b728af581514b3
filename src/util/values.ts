// Readers of settings, as people write them in a flag, a variable, a file or an option.

import leven from "leven";
import { isObject } from "./json.ts";
import { tidy } from "./tidy.ts";

/** Reads a value, or throws a `TypeError` that starts with `name`, which says where the value was given. */
export type Reader<T> = (value: unknown, name: string) => T;

/** Such as `a, b or c`. */
function alternatives(names: readonly string[]): string {
  return names.length > 1 ? `${names.slice(0, -1).join(", ")} or ${names.at(-1)}` : names[0];
}

/** A sentence that offers the right name, if one is near enough to be what was meant. */
function suggestion(given: string, names: readonly string[]): string {
  const distance = (name: string): number => name.startsWith(given) ? 1 : leven(given.toLowerCase(), name);
  const [nearest] = names.toSorted((a, b) => distance(a) - distance(b));
  return given && nearest && distance(nearest) <= Math.max(2, nearest.length / 3) ? ` Did you mean ${nearest}?` : "";
}

/** A wrong value is quoted only if it is too short to be a key that was pasted in the wrong place. */
function instead(value: unknown): string {
  return typeof value !== "object" && /^[ -~]{1,24}$/.test(String(value)) ? `, not "${value}"` : "";
}

export const text: Reader<string> = (value, name) => {
  const given = typeof value === "string" && tidy(value);
  if (given) return given;
  throw new TypeError(`${name} must be a text in quotes, and not empty.`);
};

export function oneOf<const Name extends string>(names: readonly Name[]): Reader<Name> {
  return (value, name) => {
    const given = typeof value === "string" ? tidy(value) ?? "" : String(value);
    const found = names.find((each) => each.toLowerCase() === given.toLowerCase());
    if (found !== undefined) return found;
    throw new TypeError(`${name} must be ${alternatives(names)}${instead(given)}.${suggestion(given, names)}`);
  };
}

export const trueOrFalse: Reader<boolean> = (value, name) => oneOf(["true", "false"])(value, name) === "true";

export function wholeNumber(max: number): Reader<number> {
  return (value, name) => {
    const given = tidy(String(value)) ?? "";
    if (/^\d+$/.test(given) && Number(given) <= max) return Number(given);
    throw new TypeError(`${name} must be a whole number from 0 to ${max}${instead(given)}.`);
  };
}

/** One entry may stand for a list of one. Entries are counted from 1. */
export function listOf<T>(entry: Reader<T>): Reader<T[]> {
  return (value, name) => [value].flat().map((each, n) => entry(each, `${name}[${n + 1}]`));
}

function entriesOf(value: unknown, name: string): [string, unknown][] {
  if (isObject(value)) return Object.entries(value);
  throw new TypeError(`${name} must be a table.`);
}

/** A table whose keys are names of the user's own. */
export function tableOf<T>(entry: Reader<T>): Reader<Record<string, T>> {
  return (value, name) =>
    Object.fromEntries(entriesOf(value, name).map(([key, each]) => [key, entry(each, `${name}.${key}`)]));
}

/** One table may be begun in two spellings, as `[Upstreams.a]` and `[upstreams.b]`. */
function joinTables(first: unknown, second: unknown, name: string): unknown {
  const canJoin = isObject(first) && isObject(second) && !Object.keys(second).some((key) => Object.hasOwn(first, key));
  if (canJoin) return { ...first, ...second };
  throw new TypeError(`${name} is given twice, in two spellings.`);
}

type Values<Readers> = { [Key in keyof Readers]: Readers[Key] extends Reader<infer T> ? T : never };

/** A table with known keys, which may be written in any letter case, and with dashes or without underscores. */
export function table<Readers extends Record<string, Reader<unknown>>, Needed extends keyof Readers & string = never>(
  readers: Readers,
  needed: Needed[] = [],
): Reader<Partial<Values<Readers>> & Pick<Values<Readers>, Needed>> {
  const keys = Object.keys(readers);
  const bare = (key: string): string => key.toLowerCase().replace(/[-_]/g, "");
  return (value, name) => {
    const path = (key: string): string => name ? `${name}.${key}` : key;
    const values: Record<string, unknown> = {};
    for (const [given, each] of entriesOf(value, name)) {
      const key = keys.find((known) => bare(known) === bare(given));
      if (!key) {
        throw new TypeError(
          `${path(given)} is not a setting.${suggestion(given, keys) || ` Use ${alternatives(keys)}.`}`,
        );
      }
      if (each !== undefined) values[key] = key in values ? joinTables(values[key], each, path(key)) : each;
    }
    const read = Object.fromEntries(Object.keys(values).map((key) => [key, readers[key](values[key], path(key))]));
    for (const key of needed) if (!(key in read)) throw new TypeError(`${path(key)} is missing.`);
    return read as Values<Readers>;
  };
}
