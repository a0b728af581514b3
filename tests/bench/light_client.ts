// With 500 paced streams, `node:http` takes so much of a core that the driver would measure its own queue. This client
// only notes what each read has brought, and takes the reply apart afterwards. It reads only chunked replies.

import { connect, type Socket } from "node:net";
import { assert } from "@std/assert";
import type { Exchange } from "./measure.ts";

const LAST_CHUNK = "\r\n0\r\n\r\n";
const SILENCE_MS = 30_000;
const buffer = Buffer.alloc(64 * 1024);

type Read = { at: number; text: string };

/** The body of a reply, in the pieces in which it was read. */
function toChunks(reads: Read[]): Exchange["chunks"] {
  const chunks = [];
  let [pending, missing, isHead] = ["", 0, true];
  for (const { at, text } of reads) {
    pending += text;
    let body = "";
    while (pending) {
      if (missing > 0) {
        const taken = pending.slice(0, missing);
        [body, pending, missing] = [body + taken, pending.slice(missing), missing - taken.length];
        continue;
      }
      // The head, or the end of a chunk, and then the size of the next.
      const next = pending.match(isHead ? /\r\n\r\n(\w+)\r\n/ : /^\r\n(\w+)\r\n/);
      if (!next) break;
      [pending, missing, isHead] = [pending.slice(next.index! + next[0].length), parseInt(next[1], 16), false];
    }
    if (body) chunks.push({ at, bytes: Buffer.from(body, "latin1") });
  }
  return chunks;
}

class Connection {
  #socket: Socket;
  #reads: Read[] = [];
  #tail = "";
  #reply = Promise.withResolvers<Read[]>();

  constructor({ hostname: host, port }: URL) {
    const callback = (length: number) => (this.#note(buffer.toString("latin1", 0, length)), true);
    this.#socket = connect({ host, port: Number(port), noDelay: true, onread: { buffer, callback } })
      .on("error", (error) => this.#reply.reject(error));
  }

  get isOpen(): boolean {
    return !this.#socket.destroyed;
  }

  send(request: Buffer): Promise<Read[]> {
    [this.#reads, this.#reply] = [[], Promise.withResolvers()];
    this.#socket.write(request);
    const timer = setTimeout(
      () => this.#reply.reject(new Error(`No whole reply: ${this.#reads[0]?.text}`)),
      SILENCE_MS,
    );
    return this.#reply.promise.finally(() => clearTimeout(timer));
  }

  #note(text: string): void {
    this.#reads.push({ at: performance.now(), text });
    this.#tail = text.length < LAST_CHUNK.length ? this.#tail + text : text;
    if (this.#tail.endsWith(LAST_CHUNK)) this.#reply.resolve(this.#reads);
  }
}

const idle = new Map<string, Connection[]>();

export async function postLightly(
  address: string,
  body: Uint8Array,
  headers: Record<string, string>,
): Promise<Exchange> {
  const url = new URL(address);
  const lines = Object.entries({ ...headers, host: url.host, "content-length": body.length }).map((h) => h.join(": "));
  const head = Buffer.from([`POST ${url.pathname} HTTP/1.1`, ...lines, "", ""].join("\r\n"));
  const spare = idle.getOrInsert(url.host, []).pop();
  const connection = spare?.isOpen ? spare : new Connection(url);
  const start = performance.now();
  const reads = await connection.send(Buffer.concat([head, body]));
  idle.get(url.host)!.push(connection);
  assert(reads[0].text.startsWith("HTTP/1.1 200"), `${address} answered ${reads[0].text}`);
  return {
    start,
    get chunks() {
      return toChunks(reads);
    },
  };
}
