import type { ItemType, OutputItem } from "../../protocol/responses/events.ts";
import type { Draft } from "./draft.ts";

/** How an event names its item. Servers leave out, repeat or change each of these, so none is trusted alone. */
export interface Address {
  type: ItemType;
  id?: string;
  callId?: string;
  index?: number;
}

/** An item, with the address at which it began and what has been seen of it since. */
export interface Entry extends Address {
  draft: Draft;
  /** Whether `output_item.added` came for it. */
  isAnnounced: boolean;
  /** Whether it came twice. That is harmless, unless the id turns out to be one that items share. */
  isAnnouncedTwice: boolean;
  /** Whether another item of its type has been unfinished at the same time. */
  hasOverlapped: boolean;
  /** Whether an event has named it by its own id or index since it began. */
  isConfirmed: boolean;
}

type Key = "id" | "callId" | "index";

export const same = (a: Address, b: Address, key: Key): boolean => a[key] !== undefined && a[key] === b[key];
export const differ = (a: Address, b: Address, key: Key): boolean =>
  a[key] !== undefined && b[key] !== undefined && a[key] !== b[key];

/** The address of a whole item. */
export function addressOf(item: OutputItem, index?: number): Address {
  const callId = item.type === "function_call" ? item.call_id : "";
  return { type: item.type, id: item.id || undefined, callId: callId || undefined, index };
}

/** Whether an event repeats the very keys with which an item began. */
export function isExactly(entry: Entry, { type, id, index, callId }: Address): boolean {
  return entry.type === type && id !== undefined && entry.id === id && entry.index === index && callId === undefined;
}

/** An event that names a finished item again is late or repeated. With another index, it is a reused id. */
export function isRepeat(entry: Entry, address: Address): boolean {
  if (same(entry, address, "id")) return !differ(entry, address, "index");
  return same(entry, address, "callId") && same(entry, address, "index");
}

/**
 * Whether an event can belong to an item that it does not name. It can if they have no key in common. If one key
 * differs, it can only where that key has never been of use, and no other item could be meant.
 */
export function canAdopt(entry: Entry, address: Address): boolean {
  const differences = Number(differ(entry, address, "id")) + Number(differ(entry, address, "index"));
  return differences === 0 || (differences === 1 && entry.isAnnounced && !entry.isConfirmed && !entry.hasOverlapped);
}

/** 0 for an item with only deltas, 1 with a final value for a part, and 2 with one for the whole. */
export function progress({ draft }: Entry): number {
  return Number(draft.hasFinalValue) + Number(draft.final !== undefined);
}
