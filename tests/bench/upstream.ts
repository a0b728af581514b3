// The benchmark's upstream writes HTTP by hand. A web server would cost more per event than the proxies under test,
// and so would set their pace.

import { createServer, type Server, type Socket } from "node:net";
import { sse, text, upstreamEvents } from "../support/script.ts";
import type { Workload } from "./workloads.ts";

const PACE_MS = 15;
const HEAD = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
const END = "0\r\n\r\n";

const chunk = (data: string): string => `${Buffer.byteLength(data).toString(16)}\r\n${data}\r\n`;

const frame = upstreamEvents({ items: [text(["@"])] });
const deltaAt = frame.findIndex((event) => event.delta);
const [beforeStamp, afterStamp] = sse([frame[deltaAt]]).split("@");

/** Sends a delta every 15 ms, each holding its time of leaving. With `setInterval`, streams would fall into step. */
function pace(socket: Socket, count: number): void {
  const stamps: string[] = [];
  const start = performance.now() + Math.random() * PACE_MS;
  const wait = (): unknown =>
    setTimeout(tick, Math.max(1, Math.ceil(start + (stamps.length + 1) * PACE_MS - performance.now())));
  function tick(): void {
    stamps.push(`${performance.now().toFixed(3)} `);
    socket.write(chunk(beforeStamp + stamps.at(-1) + afterStamp));
    if (stamps.length < count) wait();
    else socket.write(chunk(sse(frame.slice(deltaAt + 1)).replaceAll("@", stamps.join(""))) + END);
  }
  socket.write(HEAD + chunk(sse(frame.slice(0, deltaAt))));
  wait();
}

/** Answers every `/responses` call with the reply of the workload that `current` names, an HTTP chunk an event. */
export function startUpstream(port: number, current: () => Workload): Server {
  const replies = new Map<Workload, Buffer>();
  const answer = (socket: Socket, head: string): void => {
    const workload = current();
    if (!/^POST \S*\/responses /.test(head)) socket.write("HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n");
    else if (workload.pacedDeltas) pace(socket, workload.pacedDeltas);
    else {
      const build = (): Buffer => Buffer.from(HEAD + workload.events.map(chunk).join("") + END);
      socket.write(replies.getOrInsertComputed(workload, build));
    }
  };
  return createServer({ noDelay: true }, (socket) => {
    let head = "";
    let missing = 0;
    socket.on("error", () => socket.destroy()).on("data", (data: Buffer) => {
      if (missing === 0) {
        head = data.toString("latin1", 0, data.indexOf("\r\n\r\n") + 4);
        missing = head.length + Number(head.match(/content-length: (\d+)/i)?.[1] ?? 0);
      }
      missing -= data.length;
      if (missing === 0) answer(socket, head);
    });
  }).listen({ host: "127.0.0.1", port, backlog: 1024 });
}
