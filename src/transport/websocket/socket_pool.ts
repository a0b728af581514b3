import { LIMITS } from "../../protocol/limits.ts";
import {
  type Continuation,
  type HeldResponse,
  holdsReply,
  isDialogue,
  toContinuation,
} from "../../translate/request/continuation.ts";
import { isSame, roughLength } from "../../util/json.ts";
import type { UpstreamTurn } from "../transport.ts";
import type { Exchange, ResponsesSocket } from "./responses_socket.ts";

const SWEEP_MS = 60_000;

/** The latest response of a socket, which the upstream holds for as long as that socket lasts. */
interface Chain extends HeldResponse {
  /** Absent until the response has completed. */
  responseId?: string;
  owner: string | undefined;
  /** About how many characters it keeps in memory. */
  length: number;
}

interface Entry {
  /** All that the socket's handshake said: the credentials and, on a plan, the conversation. */
  scope: string;
  chain?: Chain;
}

/** A socket for one request, and how that request continues its chain, if it does. */
export interface Lease {
  socket: ResponsesSocket;
  from?: Chain & { continuation: Continuation };
}

/** Whether a chain is of no more use once this request is made, as after a rewind. Each agent opens in its own way. */
function isSuperseded({ request: held, owner }: Chain, { body, owner: asking }: UpstreamTurn): boolean {
  if (!isDialogue(held)) return true;
  return owner === asking && held.prompt_cache_key === body.prompt_cache_key &&
    held.input.slice(0, 2).every((item, n) => isSame(item, body.input[n]));
}

/** The sockets to one upstream, within the limits on their number, their idle time and their memory. */
export class SocketPool {
  #entries = new Map<ResponsesSocket, Entry>();
  /** The one that has been idle longest comes first. */
  #idle = new Set<ResponsesSocket>();
  #opening = 0;
  /** The most sockets that have been busy at once since the last sweep. As many may soon be needed again. */
  #mostBusy = 0;
  #length = 0;
  #sweeper: ReturnType<typeof setTimeout> | undefined;
  #isClosed = false;

  /** Takes the idle socket whose chain the request continues, or else one that holds nothing of use. */
  take(scope: string, turn: UpstreamTurn): Lease | undefined {
    let spare: ResponsesSocket | undefined;
    for (const socket of this.#idle) {
      const { scope: own, chain } = this.#entries.get(socket)!;
      if (own !== scope) continue;
      const isOwn = chain !== undefined && chain.owner === turn.owner &&
        chain.request.prompt_cache_key === turn.body.prompt_cache_key;
      const continuation = isOwn && toContinuation(chain, turn.body, turn.takesNotes);
      const isOfUse = continuation || (!spare && (!chain || isSuperseded(chain, turn)));
      if (!isOfUse || this.#closeIfSpent(socket)) continue;
      if (continuation) return { socket: this.#lend(socket), from: { ...chain, continuation } };
      spare = socket;
      if (!holdsReply(turn.body)) break;
    }
    return spare && { socket: this.#lend(spare) };
  }

  /** Opens a socket, unless all that the limit allows are busy. */
  async open(scope: string, connect: () => Promise<ResponsesSocket>): Promise<Lease | undefined> {
    const isFull = (): boolean => this.#entries.size + this.#opening >= LIMITS.sockets;
    this.#closeIdleWhile(isFull);
    if (isFull()) return undefined;
    this.#opening++;
    const socket = await connect().finally(() => this.#opening--);
    this.#entries.set(socket, { scope });
    socket.onClose = () => this.#forget(socket);
    return { socket };
  }

  /** Keeps the request that is about to be sent, to compare the next one with, if there is room for it. */
  keepRequest({ socket, from }: Lease, { body, owner }: UpstreamTurn): void {
    if (!from) return this.#setChain(socket, { request: body, output: [], owner, length: roughLength(body) });
    const { request: held, continuation: { reply, news } } = from;
    const request = { ...body, input: body.input.slice(0, held.input.length).concat(reply, news) };
    this.#setChain(socket, { request, output: [], owner, length: from.length + roughLength(news) });
  }

  /** Takes a socket back for later requests, after an exchange or unused. */
  release(socket: ResponsesSocket, { responseId, output = [] }: Partial<Exchange> = {}): void {
    const entry = this.#entries.get(socket);
    if (!entry) return;
    const chain = responseId ? entry.chain : undefined;
    this.#setChain(socket, chain && { ...chain, responseId, output, length: chain.length + roughLength(output) });
    this.#mostBusy = Math.max(this.#mostBusy, this.#entries.size - this.#idle.size);
    this.#idle.add(socket);
    this.#closeSurplus();
    if (this.#idle.size > 0) this.#sweeper ??= this.#sweepLater();
  }

  closeIdle(): void {
    this.#closeIdleWhile(() => true);
  }

  close(): void {
    this.#isClosed = true;
    this.closeIdle();
    clearTimeout(this.#sweeper);
  }

  /** Older chains make room for a new one. */
  #setChain(socket: ResponsesSocket, chain: Chain | undefined): void {
    const entry = this.#entries.get(socket);
    if (!entry) return;
    this.#length -= entry.chain?.length ?? 0;
    const isOver = (): boolean => this.#length + (chain?.length ?? 0) > LIMITS.chainsLength;
    this.#closeIdleWhile(isOver);
    entry.chain = isOver() ? undefined : chain;
    this.#length += entry.chain?.length ?? 0;
  }

  #lend(socket: ResponsesSocket): ResponsesSocket {
    this.#idle.delete(socket);
    this.#setChain(socket, undefined);
    return socket;
  }

  #forget(socket: ResponsesSocket): void {
    this.#entries.delete(this.#lend(socket));
  }

  #closeIdleWhile(isNeeded: () => boolean): void {
    for (const socket of this.#idle) {
      if (!isNeeded()) return;
      socket.close();
    }
  }

  #closeSurplus(): void {
    this.#closeIdleWhile(() => this.#isClosed || this.#idle.size > Math.max(LIMITS.idleSockets, this.#mostBusy));
  }

  #closeIfSpent(socket: ResponsesSocket): boolean {
    const isSpent = socket.idleMs > LIMITS.socketIdleMs || Date.now() - socket.openedAt > LIMITS.socketAgeMs;
    if (isSpent) socket.close();
    return isSpent;
  }

  #sweepLater(): ReturnType<typeof setTimeout> {
    const timer = setTimeout(() => {
      for (const socket of this.#idle) this.#closeIfSpent(socket);
      this.#closeSurplus();
      this.#mostBusy = 0;
      this.#sweeper = this.#idle.size > 0 ? this.#sweepLater() : undefined;
    }, SWEEP_MS);
    Deno.unrefTimer(timer);
    return timer;
  }
}
