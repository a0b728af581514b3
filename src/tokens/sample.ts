/** Of more text than this, only evenly spread samples are tokenised, so that no count holds up the others for long. */
const MAX_TOKENISED_LENGTH = 2_000_000;
const SAMPLE_LENGTH = 2000;

/** Texts that stand for a total of `length` characters. */
export interface Sample {
  texts: string[];
  length: number;
}

export function lengthOf(texts: string[]): number {
  return texts.reduce((sum, { length }) => sum + length, 0);
}

export function toSample(whole: string[]): Sample {
  const length = lengthOf(whole);
  if (length <= MAX_TOKENISED_LENGTH) return { texts: whole, length };
  const stride = Math.ceil(length / MAX_TOKENISED_LENGTH * SAMPLE_LENGTH);
  const texts: string[] = [];
  let at = 0;
  for (const text of whole) {
    for (; at < text.length; at += stride) texts.push(text.slice(at, at + SAMPLE_LENGTH));
    at -= text.length;
  }
  return { texts, length };
}
