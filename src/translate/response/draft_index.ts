import { LIMITS } from "../../protocol/limits.ts";
import { badUpstream } from "../../protocol/proxy_error.ts";
import type { OutputItem } from "../../protocol/responses/events.ts";
import { Draft } from "./draft.ts";
import {
  type Address,
  addressOf,
  canAdopt,
  differ,
  type Entry,
  isExactly,
  isRepeat,
  progress,
  same,
} from "./item_address.ts";

function ambiguous(): Error {
  return badUpstream("The upstream sent an event that could belong to several items.");
}

/** The output items of one reply, and the one rule that tells which of them an event belongs to. */
export class DraftIndex {
  /** In the order in which they began. */
  readonly all: Draft[] = [];
  #entries: Entry[] = [];
  #newest: Entry | undefined;

  /**
   * The item of an event: the unfinished one that it names by id, else by index, else the only one that it can belong
   * to, else a new one. Throws if that leaves more than one.
   */
  find(given: Address): Draft {
    const newest = this.#newest;
    // Nearly every event is a delta for the newest item.
    if (newest?.isConfirmed && !newest.draft.final && isExactly(newest, given)) return newest.draft;

    const possible = this.#possible(given);
    const isIdShared = possible.filter((entry) => same(entry, given, "id")).length > 1;
    const address = isIdShared ? { ...given, id: undefined } : given;
    const open = possible.filter(({ draft }) => !draft.final);

    const byId = open.filter((entry) => same(entry, address, "id") || same(entry, address, "callId"));
    const repeated = byId.length === 0 && possible.findLast((entry) => isRepeat(entry, address));
    if (repeated) return repeated.draft;
    const byIndex = (byId.length > 0 ? byId : open).filter((entry) => same(entry, address, "index"));
    const named = byIndex.length > 0 ? byIndex : byId;
    const candidates = named.length > 0 ? named : open.filter((entry) => canAdopt(entry, address));
    if (candidates.length > 1) throw ambiguous();

    // A server that announces its items would have announced a new one at the index of a finished one.
    const entry = candidates[0] ?? possible.findLast((entry) => entry.isAnnounced && same(entry, address, "index")) ??
      this.#add(given);
    entry.isConfirmed ||= named.length > 0;
    return entry.draft;
  }

  /** An announcement begins an item, unless an unfinished one has that very address. */
  announce(address: Address): Draft {
    const entry = this.#possible(address).find((entry) => {
      if (entry.draft.final || differ(entry, address, "id") || differ(entry, address, "index")) return false;
      return same(entry, address, "id") || (!entry.isAnnounced && same(entry, address, "index"));
    }) ?? this.#add(address);
    entry.isAnnouncedTwice = entry.isAnnounced;
    entry.isAnnounced = true;
    return entry.draft;
  }

  /**
   * Takes the items that the terminal event lists. Their position there is no index, as a server may list only some.
   * So those with a known id go to that item, and the others pair up in order with the remaining ones of their type.
   */
  finishAll(output: OutputItem[], isCut: boolean): void {
    this.#checkForSplitItems(isCut);
    if (output.length === 0) return;
    const unclaimed = new Set(this.#entries);
    const claim = (matches: (entry: Entry) => boolean): Entry | undefined => {
      const entry = unclaimed.values().find(matches);
      return entry && unclaimed.delete(entry) ? entry : undefined;
    };
    const addresses = output.map((item) => addressOf(item));
    const named = addresses.map((address) =>
      claim((entry) => entry.type === address.type && (same(entry, address, "id") || same(entry, address, "callId")))
    );
    output.forEach((item, n) => {
      const entry = named[n] ?? claim(({ type }) => type === item.type) ?? this.#add(addresses[n]);
      if (named[n] || !entry.draft.final) entry.draft.finish(item);
    });
    this.#checkForSplitItems(isCut);
  }

  /**
   * Throws if an item has got less far than another of its type, unless both were announced. The two are then most
   * likely one item under two addresses, which the client would get twice. The last item of a cut reply is excused.
   */
  #checkForSplitItems(isCut: boolean): void {
    for (const entry of isCut ? this.#entries.slice(0, -1) : this.#entries) {
      const isAhead = (other: Entry): boolean => other.type === entry.type && progress(other) > progress(entry);
      const mayBeSame = (other: Entry): boolean => !(other.isAnnounced && entry.isAnnounced);
      if (!entry.draft.final && this.#entries.some((other) => isAhead(other) && mayBeSame(other))) {
        throw badUpstream("The upstream sent events that belong to none of its finished items.");
      }
    }
  }

  /** The items of the right type. A call's id never changes, so another one means another call. */
  #possible(address: Address): Entry[] {
    return this.#entries.filter((entry) => entry.type === address.type && !differ(entry, address, "callId"));
  }

  #add({ type, id, callId, index }: Address): Entry {
    if (this.all.length === LIMITS.replyItems) throw badUpstream("The upstream sent over 10,000 items in one reply.");
    if (this.#entries.some((other) => other.isAnnouncedTwice && other.id === id)) throw ambiguous();
    const open = this.#entries.filter((other) => other.type === type && !other.draft.final);
    // Deltas cannot come before an earlier item has begun, so they were most likely this one's.
    if (open.some((other) => !other.isAnnounced && other.index! > index!)) throw ambiguous();
    for (const other of open) other.hasOverlapped = true;
    const entry = {
      type,
      id,
      callId,
      index,
      draft: new Draft(type),
      isAnnounced: false,
      isAnnouncedTwice: false,
      isConfirmed: false,
      hasOverlapped: open.length > 0,
    };
    this.#entries.push(this.#newest = entry);
    this.all.push(entry.draft);
    return entry;
  }
}
