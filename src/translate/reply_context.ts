import type { SignatureNotes } from "./signature_notes.ts";

/** How much of the reasoning a client gets: no thinking blocks, blocks with only a signature, or their text too. */
export type ThinkingDisplay = "none" | "signature" | "text";

/** What the translation of a reply needs to know of its request. */
export interface ReplyContext {
  /** The id of the reply. */
  id: string;
  /** The model name that the client asked for. Claude Code drops its thinking blocks if the reply names another. */
  model: string;
  /** How much of the reasoning the client gets. */
  thinking: ThinkingDisplay;
  /** Texts at which the reply is cut. */
  stopSequences: readonly string[];
  /** The client's name of each tool, by the name under which it went upstream. */
  toolNames: ReadonlyMap<string, string>;
  /** The call ids in the conversation so far, which a new call must not reuse. */
  callIds: ReadonlySet<string>;
  /** Whether the answer must be JSON. */
  isJson?: boolean;
  /** The cap that the upstream was given. A reply of exactly that length was cut. */
  maxOutputTokens?: number;
  /** What the reply's first thinking signature carries to later requests. */
  notes?: SignatureNotes;
  /** Whether a reply that does not begin with reasoning gets an empty thinking block to carry those notes. */
  needsNotes?: boolean;
  /** Whether the model's reasoning is lost unless the earlier items of its reply are replayed exactly. */
  bindsReasoning?: boolean;
}
