import process from "node:process";
import { OVERLOADED, ProxyError } from "../protocol/proxy_error.ts";

/** While it is translated and sent, a request takes several times its size in memory. */
const HEAP_FOR_EACH_BYTE = 8;
/** Up to this much in all, there is no need to ask how large the heap may grow. */
const ALWAYS_ROOM_BYTES = 16 * 2 ** 20;
const SMALL_REQUEST_BYTES = 2 ** 20;

/** Bounds the bytes of the requests that one handler holds at once, by the size that the heap may grow to. */
export class ByteBudget {
  #held = 0;
  #limit: number | undefined;

  /**
   * Holds `more` bytes for a request that already holds `own`, or throws a 529. A request that is alone always has
   * room, and large ones leave some for the small.
   */
  hold(more: number, own: number): void {
    const total = this.#held + more;
    if (total > ALWAYS_ROOM_BYTES && this.#held > own) {
      this.#limit ??= process.getBuiltinModule("node:v8").getHeapStatistics().heap_size_limit / HEAP_FOR_EACH_BYTE;
      if (total > this.#limit + (own + more > SMALL_REQUEST_BYTES ? 0 : ALWAYS_ROOM_BYTES)) {
        const message = "The proxy holds as many bytes of requests as it has room for. Try again.";
        throw new ProxyError(OVERLOADED, message, { code: "too_many_bytes", headers: { "retry-after": "1" } });
      }
    }
    this.#held = total;
  }

  release(bytes: number): void {
    this.#held -= bytes;
  }
}
