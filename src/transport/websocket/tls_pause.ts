import type { Socket } from "node:net";

/** The part of Deno's `TLSSocket` that leads to the TCP connection beneath it, while that is open. */
interface OverTcp {
  _handle?: { _nativeTcpHandle?: { readStart(): number; readStop(): number } | null } | null;
}

/**
 * Makes a pause of a TLS socket reach its sender. By itself, Deno only stops handing over what it has decrypted. It goes
 * on reading, and keeps all of that in memory. A plain socket is not affected.
 */
export function passPausesToTcp(socket: Socket & OverTcp): void {
  // A `resume` event comes a tick late, when the socket may be paused again.
  function follow(): void {
    const tcp = socket._handle?._nativeTcpHandle;
    if (socket.isPaused()) tcp?.readStop();
    else tcp?.readStart();
  }
  socket.on("pause", follow).on("resume", follow);
}
