import type { FunctionTool } from "../protocol/responses/request.ts";
import { RecentMap } from "../util/recent_map.ts";
import type { SignatureNotes } from "./signature_notes.ts";

/** What every request of a conversation would have translated again. It changes no result, and only saves time. */
export class TranslationMemory {
  /** By name, with the description and the JSON of all else that the client gave. */
  readonly tools = new RecentMap<{ description: unknown; rest: string; tool: FunctionTool }>(2 * 2 ** 20);
  /** By the end of their packed form. */
  readonly notes = new RecentMap<{ packed: string; notes: SignatureNotes; length: number }>(4 * 2 ** 20);
}
