// Reasoning travels in the thinking block's signature, as `tt1.<item id>.<encrypted content>`. A signature that also
// holds notes is `tt2.<notes>.<item id>.<encrypted content>`, where the notes are JSON, in zstd, in base64url.
// Users keep signatures in their transcripts, so every later release must read both forms.

import { LIMITS } from "../protocol/limits.ts";
import { countValues } from "../util/count_values.ts";
import { tryParseJson } from "../util/json.ts";
import { zlib } from "../util/zlib.ts";
import type { TranslationMemory } from "./memory.ts";
import { areNotes, type SignatureNotes } from "./signature_notes.ts";

/** What the upstream needs to take up its reasoning again. */
export interface SealedReasoning {
  id?: string;
  encrypted_content: string;
}

/** What a signature of ours holds. Servers that encrypt nothing leave it without reasoning. */
export interface Signature {
  reasoning?: SealedReasoning;
  notes: SignatureNotes;
}

const FORM = /^tt(?:1|2\.([^.]*))\.([^.]*)\./;

/** Conversations of one client, such as its subagents, open with the same tools and so with the same large notes. */
let lastPacked = { json: "", packed: "" };

/** Remembered notes are found by this much of their end, and each takes some room beside its text. */
const KEY_LENGTH = 512;
const ENTRY_LENGTH = 256;

function pack(json: string): string {
  if (json !== lastPacked.json) lastPacked = { json, packed: zlib().zstdCompressSync(json).toString("base64url") };
  return lastPacked.packed;
}

export function toSignature({ reasoning, notes }: Signature): string {
  const { id, encrypted_content = "" } = reasoning ?? {};
  const sealed = `${id && !id.includes(".") ? id : ""}.${encrypted_content}`;
  let json = JSON.stringify(notes);
  // Notes that could not be read back would only be written again, on every turn.
  if (json.length > LIMITS.signatureNotesBytes / 4) {
    json = JSON.stringify({ ...notes, opening: undefined, changes: undefined, originals: undefined });
  }
  return json === "{}" ? `tt1.${sealed}` : `tt2.${pack(json)}.${sealed}`;
}

export function isOurSignature(signature: unknown): boolean {
  return typeof signature === "string" && FORM.test(signature);
}

/** Reads the signatures of one request. Their notes share one allowance, as a few bytes can unpack to very many. */
export class SignatureReader {
  #allowance: number = LIMITS.signatureNotesBytes;

  constructor(private memory: TranslationMemory) {}

  /** Anthropic's signatures give `undefined`. Notes that are damaged or past the allowance are left out. */
  read(signature: string): Signature | undefined {
    const [head, packedNotes, id] = signature.match(FORM) ?? [];
    if (!head) return undefined;
    const encrypted_content = signature.slice(head.length);
    return {
      reasoning: encrypted_content ? { id: id || undefined, encrypted_content } : undefined,
      notes: packedNotes && this.#allowance > 0 ? this.#unpack(packedNotes) : {},
    };
  }

  #unpack(packed: string): SignatureNotes {
    const key = packed.slice(-KEY_LENGTH);
    const known = this.memory.notes.get(key);
    if (known?.packed === packed && known.length <= this.#allowance) {
      this.#allowance -= known.length;
      return known.notes;
    }
    let bytes: Uint8Array;
    try {
      const compressed = Uint8Array.fromBase64(packed, { alphabet: "base64url" });
      bytes = zlib().zstdDecompressSync(compressed, { maxOutputLength: this.#allowance });
    } catch {
      this.#allowance = Math.floor(this.#allowance / 2); // It may have unpacked all that it was allowed.
      return {};
    }
    this.#allowance -= bytes.length;
    const isTooDense = countValues(bytes, LIMITS.jsonValues) > LIMITS.jsonValues;
    const parsed = isTooDense ? undefined : tryParseJson(new TextDecoder().decode(bytes));
    const notes = areNotes(parsed) ? parsed : {};
    // A copy, because a slice would keep its whole signature in memory.
    const entry = { packed: structuredClone(packed), notes, length: bytes.length };
    this.memory.notes.set(entry.packed.slice(-KEY_LENGTH), entry, packed.length + bytes.length + ENTRY_LENGTH);
    return notes;
  }
}
