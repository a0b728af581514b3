import type { Buffer } from "node:buffer";
import type { IncomingMessage } from "node:http";
import type { Frame, ToolList } from "./frame_writer.ts";

const LEAST_DEFLATED_BYTES = 1024;
const TEXT_MESSAGE = { fin: true, opcode: 1, mask: true, readOnly: true };

/** The part of `ws` that frames a message which may be compressed already. The package's types leave it out. */
interface Framer {
  frame(data: Buffer, options: typeof TEXT_MESSAGE & { rsv1: boolean }): Buffer[];
}

/** Sends the frames of one socket, in deflate if its handshake has agreed on that. */
export class FrameSender {
  #takesDeflate: boolean;
  #keepsWindow: boolean;
  /** The tools with which the last deflated message ended, if it did. */
  #lastInWindow: ToolList | undefined;

  constructor(private handshake: IncomingMessage, private framer: Framer) {
    const extensions = handshake.headers["sec-websocket-extensions"] ?? "";
    this.#takesDeflate = extensions.includes("permessage-deflate");
    this.#keepsWindow = !extensions.includes("client_no_context_takeover");
  }

  /** Gives the number of bytes that it took. */
  send(frame: Frame): number {
    const isDeflated = this.#takesDeflate && frame.length >= LEAST_DEFLATED_BYTES;
    const data = isDeflated ? this.#deflate(frame) : frame.plain();
    const pieces = this.framer.frame(data, { ...TEXT_MESSAGE, rsv1: isDeflated });
    for (const piece of pieces) this.handshake.socket.write(piece);
    return pieces.reduce((sum, { length }) => sum + length, 0);
  }

  #deflate(frame: Frame): Buffer {
    const opening = this.#keepsWindow && this.#lastInWindow === frame.list ? frame.list?.deflatedOpening : undefined;
    this.#lastInWindow = opening ? undefined : frame.list;
    return frame.deflated(opening);
  }
}
