// A conversation's body only ever grows at the end of its input. So its zstd frame is left open there: each request
// compresses its new items alone, and closes a copy of the frame with a last block that holds the end of the JSON.

import { Buffer } from "node:buffer";
import { LIMITS } from "../protocol/limits.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import { beginsWith, isDialogue } from "../translate/request/continuation.ts";
import { FlushingCompressor } from "../util/flushing_compressor.ts";
import { roughLength } from "../util/json.ts";
import { zlib } from "../util/zlib.ts";
import { BODY_END, serializeHead, serializeItems } from "./serialize.ts";
import type { UpstreamTurn } from "./transport.ts";

/** The header of a block that is not compressed and is the last, and then its content (RFC 8878, section 3.1.1.2). */
const LAST_BLOCK = Buffer.concat([Buffer.of(BODY_END.length << 3 | 1, 0, 0), Buffer.from(BODY_END)]);

/** It takes about 4 MB. At 20 Mbit/s, a higher level costs more time than the bytes that it saves. */
function openCompressor(): FlushingCompressor {
  const { createZstdCompress, constants } = zlib();
  const params = {
    [constants.ZSTD_c_compressionLevel]: 9,
    [constants.ZSTD_c_windowLog]: 21,
    [constants.ZSTD_c_hashLog]: 18,
    [constants.ZSTD_c_chainLog]: 18,
  };
  return new FlushingCompressor(createZstdCompress({ params, flush: constants.ZSTD_e_flush, chunkSize: 2 ** 16 }));
}

/** The body of one conversation's latest request. */
class GrowingBody {
  request: ResponsesRequest | undefined;
  /** About how many characters that request keeps in memory. */
  length = 0;
  #blocks: Buffer[] = [];
  #compressor = openCompressor();

  constructor(readonly owner: string | undefined) {}

  /** The request must begin with the one before. */
  async growTo(request: ResponsesRequest): Promise<Uint8Array<ArrayBuffer>> {
    const news = request.input.slice(this.request?.input.length);
    const lead = !this.request ? serializeHead(request) : this.request.input.length > 0 ? "," : "";
    if (!this.request || news.length > 0) {
      this.#blocks.push(await this.#compressor.compress(lead + serializeItems(news)));
    }
    this.length += roughLength(this.request ? news : request);
    this.request = request;
    return Buffer.concat([...this.#blocks, LAST_BLOCK]);
  }

  close(): void {
    this.#compressor[Symbol.dispose]();
  }
}

/** Compresses the bodies for one upstream, and keeps those of the latest conversations open. */
export class GrowingBodies {
  /** The one that was used longest ago comes first. One that is being written is not here. */
  #open = new Set<GrowingBody>();

  async compress({ body: request, owner }: UpstreamTurn): Promise<Uint8Array<ArrayBuffer>> {
    const body = [...this.#open].findLast((each) => each.owner === owner && beginsWith(request, each.request!)) ??
      new GrowingBody(owner);
    this.#open.delete(body);
    const bytes = await body.growTo(request);
    if (isDialogue(request)) this.#keep(body);
    else body.close();
    return bytes;
  }

  #keep(newest: GrowingBody): void {
    let length = this.#open.add(newest).values().reduce((sum, body) => sum + body.length, 0);
    for (const body of this.#open) {
      if (this.#open.size <= LIMITS.growingBodies && length <= LIMITS.growingLength) return;
      length -= body.length;
      this.#open.delete(body);
      body.close();
    }
  }
}
