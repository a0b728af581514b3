import type { ReplyContext } from "../reply_context.ts";
import { toSignature } from "../signature.ts";
import { knownPhase, type Original, type SignatureNotes } from "../signature_notes.ts";
import type { Draft } from "./draft.ts";
import { toSearchCall } from "./web_search.ts";

function toOriginal({ type, text, sent, phase, final }: Draft): Original[] {
  if (type === "function_call") return [{ arguments: text }];
  if (final?.type === "web_search_call") return [{ search: toSearchCall(final) }];
  if (type !== "message") return [];
  return [{ text, phase: knownPhase(phase), isHidden: sent === "" || undefined }];
}

/** Makes the thinking signatures of one reply. The first carries the request's notes. */
export class Signer {
  #hasSigned = false;
  #sinceReasoning: Draft[] = [];

  constructor(private context: ReplyContext) {}

  /** Whether notes that the next request needs have found no thinking block yet. */
  get needsBlock(): boolean {
    return !this.#hasSigned && this.context.needsNotes === true && this.context.thinking !== "none";
  }

  noteWritten(draft: Draft): void {
    if (draft.type !== "reasoning") this.#sinceReasoning.push(draft);
  }

  /** The signature for a reasoning item or, without one, for the notes alone. */
  sign(draft?: Draft): string {
    const reasoning = draft?.final?.type === "reasoning" ? draft.final : undefined;
    const notes: SignatureNotes = this.#hasSigned ? { issuer: this.context.notes?.issuer } : { ...this.context.notes };
    const before = this.#sinceReasoning.splice(0);
    if (this.context.bindsReasoning && before.length > 0) notes.originals = before.flatMap(toOriginal);
    this.#hasSigned = true;
    return toSignature({ reasoning, notes });
  }
}
