// Every request on a socket must state its tools again, and they are most of a request that continues. Pieces that are
// deflated apart can be joined into one message (RFC 7692), so each list of tools is written and deflated only once.
//
// Deflate can refer back 32 KiB, into the message before. So the tools stand at the end of one frame and at the start
// of the next, where a list of up to that size takes a few hundred bytes.

import { Buffer } from "node:buffer";
import type { InputItem, Tool } from "../../protocol/responses/request.ts";
import { FlushingCompressor } from "../../util/flushing_compressor.ts";
import { isIdentical } from "../../util/json.ts";
import { zlib } from "../../util/zlib.ts";
import { serialize } from "../serialize.ts";

const TYPE = "response.create";
const FRAME_START = Buffer.from(`{"type":"${TYPE}"`);
const WINDOW_BYTES = 32 * 1024;
const REMEMBERED_LISTS = 16;
const LONGEST_REMEMBERED_BYTES = 2 ** 20;
/** Level 1 gives a third more bytes than 2, and level 6 takes twice the time for a fifteenth fewer. */
const LEVELS = { once: 6, everyTime: 2 };
/** A message leaves out the last bytes of its last flush, which are always the same. */
const FLUSH_MARK_BYTES = 4;

function deflate(bytes: Buffer, level: number): Buffer {
  const { deflateRawSync, constants } = zlib();
  return deflateRawSync(bytes, { level, finishFlush: constants.Z_SYNC_FLUSH });
}

/** A list of tools, in the forms in which it ends or opens a frame. */
export class ToolList {
  readonly ending: Buffer;
  /** It can be read only right after the ending, and is ready by the time that has been answered. */
  deflatedOpening: Buffer | undefined;
  #deflatedEnding: Buffer | undefined;

  constructor(readonly tools: Tool[]) {
    this.ending = Buffer.from(`,"tools":${JSON.stringify(tools)}}`);
  }

  get deflatedEnding(): Buffer {
    if (!this.#deflatedEnding && this.ending.length < WINDOW_BYTES) this.#deflateOpening().catch(() => {});
    return this.#deflatedEnding ??= deflate(this.ending, LEVELS.once);
  }

  /** By a stream, because Deno's deflate ignores a `dictionary`. */
  async #deflateOpening(): Promise<void> {
    const { createDeflateRaw, constants } = zlib();
    using compressor = new FlushingCompressor(createDeflateRaw({ flush: constants.Z_SYNC_FLUSH }));
    await compressor.compress(this.ending);
    this.deflatedOpening = await compressor.compress(Buffer.concat([FRAME_START, this.ending.subarray(0, -1)]));
  }
}

/** The text of one request. */
export class Frame {
  /** `text` is the request without its tools. */
  constructor(private text: Buffer, readonly list?: ToolList) {}

  get length(): number {
    return this.text.length + (this.list ? this.list.ending.length - 1 : 0);
  }

  plain(): Buffer {
    return this.list ? Buffer.concat([this.text.subarray(0, -1), this.list.ending]) : this.text;
  }

  /** With the list's deflated `opening`, the tools come first. */
  deflated(opening?: Buffer): Buffer {
    return Buffer.concat(this.#deflatedPieces(opening)).subarray(0, -FLUSH_MARK_BYTES);
  }

  #deflatedPieces(opening: Buffer | undefined): Buffer[] {
    const { text, list } = this;
    if (!list) return [deflate(text, LEVELS.everyTime)];
    if (opening) return [opening, deflate(text.subarray(FRAME_START.length), LEVELS.everyTime)];
    return [deflate(text.subarray(0, -1), LEVELS.everyTime), list.deflatedEnding];
  }
}

/** Writes the frames for one upstream. */
export class FrameWriter {
  /** The one that was used last comes first. */
  #lists: ToolList[] = [];

  write(fields: { tools?: Tool[] }, input: InputItem[]): Frame {
    const text = serialize({ type: TYPE, ...fields, tools: undefined }, input);
    return new Frame(Buffer.from(text), fields.tools && this.#listOf(fields.tools));
  }

  #listOf(tools: Tool[]): ToolList {
    const list = this.#lists.find((each) => isIdentical(each.tools, tools)) ?? new ToolList(tools);
    if (list.ending.length <= LONGEST_REMEMBERED_BYTES) {
      this.#lists = [...new Set([list, ...this.#lists])].slice(0, REMEMBERED_LISTS);
    }
    return list;
  }
}
