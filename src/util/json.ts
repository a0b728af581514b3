import { Allow, parse as parsePartial } from "partial-json";

/** A JSON object whose members are not yet known. */
export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The parsed text, or `undefined` if it is not JSON. The parser's own message quotes the text, so it is dropped. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `JSON.rawJSON`, which TypeScript's library does not declare yet. */
const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** Keeps the digits of an integer that a double would round, such as a 64-bit id. */
function keepDigits(_key: string, value: unknown, { source }: { source?: string } = {}): unknown {
  const wouldRound = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source ?? "");
  return wouldRound ? rawJSON(source!) : value;
}

/** As `JSON.parse`, but such an integer becomes `JSON.rawJSON`, and so is written out unchanged. */
export function parseKeepingDigits(json: string): unknown {
  return JSON.parse(json, /\d{16}/.test(json) ? keepDigits : undefined);
}

/** The members that a JSON object had finished before it was cut off, or all of them if it was not. */
export function parseFinishedMembers(json: string): unknown {
  try {
    return tryParseJson(json) ?? parsePartial(json, Allow.OBJ | Allow.ARR);
  } catch {
    return {};
  }
}

/** Whether two texts are JSON for the same value, in the same order, and nest at most `levels` deep. */
export function isSameJson(a: string, b: string, levels: number): boolean {
  const values = [a, b].map(tryParseJson);
  if (values.includes(undefined) || !nestsWithin(values, levels + 1)) return false;
  return JSON.stringify(values[0]) === JSON.stringify(values[1]);
}

/** Whether two JSON values mean the same. A member that is `undefined` counts as absent, and order does not count. */
export function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((each, n) => isSame(each, b[n]));
  if (!isObject(a) || !isObject(b)) return false;
  for (const key in a) if (!isSame(a[key], b[key])) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

/** Whether two JSON values would be written as the same text. */
export function isIdentical(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((each, n) => isIdentical(each, b[n]));
  }
  if (!isObject(a) || !isObject(b)) return false;
  const keys = Object.keys(b).filter((key) => b[key] !== undefined);
  let count = 0;
  for (const key in a) {
    if (a[key] !== undefined && (key !== keys[count++] || !isIdentical(a[key], b[key]))) return false;
  }
  return count === keys.length;
}

/** About as many characters as a JSON value takes, at far less cost than writing it out. */
export function roughLength(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  let length = 0;
  for (const member of Array.isArray(value) ? value : Object.values(value)) length += 16 + roughLength(member);
  return length;
}

/** Whether arrays and objects nest at most `levels` deep. Looks no deeper than that. */
export function nestsWithin(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((member) => nestsWithin(member, levels - 1));
}
