import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { imageMeta } from "image-meta";
import type { InputItem, InputPart, ResponsesRequest } from "../protocol/responses/request.ts";

/** The role and delimiters around an item. */
const ITEM_TOKENS = 4;
/** An image costs a token for each patch of 32 by 32 pixels, and is scaled down to this many patches. */
const MAX_PATCHES = 10_000;
/** For an image of unknown size, and for the picture that the upstream makes of each PDF page. */
const PICTURE_TOKENS = 1000;

/** Pieces that end before a space where they can. The tokenizer's time grows with the square of a word's length. */
const PIECES = /[^]{1,1000}(?= |$)|[^]{1,1000}/g;
const PLAIN_TEXT = { disallowedSpecial: new Set<string>() };

function textTokens(text: string): number {
  return text.matchAll(PIECES).reduce((sum, [piece]) => sum + countTokens(piece, PLAIN_TEXT), 0);
}

function bytesOf(dataUrl: string): Uint8Array {
  return Uint8Array.fromBase64(dataUrl.slice(dataUrl.indexOf(",") + 1));
}

function imageTokens(url: string): number {
  const { width, height } = imageMeta(bytesOf(url));
  return width && height ? Math.min(Math.ceil(width / 32) * Math.ceil(height / 32), MAX_PATCHES) : PICTURE_TOKENS;
}

async function pdfTokens(dataUrl: string): Promise<number> {
  const { extractText, getDocumentProxy } = await import("unpdf");
  const pdf = await getDocumentProxy(bytesOf(dataUrl), { verbosity: 0 });
  try {
    const { totalPages, text } = await extractText(pdf, { mergePages: true });
    return totalPages * PICTURE_TOKENS + textTokens(text);
  } finally {
    await pdf.loadingTask.destroy();
  }
}

async function partTokens(part: InputPart): Promise<number> {
  if (part.type === "input_text") return textTokens(part.text);
  try {
    return part.type === "input_image" ? imageTokens(part.image_url) : await pdfTokens(part.file_data ?? "");
  } catch {
    return PICTURE_TOKENS; // It is behind a URL, which is not fetched, or it cannot be read.
  }
}

/** Encrypted reasoning cannot be counted, so its summary stands in. */
function contentOf(item: InputItem): string | InputPart[] {
  switch (item.type) {
    case "message":
      return item.content;
    case "function_call":
      return item.name + item.arguments;
    case "function_call_output":
      return item.output;
    case "reasoning":
      return item.summary.map(({ text }) => text).join("");
    case "additional_tools":
    case "tool_search_output":
    case "configuration_update":
      return JSON.stringify(item.tools) ?? "";
    case "tool_search_call":
      return JSON.stringify(item.arguments);
    case "web_search_call":
      return JSON.stringify(item.action);
  }
}

/** An estimate of a request's input tokens, for upstreams that do not count. */
export async function estimateTokens({ instructions = "", input, tools, text }: ResponsesRequest): Promise<number> {
  let total = textTokens(instructions) + textTokens(JSON.stringify(tools) ?? "") +
    textTokens(JSON.stringify(text) ?? "");
  for (const content of input.map(contentOf)) {
    total += ITEM_TOKENS;
    if (typeof content === "string") total += textTokens(content);
    else for (const part of content) total += await partTokens(part);
  }
  return total;
}
