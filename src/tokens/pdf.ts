// A PDF reader runs the file's drawing instructions, which 2 KB can make endless, and Deno cannot stop a worker that
// is busy. An estimate needs no drawing: one pass over the file's streams finds its pages and its text.

import { Buffer } from "node:buffer";
import { zlib } from "../util/zlib.ts";

/** The most that is read of one file. */
const MAX_UNPACKED_BYTES = 32 * 2 ** 20;
const MAX_STREAMS = 20_000;
const DICTIONARY_LENGTH = 400;

const STREAM_START = /(?<!end)stream\r?\n/g;
const HOLDS_NO_TEXT = /\/Subtype ?\/(Image|Type1C|CIDFontType0C|OpenType|XML)|\/Length1/;
const PAGE = /\/Type ?\/Page\b/g;
/** A string of characters, a string of glyph numbers, or a gap as wide as a space between two strings. */
const SHOWN = /\(((?:[^\\()]|\\[^]){0,4096})\)|<([\da-f]{2,4096})>|-\d{3,5}(?:\.\d{1,9})? ?(?=[(<])|\bT[dDm*]\s/gi;

/** What a PDF holds, as far as its bytes show it. */
export interface PdfContent {
  pages: number;
  texts: string[];
  /** Characters that are written as glyph numbers, and so cannot be read without their font. */
  glyphs: number;
}

/** The streams that may hold text or page objects, unpacked. */
function* streamsOf(file: string): Generator<string> {
  const { inflateSync } = zlib();
  let allowance = MAX_UNPACKED_BYTES;
  let end = 0;
  for (const { index, 0: keyword } of file.matchAll(STREAM_START).take(MAX_STREAMS)) {
    if (index < end) continue;
    const dictionary = file.slice(Math.max(end, index - DICTIONARY_LENGTH), index).split(" obj").at(-1)!;
    end = file.indexOf("endstream", index);
    if (end === -1 || allowance < 1) return;
    if (HOLDS_NO_TEXT.test(dictionary)) continue;
    const stream = file.slice(index + keyword.length, end);
    if (!dictionary.includes("/Filter")) {
      yield stream;
      continue;
    }
    try {
      const unpacked = inflateSync(Buffer.from(stream, "latin1"), { maxOutputLength: allowance });
      allowance -= unpacked.length;
      yield unpacked.toString("latin1");
    } catch (error) {
      if (error instanceof RangeError) return; // Otherwise it is encrypted, damaged or packed in another way.
    }
  }
}

export function readPdf(base64: string): PdfContent {
  const file = Buffer.from(base64, "base64").toString("latin1");
  const content: PdfContent = { pages: file.match(PAGE)?.length ?? 0, texts: [], glyphs: 0 };
  for (const stream of streamsOf(file)) {
    content.pages += stream.match(PAGE)?.length ?? 0;
    if (!/\bBT\s/.test(stream)) continue;
    let text = "";
    for (const [, characters, numbers] of stream.matchAll(SHOWN)) {
      if (numbers) content.glyphs += Math.ceil(numbers.length / 4);
      else if (characters?.includes("\0")) content.glyphs += characters.length / 2;
      else text += characters?.replace(/\\\d{1,3}|\\/g, "") ?? " ";
    }
    content.texts.push(text.replace(/ +/g, " ").trim());
  }
  return content;
}
