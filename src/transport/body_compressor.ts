import { Buffer } from "node:buffer";
import { promisify } from "node:util";
import { zlib } from "../util/zlib.ts";
import type { UpstreamRequest } from "./signed_fetch.ts";
import type { Upstream } from "./upstream.ts";

/** A shorter body goes in the first few packets as it is. */
const LEAST_LENGTH = 4096;
/** How a server answers a body that it cannot read. */
const UNREADABLE = [400, 415, 422, 500];

/** At 20 Mbit/s, a higher level takes longer than the bytes that it saves. Other streams go on between its chunks. */
function compress(text: string): Promise<Uint8Array<ArrayBuffer>> {
  const { zstdCompress, constants } = zlib();
  const bytes = Buffer.from(text);
  const options = {
    params: { [constants.ZSTD_c_compressionLevel]: 6 },
    pledgedSrcSize: bytes.length,
    chunkSize: 2 ** 18,
  };
  return promisify(zstdCompress)(bytes, options) as Promise<Uint8Array<ArrayBuffer>>;
}

/** Sends bodies in zstd on the routes that take it. A gateway in a route's place may not, and then gets them plain. */
export class BodyCompressor {
  #takesZstd: boolean | "unknown";

  constructor({ route, origin }: Upstream) {
    this.#takesZstd = route.takesZstd && (new URL(route.baseUrl).origin === origin || "unknown");
  }

  send<Sent extends { response: Response }>(
    request: UpstreamRequest & { body: string },
    post: (request: UpstreamRequest) => Promise<Sent>,
  ): Promise<Sent> {
    return this.#takesZstd && request.body.length >= LEAST_LENGTH ? this.#sendCompressed(request, post) : post(request);
  }

  async #sendCompressed<Sent extends { response: Response }>(
    request: UpstreamRequest & { body: string },
    post: (request: UpstreamRequest) => Promise<Sent>,
  ): Promise<Sent> {
    const body = await compress(request.body);
    const first = await post({ ...request, headers: { ...request.headers, "content-encoding": "zstd" }, body });
    if (first.response.ok) this.#takesZstd = true;
    if (this.#takesZstd === true || !UNREADABLE.includes(first.response.status)) return first;
    first.response.body?.cancel().catch(() => {});
    const second = await post(request);
    if (second.response.ok) this.#takesZstd = false;
    return second;
  }
}
