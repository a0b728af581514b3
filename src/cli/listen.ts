/** Serves in silence, or throws an error that names the cause. `flags` are those by which the user chose the address. */
export function listen(
  { hostname, port }: { hostname: string; port: number },
  flags: string,
  handler: Deno.ServeHandler,
): Deno.HttpServer<Deno.NetAddr> {
  try {
    return Deno.serve({ hostname, port, onListen(): void {} }, handler);
  } catch (cause) {
    const problem = cause instanceof Deno.errors.AddrInUse
      ? `Port ${port} is already in use, perhaps by another thinkthrough. Stop that, or choose another with --port.`
      : `Cannot listen on ${hostname}, port ${port}: ${(cause as Error).message}. Check ${flags}.`;
    throw new Error(problem, { cause });
  }
}
