import { roughLength } from "../util/json.ts";
import { GrowingBodies } from "./growing_body.ts";
import { serialize } from "./serialize.ts";
import type { UpstreamTurn } from "./transport.ts";
import type { Upstream } from "./upstream.ts";

/** A shorter body goes in the first few packets as it is. */
const LEAST_LENGTH = 4096;
/** How a server answers a body that it cannot read. */
const UNREADABLE = [400, 415, 422, 500];

/** Sends a body, with the headers that tell of its encoding. */
type Post<Sent> = (body: string | Uint8Array<ArrayBuffer>, headers?: Record<string, string>) => Promise<Sent>;

/** Sends bodies in zstd on the routes that take it. A gateway in a route's place may not, and then gets them plain. */
export class BodyCompressor {
  #takesZstd: boolean | "unknown";
  #bodies = new GrowingBodies();

  constructor({ route, origin }: Upstream) {
    this.#takesZstd = route.takesZstd && (new URL(route.baseUrl).origin === origin || "unknown");
  }

  async send<Sent extends { response: Response }>(turn: UpstreamTurn, post: Post<Sent>): Promise<Sent> {
    const sendPlain = (): Promise<Sent> => post(serialize(turn.body, turn.body.input));
    if (!this.#takesZstd || roughLength(turn.body) < LEAST_LENGTH) return await sendPlain();
    const first = await post(await this.#bodies.compress(turn), { "content-encoding": "zstd" });
    if (first.response.ok) this.#takesZstd = true;
    if (this.#takesZstd === true || !UNREADABLE.includes(first.response.status)) return first;
    first.response.body?.cancel().catch(() => {});
    const second = await sendPlain();
    if (second.response.ok) this.#takesZstd = false;
    return second;
  }
}
