// The slow parts of an estimate, which run in a worker. Each does a bounded amount of work, whatever its input.

import { readPdf } from "./pdf.ts";
import { lengthOf, type Sample, toSample } from "./sample.ts";

/** Texts to tokenise with the starts of images to measure, or one PDF. Files are in base64. */
export type Job = { sample: Sample; images: string[] } | { pdf: string };

export const CHARACTERS_A_TOKEN = 4;
/** For an image of unknown size, and for the picture that the upstream makes of each PDF page. */
export const PICTURE_TOKENS = 1000;
/** An image costs a token for each patch of 32 by 32 pixels, and is scaled down to this many patches. */
const MAX_PATCHES = 10_000;

/** Pieces that end before a space where they can. The tokenizer's time grows with the square of a word's length. */
const PIECES = /[^]{1,1000}(?= |$)|[^]{1,1000}/g;
const PLAIN_TEXT = { disallowedSpecial: new Set<string>() };

async function textTokens({ texts, length }: Sample): Promise<number> {
  const { countTokens } = await import("gpt-tokenizer/encoding/o200k_base");
  const pieces = texts.values().flatMap((text) => text.matchAll(PIECES));
  const tokens = pieces.reduce((sum, [piece]) => sum + countTokens(piece, PLAIN_TEXT), 0);
  return tokens && tokens * length / lengthOf(texts);
}

async function imageTokens(base64: string): Promise<number> {
  const { imageMeta } = await import("image-meta");
  try {
    const { width, height } = imageMeta(Uint8Array.fromBase64(base64, { lastChunkHandling: "stop-before-partial" }));
    return width && height ? Math.min(Math.ceil(width / 32) * Math.ceil(height / 32), MAX_PATCHES) : PICTURE_TOKENS;
  } catch {
    return PICTURE_TOKENS;
  }
}

async function pdfTokens(base64: string): Promise<number> {
  const { pages, texts, glyphs } = readPdf(base64);
  const written = await textTokens(toSample([texts.join("\n")])) + glyphs / CHARACTERS_A_TOKEN;
  return Math.max(pages, 1) * PICTURE_TOKENS + written;
}

/** The tokens of a job. */
export async function runJob(job: Job): Promise<number> {
  if ("pdf" in job) return await pdfTokens(job.pdf);
  let total = await textTokens(job.sample);
  for (const image of job.images) total += await imageTokens(image);
  return total;
}
