// Every request on a socket must state its tools again, and they are most of a request that continues. Pieces that are
// deflated apart can be joined into one message (RFC 7692), so each list of tools is written and deflated only once.

import { Buffer } from "node:buffer";
import type { InputItem, Tool } from "../../protocol/responses/request.ts";
import { isIdentical } from "../../util/json.ts";
import { zlib } from "../../util/zlib.ts";
import { serialize } from "../serialize.ts";

const TYPE = "response.create";
const REMEMBERED_LISTS = 16;
const LONGEST_REMEMBERED_BYTES = 2 ** 20;
/** Level 1 gives a third more bytes than 2, and level 6 takes twice the time for a fifteenth fewer. */
const LEVELS = { once: 6, everyTime: 2 };
/** A message leaves out the last bytes of its last flush, which are always the same. */
const FLUSH_MARK_BYTES = 4;

/** The start of the frames with one list of tools. */
interface Opening {
  tools: Tool[];
  bytes: Buffer;
  deflated?: Buffer;
}

function deflate(bytes: Buffer, level: number): Buffer {
  const { deflateRawSync, constants } = zlib();
  return deflateRawSync(bytes, { level, finishFlush: constants.Z_SYNC_FLUSH });
}

/** The text of one request. */
export class Frame {
  readonly length: number;

  constructor(private rest: Buffer, private opening?: Opening) {
    this.length = (opening?.bytes.length ?? 0) + rest.length;
  }

  plain(): Buffer {
    return this.opening ? Buffer.concat([this.opening.bytes, this.rest]) : this.rest;
  }

  /** It refers to no earlier message, so it suits a server that keeps its window and one that does not. */
  deflated(): Buffer {
    const { opening } = this;
    const rest = deflate(this.rest, LEVELS.everyTime).subarray(0, -FLUSH_MARK_BYTES);
    return opening ? Buffer.concat([opening.deflated ??= deflate(opening.bytes, LEVELS.once), rest]) : rest;
  }
}

/** Writes the frames for one upstream. */
export class FrameWriter {
  /** The one that was used last comes first. */
  #openings: Opening[] = [];

  write(fields: { tools?: Tool[] }, input: InputItem[]): Frame {
    if (!fields.tools) return new Frame(Buffer.from(serialize({ type: TYPE, ...fields }, input)));
    const rest = Buffer.from(serialize({ ...fields, tools: undefined }, input)).subarray("{".length);
    return new Frame(rest, this.#openingFor(fields.tools));
  }

  #openingFor(tools: Tool[]): Opening {
    const opening = this.#openings.find((each) => isIdentical(each.tools, tools)) ??
      { tools, bytes: Buffer.from(`${JSON.stringify({ type: TYPE, tools }).slice(0, -1)},`) };
    if (opening.bytes.length <= LONGEST_REMEMBERED_BYTES) {
      this.#openings = [...new Set([opening, ...this.#openings])].slice(0, REMEMBERED_LISTS);
    }
    return opening;
  }
}
