import { connect, createServer, type Socket } from "node:net";

export const ROUND_TRIP_MS = 40;
/** 20 Mbit/s. */
export const UP_BYTES_PER_MS = 2500;
/** A new connection first takes a round trip for TCP and one for TLS. */
const CONNECT_MS = 2 * ROUND_TRIP_MS;

/** Writes each chunk at its time, in order. */
function delayed(to: Socket, timeOf: (bytes: number) => number): (chunk?: Buffer) => void {
  let last = Promise.resolve();
  return (chunk) => {
    const at = timeOf(chunk?.length ?? 0);
    last = last.then(async () => {
      const early = at - performance.now();
      if (early > 0) await new Promise((resolve) => setTimeout(resolve, early));
      if (chunk) to.write(chunk);
      else to.end();
    });
  };
}

/** A home line between two loopback ports. All connections share the upload, and the download is not limited. */
export function startSlowLine(port: number, farPort: number) {
  const state = { isSlow: true, uploaded: 0 };
  const sockets = new Set<Socket>();
  let freeAt = 0;
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: "127.0.0.1", port: farPort, noDelay: true });
    const openAt = performance.now() + CONNECT_MS;
    const up = delayed(far, (bytes) => {
      state.uploaded += bytes;
      if (!state.isSlow) return 0;
      freeAt = Math.max(freeAt, performance.now()) + bytes / UP_BYTES_PER_MS;
      return Math.max(freeAt, openAt + bytes / UP_BYTES_PER_MS) + ROUND_TRIP_MS / 2;
    });
    const down = delayed(near, () => state.isSlow ? performance.now() + ROUND_TRIP_MS / 2 : 0);
    near.on("data", up).on("close", () => up());
    far.on("data", down).on("close", () => down());
    for (const socket of [near, far]) sockets.add(socket.on("error", () => {}));
  }).listen({ host: "127.0.0.1", port });
  return {
    state,
    async [Symbol.asyncDispose]() {
      for (const socket of sockets) socket.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
