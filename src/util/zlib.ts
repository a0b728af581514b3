import process from "node:process";

/** It takes some 25 ms to load, so start-up does not wait for it. */
export function zlib(): typeof import("node:zlib") {
  return process.getBuiltinModule("node:zlib");
}
