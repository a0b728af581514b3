// A delta comes in a read of its own. By default, each read gets a new `ArrayBuffer`, and then takes a tick in which
// the stream asks itself for more. Together, they cost about as much as translating the delta.

import { Buffer } from "node:buffer";
import type { OnReadOpts, Socket } from "node:net";

const READ_BYTES = 64 * 1024;

/** The `onread` option of `node:net`, for a socket that is to emit its `data` as usual. All sockets can share it. */
export const SHARED_READ_BUFFER: OnReadOpts = {
  buffer: new Uint8Array(READ_BYTES),
  callback(this: Socket, length: number, shared: Uint8Array): boolean {
    const bytes = Buffer.concat([shared], length); // A small copy is cut from a pool.
    const mustWait = !this.readableFlowing || this.readableLength > 0;
    if (mustWait) return this.push(bytes);
    this.emit("data", bytes);
    return true;
  },
};
