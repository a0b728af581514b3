// The benchmark's upstream writes HTTP and WebSocket frames by hand. A web server would cost more per event than the
// proxies under test, and so would set their pace.

import { hash } from "node:crypto";
import { createServer, type Server, type Socket } from "node:net";
import { constants, deflateRawSync } from "node:zlib";
import { sse, text, upstreamEvents } from "../support/script.ts";
import type { Workload } from "./workloads.ts";

const PACE_MS = 15;
const STAMP_LENGTH = 12;
const WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/** How a reply goes over the wire. `event` gets one server-sent event. */
export interface Framing {
  head: string;
  event(event: string): Buffer;
  end: string;
}

function toFrame(firstByte: number, payload: Buffer): Buffer {
  const { length } = payload;
  const head = length < 126
    ? [length]
    : length < 65_536
    ? [126, length >> 8, length]
    : [127, 0, 0, 0, 0, length >> 24, length >> 16, length >> 8, length];
  return Buffer.concat([Buffer.from([firstByte, ...head]), payload]);
}

const dataOf = (event: string) => Buffer.from(event.slice(event.indexOf("\ndata: ") + 7, -2));

/** A delta that is made on the spot is only wrapped as a stored block, which spares the driver a compressor. */
function deflate(data: Buffer): Buffer {
  if (data.length > 255) return deflateRawSync(data, { finishFlush: constants.Z_SYNC_FLUSH }).subarray(0, -4);
  return Buffer.concat([Buffer.from([0, data.length, 0, ~data.length, 255]), data, Buffer.of(0)]);
}

const HTTP: Framing = {
  head: "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
  event: (event) => Buffer.from(`${Buffer.byteLength(event).toString(16)}\r\n${event}\r\n`),
  end: "0\r\n\r\n",
};
export const PLAIN_FRAMES: Framing = { head: "", event: (event) => toFrame(0x81, dataOf(event)), end: "" };
const DEFLATED_FRAMES: Framing = { head: "", event: (event) => toFrame(0xc1, deflate(dataOf(event))), end: "" };

export function toBytes({ head, event, end }: Framing, events: string[]): Buffer {
  return Buffer.concat([Buffer.from(head), ...events.map(event), Buffer.from(end)]);
}

const paced = upstreamEvents({ items: [text(["@"])] }).map((event) => sse([event]));
const deltaAt = paced.findIndex((event) => event.includes("output_text.delta"));

/** The paced streams, by the millisecond of the pace in which they send. A timer for each would cost too much. */
const slots = Array.from({ length: PACE_MS }, () => new Set<() => void>());
let lastMs = 0;
let ticking: ReturnType<typeof setTimeout> | undefined;

function tick(): void {
  for (const now = Math.floor(performance.now()); lastMs < now;) for (const send of slots[++lastMs % PACE_MS]) send();
  ticking = slots.some(({ size }) => size > 0) ? setTimeout(tick, 1) : undefined;
}

/** Sends a delta every 15 ms, each holding its time of leaving. */
function pace(socket: Socket, framing: Framing, count: number): void {
  const stamps: string[] = [];
  const slot = slots[Math.floor(Math.random() * PACE_MS)];
  const blank = "@".repeat(STAMP_LENGTH);
  const [before, after] = framing.event(paced[deltaAt].replace("@", blank)).toString("latin1").split(blank);
  function send(): void {
    stamps.push(`${performance.now().toFixed(3)} `.padStart(STAMP_LENGTH, "0"));
    socket.write(before + stamps.at(-1) + after, "latin1");
    if (stamps.length < count) return;
    slot.delete(send);
    const rest = paced.slice(deltaAt + 1).map((event) => event.replaceAll("@", stamps.join("")));
    socket.write(toBytes({ ...framing, head: "" }, rest));
  }
  socket.write(toBytes({ ...framing, end: "" }, paced.slice(0, deltaAt)));
  slot.add(send);
  if (ticking === undefined) [lastMs, ticking] = [Math.floor(performance.now()), setTimeout(tick, 1)];
}

/** The length of the client's frame that starts here. */
function frameLength(data: Buffer): number {
  const short = data[1] & 127;
  return short < 126 ? 6 + short : short === 126 ? 8 + data.readUInt16BE(2) : 14 + data.readUInt32BE(6);
}

function accept(head: string): string {
  const proof = hash("sha1", head.match(/sec-websocket-key: (\S+)/i)![1] + WEBSOCKET_GUID, "base64");
  return "HTTP/1.1 101 Switching Protocols\r\nupgrade: websocket\r\nconnection: upgrade\r\n" +
    `sec-websocket-accept: ${proof}\r\nsec-websocket-extensions: permessage-deflate\r\n\r\n`;
}

/**
 * Answers every request with the reply of the workload that `current` names, an HTTP chunk or a frame an event.
 * It takes compressed frames on every WebSocket, and compresses its own on those under `/deflate`.
 */
export function startUpstream(port: number, current: () => Workload): Server {
  const replies = new Map<Framing, Map<Workload, Buffer>>();
  function answer(socket: Socket, framing: Framing): void {
    const workload = current();
    if (workload.pacedDeltas) return pace(socket, framing, workload.pacedDeltas);
    const build = (): Buffer => toBytes(framing, workload.events);
    socket.write(replies.getOrInsert(framing, new Map()).getOrInsertComputed(workload, build));
  }
  return createServer({ noDelay: true }, (socket) => {
    let [head, missing, framing] = ["", 0, HTTP];
    socket.on("error", () => socket.destroy()).on("data", (data: Buffer) => {
      // A ping has six bytes, and the reply that follows it is answer enough.
      if (missing === 0 && framing !== HTTP && data[0] === 0x89) data = data.subarray(6);
      if (data.length === 0) return;
      if (missing === 0 && framing !== HTTP) missing = frameLength(data);
      if (missing === 0) {
        head = data.toString("latin1", 0, data.indexOf("\r\n\r\n") + 4);
        missing = head.length + Number(head.match(/content-length: (\d+)/i)?.[1] ?? 0);
      }
      missing -= data.length;
      if (missing > 0) return;
      if (framing !== HTTP || /^POST \S*\/(responses|messages)[ ?]/.test(head)) answer(socket, framing);
      else if (!/upgrade: websocket/i.test(head)) socket.write("HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n");
      else {
        framing = head.includes("/deflate/") ? DEFLATED_FRAMES : PLAIN_FRAMES;
        socket.write(accept(head));
      }
    });
  }).listen({ host: "127.0.0.1", port, backlog: 1024 });
}
