import { hash } from "node:crypto";

const MAX_LENGTH = 64;
const HASH_LENGTH = 12;

/** A new id, such as `msg_3f2c…`. */
export function newId(prefix: string): string {
  return `${prefix}_${crypto.randomUUID().replaceAll("-", "")}`;
}

/** Whether both protocols take this as a tool name or call id. */
export function isPortable(name: string): boolean {
  return name.length <= MAX_LENGTH && /^[\w-]+$/.test(name);
}

/** The name itself if it is portable, and otherwise its start and a hash: the same on every turn and replica. */
export function toPortable(name: string): string {
  if (isPortable(name)) return name;
  const start = name.slice(0, MAX_LENGTH - HASH_LENGTH - 1).replace(/[^\w-]/g, "_");
  return `${start}_${hash("sha256", name).slice(0, HASH_LENGTH)}`;
}
