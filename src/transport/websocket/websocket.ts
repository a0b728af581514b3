import { LIMITS } from "../../protocol/limits.ts";
import { ProxyError } from "../../protocol/proxy_error.ts";
import { isDialogue } from "../../translate/request/continuation.ts";
import { abortable } from "../../util/abortable.ts";
import { BackOff } from "../../util/back_off.ts";
import { roughLength } from "../../util/json.ts";
import type { HttpTransport } from "../http.ts";
import { redactingCredentials, signHeaders } from "../signed_fetch.ts";
import type { Transport, UpstreamReply, UpstreamTurn } from "../transport.ts";
import type { Credentials, Upstream } from "../upstream.ts";
import { type Frame, FrameWriter } from "./frame_writer.ts";
import { canOpenSockets, shakeHands } from "./handshake.ts";
import { type Exchange, ResponsesSocket, SocketLost } from "./responses_socket.ts";
import { type Lease, SocketPool } from "./socket_pool.ts";

const BETA = { "openai-beta": "responses_websockets=2026-02-06" };

/** How a socket says that it is of no more use, though the request is sound. */
const SPENT_SOCKET = /^(previous_response_not_found|websocket_connection_limit_reached)$/;

/** What to do about a failure that came before any output. */
type Remedy = "new socket" | "http" | "tell the client";

/** Whether a refused handshake means that the server has no WebSocket, and not that it has a bad moment. */
function isLasting(error: unknown): boolean {
  return error instanceof ProxyError && error.status < 500 && ![401, 408, 429].includes(error.status);
}

/**
 * The Responses API over WebSocket. A request that extends the latest response of an idle socket sends only what is
 * new. Whatever goes wrong with a socket before any output, the request goes again whole, in the end by HTTP.
 */
export class WebSocketTransport implements Transport {
  readonly upstream: Upstream;
  #pool = new SocketPool();
  #frames = new FrameWriter();
  #backOff = new BackOff(15_000, 30 * 60_000);
  #isPermitted = canOpenSockets();
  #hasWorked = false;
  #frameBytes: number = LIMITS.frameBytes;

  constructor(private http: HttpTransport) {
    this.upstream = http.upstream;
  }

  async send(turn: UpstreamTurn, signal: AbortSignal): Promise<UpstreamReply> {
    return this.#isPermitted && await this.#sendBySocket(turn, signal) || await this.http.send(turn, signal);
  }

  async prepare(cacheKey: string): Promise<boolean> {
    try {
      const lease = this.#isPermitted &&
        await this.#open(await this.upstream.credentials(), cacheKey, new AbortController().signal);
      if (lease) this.#pool.release(lease.socket);
      return Boolean(lease);
    } catch {
      return false; // The first request will meet the cause.
    }
  }

  close(): void {
    this.#pool.close();
  }

  async #sendBySocket(turn: UpstreamTurn, signal: AbortSignal): Promise<UpstreamReply | undefined> {
    const { body } = turn;
    const credentials = await abortable(this.upstream.credentials(), signal);
    const idle = this.#pool.take(this.#scopeOf(credentials, body.prompt_cache_key), turn);
    const first = idle ? await this.#exchange(idle, turn, credentials, { signal, isNew: false }) : "new socket";
    if (first !== "new socket") return first === "http" ? undefined : first;

    // A handshake takes longer than a single question does on a connection that HTTP has open.
    const isWorthIt = this.upstream.transport === "websocket" || isDialogue(body);
    if (!isWorthIt || this.#backOff.isPausing || roughLength(body) > this.#frameBytes) return undefined;
    const opened = await this.#open(credentials, body.prompt_cache_key, signal);
    const second = opened && await this.#exchange(opened, turn, credentials, { signal, isNew: true });
    return typeof second === "string" ? undefined : second;
  }

