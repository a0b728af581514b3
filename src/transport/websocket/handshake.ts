// The npm package `ws` is used because Deno's own WebSocket neither compresses nor shows a refused handshake.

import type { Agent, IncomingMessage } from "node:http";
// @ts-types="@types/ws"
import type { WebSocket } from "ws";
import { LIMITS } from "../../protocol/limits.ts";
import { ProxyError } from "../../protocol/proxy_error.ts";
import { abortable, within } from "../../util/abortable.ts";
import { FrameSender } from "./frame_sender.ts";
import { SHARED_READ_BUFFER } from "./shared_read_buffer.ts";
import { passPausesToTcp } from "./tls_pause.ts";

const HANDSHAKE_MS = 5000;
const OPTIONS = {
  // Frames are deflated with the whole window, so the server is not offered a smaller one.
  perMessageDeflate: { clientMaxWindowBits: false as never },
  maxPayload: LIMITS.eventLength,
  // Bytes that are not UTF-8 are replaced when they are decoded, as they are on HTTP.
  skipUTF8Validation: true,
  onread: SHARED_READ_BUFFER,
};

/** An open WebSocket, with the reply that opened it. */
export interface Handshake {
  socket: WebSocket;
  response: IncomingMessage;
  sender: FrameSender;
}

/** `fetch` obeys `HTTPS_PROXY` by itself. A socket that could not read that variable might go around the proxy. */
export function canOpenSockets(): boolean {
  return Deno.permissions.querySync({ name: "env" }).state === "granted";
}

async function agentFor(url: string): Promise<Agent | undefined> {
  const { getProxyForUrl } = await import("proxy-from-env");
  const proxy: string = getProxyForUrl(url);
  if (!proxy) return undefined;
  if (!/^https?:/.test(proxy)) throw new ProxyError(426, "Only an HTTP proxy can carry a WebSocket.");
  const { HttpsProxyAgent } = await import("https-proxy-agent");
  // A proxy that is named without a scheme speaks plain HTTP, as it does for `fetch`.
  const isNamedBare = !Object.values(Deno.env.toObject()).includes(proxy);
  return new HttpsProxyAgent(isNamedBare ? proxy.replace(/^https:/, "http:") : proxy);
}

/** Upgrades a `GET` of an HTTP URL. A refusal is thrown as an error with its status. */
export async function shakeHands(
  url: string,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<Handshake> {
  // @ts-types="@types/ws"
  const [ws, agent] = await Promise.all([import("ws"), agentFor(url)]);
  const socket = new ws.WebSocket(url, { ...OPTIONS, headers, agent });
  const opening = new Promise<Handshake>((resolve, reject) => {
    socket.on("error", reject)
      .once(
        "unexpected-response",
        (_, { statusCode }) => reject(new ProxyError(statusCode!, "The upgrade was refused.")),
      )
      .once("upgrade", (response) => {
        passPausesToTcp(response.socket);
        const sender = new FrameSender(response, Reflect.get(ws, "Sender"));
        socket.once("open", () => resolve({ socket, response, sender }));
      });
  });
  try {
    const handshake = await within(HANDSHAKE_MS, abortable(opening, signal));
    if (!handshake) throw new ProxyError(504, "The upgrade was not answered.");
    return handshake;
  } catch (error) {
    socket.terminate();
    throw error;
  }
}
