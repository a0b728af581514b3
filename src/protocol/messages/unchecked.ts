// Reads a Messages request that may not have been checked. A part of another shape counts as absent.

import { isObject, type JsonObject } from "../../util/json.ts";

/** The objects in a list. */
export function objectsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** The texts of a message's content or of a system prompt, which is a string or a list of blocks. */
export function textsIn(content: unknown): string[] {
  if (typeof content === "string") return [content];
  return objectsIn(content).map(({ text }) => text).filter((text) => typeof text === "string");
}

/** The value at the end of a path of keys. */
export function valueAt(root: unknown, ...path: string[]): unknown {
  return path.reduce((value, key) => isObject(value) ? value[key] : undefined, root);
}

/** The parts of a request that say what it is for, and what the cache can match. */
export interface RequestForm {
  system: string[];
  tools: JsonObject[];
  messages: JsonObject[];
}

export function toForm({ system, tools, messages }: JsonObject): RequestForm {
  return { system: textsIn(system), tools: objectsIn(tools), messages: objectsIn(messages) };
}
