// What a later request must know of an earlier one, in order to repeat it unchanged. A client sends these notes back
// inside its thinking signatures, so they are checked like any other input.

import * as v from "valibot";
import { isPortable } from "../protocol/ids.ts";
import { jsonObject } from "../protocol/messages/content.ts";
import {
  type Effort,
  EFFORTS,
  type JsonFormat,
  type OfferedTool,
  type SearchCall,
} from "../protocol/responses/request.ts";

/** A change to the settings at the head of the prefix. `null` takes a format or a tool away. */
export interface SettingsChange {
  /** The new effort. */
  effort?: Effort;
  /** The new output format. */
  format?: JsonFormat | null;
  /** The tools that change, by the client's names for them. */
  tools?: [name: string, tool: OfferedTool | null][];
}

/** An output item as the model wrote it, which a client may keep in another form or not at all. */
export type Original =
  | { text: string; phase?: "commentary" | "final_answer"; isHidden?: true }
  | { arguments: string }
  | { search: SearchCall }
  | { isKept: true };

/** The notes of one signature. */
export interface SignatureNotes {
  /** The name of the upstream that made it, where there were several. */
  issuer?: string;
  /** The settings with which the conversation began. */
  opening?: SettingsChange;
  /** The changes that no earlier signature holds, each with how many replies before this one it was made. */
  changes?: [repliesAgo: number, change: SettingsChange][];
  /** The upstream could not read the reasoning of earlier replies, so this one was made without it. */
  skipsEarlierReasoning?: true;
  /** The upstream's token for the rest of this user turn. */
  turnState?: string;
  /** The items of this reply between the reasoning before and this one. */
  originals?: Original[];
  /** The items of the reply before that follow its last reasoning, where this reply was made from those. */
  previousEnd?: Original[];
}

const text = v.optional(v.string());
const texts = v.optional(v.array(v.string()));
const place = v.nullish(v.string());

const tool = v.variant("type", [
  v.strictObject({
    type: v.literal("function"),
    name: v.pipe(v.string(), v.check(isPortable)),
    description: text,
    parameters: jsonObject,
    strict: v.boolean(),
  }),
  v.strictObject({
    type: v.literal("web_search"),
    filters: v.optional(v.strictObject({ allowed_domains: texts, blocked_domains: texts })),
    user_location: v.optional(
      v.strictObject({ type: v.literal("approximate"), city: place, region: place, country: place, timezone: place }),
    ),
  }),
]);

const change = v.object({
  effort: v.optional(v.picklist(EFFORTS)),
  format: v.nullish(
    v.strictObject({ type: v.literal("json_schema"), name: v.string(), schema: jsonObject, strict: v.boolean() }),
  ),
  tools: v.optional(v.array(v.strictTuple([v.string(), v.nullable(tool)]))),
});

const search = v.strictObject({
  type: v.literal("web_search_call"),
  id: v.string(),
  status: v.string(),
  action: jsonObject,
});

const original = v.union([
  v.strictObject({
    text: v.string(),
    phase: v.optional(v.picklist(["commentary", "final_answer"])),
    isHidden: v.optional(v.literal(true)),
  }),
  v.strictObject({ arguments: v.string() }),
  v.strictObject({ search }),
  v.strictObject({ isKept: v.literal(true) }),
]);

/** A message's phase, if it is one that can be replayed. */
export function knownPhase(phase: unknown): "commentary" | "final_answer" | undefined {
  return phase === "commentary" || phase === "final_answer" ? phase : undefined;
}

/** Whether a text can go into a header as the turn state. */
export function isTurnState(text: string): boolean {
  return /^[!-~]{1,8192}$/.test(text);
}

const NOTES = v.object({
  issuer: text,
  opening: v.optional(change),
  changes: v.optional(v.array(v.strictTuple([v.pipe(v.number(), v.safeInteger(), v.minValue(0)), change]))),
  skipsEarlierReasoning: v.optional(v.literal(true)),
  turnState: v.optional(v.pipe(v.string(), v.check(isTurnState))),
  originals: v.optional(v.array(original)),
  previousEnd: v.optional(v.array(original)),
});

/** Checks notes in place. A parsed copy would have its members in another order, and so be another prefix. */
export function areNotes(value: unknown): value is SignatureNotes {
  return v.is(NOTES, value);
}
