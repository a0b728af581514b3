import process from "node:process";

let loaded: typeof import("node:zlib") | undefined;

/** In a bare process or worker it takes some 25 ms to load, so it is loaded at its first use. */
export function zlib(): typeof import("node:zlib") {
  return loaded ??= process.getBuiltinModule("node:zlib");
}
