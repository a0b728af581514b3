import { Buffer } from "node:buffer";
import type { Transform } from "node:stream";

/** Compresses piece after piece, where each may refer to those before it. The stream must flush at every write. */
export class FlushingCompressor implements Disposable {
  #output: Buffer[] = [];

  constructor(private stream: Transform) {
    // A failure reaches the write that it belongs to.
    stream.on("data", (bytes) => this.#output.push(bytes)).on("error", () => {});
  }

  async compress(piece: string | Uint8Array): Promise<Buffer> {
    await new Promise<void>((resolve, reject) => {
      this.stream.write(piece, (error) => error ? reject(error) : resolve());
    });
    // The last bytes may not have been emitted yet.
    while (this.stream.read() !== null);
    return Buffer.concat(this.#output.splice(0));
  }

  [Symbol.dispose](): void {
    this.stream.destroy();
  }
}
