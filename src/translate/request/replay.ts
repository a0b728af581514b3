import type { MessageParam } from "../../protocol/messages/request.ts";
import type { Signature, SignatureReader } from "../signature.ts";
import type { SignatureNotes } from "../signature_notes.ts";

/** The upstream that a request is for, and the others beside it. None of them can read another's reasoning. */
export interface Issuer {
  name: string;
  others: string[];
}

/** The signatures of ours in a conversation, and which of their reasoning goes back to the upstream. */
export class Replay {
  /** How many reasoning items another upstream issued. Their signatures count as none of ours. */
  foreign = 0;
  #signatures = new Map<object, Signature>();
  /** The notes of each reply, by the index of its message. */
  #notes = new Map<number, SignatureNotes>();
  /** The reasoning in messages before this one is left out. */
  #firstReadable = 0;

  constructor(
    messages: MessageParam[],
    skipsAllReasoning: boolean,
    reader: SignatureReader,
    otherIssuers: string[] = [],
  ) {
    messages.forEach(({ content }, index) => {
      for (const block of content) {
        const signature = block.type === "thinking" && reader.read(block.signature);
        if (!signature) continue;
        if (otherIssuers.includes(signature.notes.issuer!)) {
          if (signature.reasoning) this.foreign++;
          continue;
        }
        this.#signatures.set(block, signature);
        this.#notes.set(index, { ...this.#notes.get(index), ...signature.notes });
        if (signature.notes.skipsEarlierReasoning) this.#firstReadable = index;
      }
    });
    if (skipsAllReasoning) this.#firstReadable = messages.length;
  }

  notesOf(messageIndex: number): SignatureNotes | undefined {
    return this.#notes.get(messageIndex);
  }

  /** A thinking block's signature, if its reasoning is to be replayed. */
  reasoningOf(block: object, messageIndex: number): Signature | undefined {
    return messageIndex < this.#firstReadable ? undefined : this.#signatures.get(block);
  }

  /** The turn state of the first reply after this message that has one. */
  turnStateAfter(messageIndex: number): string | undefined {
    return this.#notes.entries().find(([index, notes]) => index > messageIndex && notes.turnState)?.[1].turnState;
  }
}
