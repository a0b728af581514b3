// Reasoning travels in the thinking block's signature, as `tt1.<item id>.<encrypted content>`.
// Users keep signatures in their transcripts, so every later release must read this form.

const PREFIX = "tt1.";

/** What the upstream needs to take up its reasoning again. */
export interface SealedReasoning {
  id?: string;
  encrypted_content: string;
}

export function toSignature(id: string | null | undefined, encrypted: string | null | undefined): string {
  return `${PREFIX}${id && !id.includes(".") ? id : ""}.${encrypted ?? ""}`;
}

/** The reasoning in a signature of ours. Anthropic's signatures, and ours that hold nothing, give `undefined`. */
export function fromSignature(signature: string): SealedReasoning | undefined {
  if (!signature.startsWith(PREFIX)) return undefined;
  const dot = signature.indexOf(".", PREFIX.length);
  if (dot === -1 || dot === signature.length - 1) return undefined;
  return { id: signature.slice(PREFIX.length, dot) || undefined, encrypted_content: signature.slice(dot + 1) };
}
