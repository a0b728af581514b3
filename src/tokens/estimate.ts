import type { InputItem, InputPart, ResponsesRequest } from "../protocol/responses/request.ts";
import { onAbort } from "../util/abortable.ts";
import { CHARACTERS_A_TOKEN, PICTURE_TOKENS } from "./jobs.ts";
import { toSample } from "./sample.ts";
import { WorkerQueue } from "./worker.ts";

/** The role and delimiters around an item. */
const ITEM_TOKENS = 4;
/** An image states its size within this much of its start. */
const IMAGE_START_LENGTH = 2 ** 19;
/** After this long, whatever is not yet counted is guessed. */
const PATIENCE_MS = 15_000;

const queue = new WorkerQueue(PATIENCE_MS);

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

function base64Of(url: string | undefined): string {
  return url?.startsWith("data:") ? url.slice(url.indexOf(",") + 1) : ""; // A file behind a URL is not fetched.
}

/** An estimate of a request's input tokens, for upstreams that do not count. The signal cancels its jobs. */
export async function estimateTokens(body: ResponsesRequest, signal: AbortSignal): Promise<number> {
  const parts = [body.instructions, JSON.stringify(body.tools), JSON.stringify(body.text), ...body.input.map(contentOf)]
    .flatMap((content = ""): InputPart[] =>
      typeof content === "string" ? [{ type: "input_text", text: content }] : content
    );
  const texts = parts.flatMap((part) => part.type === "input_text" ? part.text : []);
  const images = parts.flatMap((part) => part.type === "input_image" ? base64Of(part.image_url) : []);
  const pdfs = parts.flatMap((part) => part.type === "input_file" ? base64Of(part.file_data) : []);

  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  using _following = onAbort(signal, () => patience.abort());
  const job = { sample: toSample(texts), images: images.map((image) => image.slice(0, IMAGE_START_LENGTH)) };
  const guess = job.sample.length / CHARACTERS_A_TOKEN + images.length * PICTURE_TOKENS;
  let total = body.input.length * ITEM_TOKENS + (await queue.run(job, patience.signal) ?? guess);
  for (const pdf of pdfs) total += await queue.run({ pdf }, patience.signal) ?? PICTURE_TOKENS;
  clearTimeout(timer);
  signal.throwIfAborted();
  return Math.round(total);
}