  #scopeOf({ token, accountId }: Credentials, cacheKey: string): string {
    return `${this.upstream.route.headers.cacheKey && cacheKey} ${accountId} ${token}`;
  }

  /** A refused handshake is not told to the client: the same request by HTTP meets its cause, or succeeds. */
  async #open(credentials: Credentials, cacheKey: string, signal: AbortSignal): Promise<Lease | undefined> {
    const { route, url } = this.upstream;
    const own = route.headers.cacheKey ? { ...BETA, [route.headers.cacheKey]: cacheKey } : BETA;
    const { "content-type": _, ...headers } = signHeaders(own, this.upstream, credentials);
    const connect = async (): Promise<ResponsesSocket> =>
      new ResponsesSocket(await shakeHands(url("/responses"), headers, signal), this.http.reader);
    try {
      return await this.#pool.open(this.#scopeOf(credentials, cacheKey), connect);
    } catch (error) {
      signal.throwIfAborted();
      this.#backOff.fail({ isLasting: isLasting(error) });
    }
  }

  /** Sends the request on a socket, and waits for its first output or failure. */
  async #exchange(
    lease: Lease,
    turn: UpstreamTurn,
    credentials: Credentials,
    { signal, isNew }: { signal: AbortSignal; isNew: boolean },
  ): Promise<UpstreamReply | Exclude<Remedy, "tell the client">> {
    const frame = this.#toFrame(lease, turn);
    if (!frame) {
      this.#pool.release(lease.socket);
      return "http";
    }
    this.#pool.keepRequest(lease, turn);
    const exchange = lease.socket.send(frame, signal, this.#onReply);
    const refusal = await exchange.refusal;
    if (refusal) {
      signal.throwIfAborted();
      const remedy = this.#remedyFor(refusal, { isNew, hasContinued: lease.from !== undefined, bytes: frame.length });
      if (remedy !== "tell the client") return remedy;
    }
    const stateHeader = this.upstream.route.headers.turnState;
    return {
      headers: exchange.headers,
      turnState: stateHeader && exchange.headers.get(stateHeader) || undefined,
      events: (sink) => exchange.events.flowTo(sink).catch(this.#onFailureAfterOutput),
      redact: redactingCredentials(this.upstream, [credentials]),
      bytesSent: exchange.bytesSent,
      transport: "websocket",
      previousEnd: lease.from?.continuation.previousEnd,
    };
  }

  /** There is none for a request that is too large. */
  #toFrame({ from }: Lease, { body, turnState }: UpstreamTurn): Frame | undefined {
    const input = from?.continuation.news ?? body.input;
    if (roughLength(input) > this.#frameBytes) return undefined;
    const { isPlan, headers } = this.upstream.route;
    const fields = {
      ...body,
      // The Codex CLI sends it to the plans, while the API's reference says to leave it out.
      stream: isPlan || undefined,
      previous_response_id: from?.responseId,
      client_metadata: headers.turnState && turnState ? { [headers.turnState]: turnState } : undefined,
    };
    const frame = this.#frames.write(fields, input);
    return frame.length > this.#frameBytes ? undefined : frame;
  }

  #onReply = (socket: ResponsesSocket, exchange: Exchange): void => {
    this.#hasWorked = true;
    this.#backOff.succeed();
    this.#pool.release(socket, exchange);
  };

  /** The client will try again, and a line that cuts long sockets must not get its way twice. */
  #onFailureAfterOutput = (error: unknown): never => {
    if (error instanceof SocketLost) this.#backOff.fail();
    throw error;
  };

  #remedyFor(error: unknown, sent: { isNew: boolean; hasContinued: boolean; bytes: number }): Remedy {
    if (error instanceof SocketLost && error.why === "too_big") {
      this.#frameBytes = Math.min(this.#frameBytes, sent.bytes - 1);
      return "http";
    }
    if (error instanceof SocketLost && error.why === "silent") this.#pool.closeIdle();
    if (error instanceof ProxyError && !SPENT_SOCKET.test(error.code)) {
      if (error.status === 401) return "http"; // That is where a token is renewed.
      const maySocketBeAtFault = [400, 404].includes(error.status) && error.code !== "context_length_exceeded";
      if (!maySocketBeAtFault || (this.#hasWorked && !sent.hasContinued)) return "tell the client";
    }
    if (!sent.isNew) return "new socket";
    this.#backOff.fail();
    return "http";
  }
}
