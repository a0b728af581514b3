import type { Command } from "commander";

/** Makes a flag repeatable. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Adds the flags of every command that calls the upstream. */
export function withProxyFlags(command: Command): Command {
  return command
    .option("--route <name>", "chatgpt, codex or api (default: the first with credentials)")
    .option("--upstream <url>", "the Responses server; implies the api route")
    .option("--transport <name>", "auto, http or websocket (default: auto)")
    .option("--model <name>", "the model for Claude's Opus and Sonnet names")
    .option("--small-model <name>", "the model for Claude's Haiku names")
    .option("--header <line>", 'a header for the upstream, as "Name: value"; repeatable', collect)
    .option("--no-ledger", "record no usage");
}

/** Adds those, and the flags of a proxy that listens for other programs. */
export function withServeFlags(command: Command): Command {
  return withProxyFlags(command)
    .option("--port <number>", "the port to listen on (default: 8163)")
    .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
    .option("--no-auth", "ask for no client key; loopback only")
    .option("--allow-origin <origin>", "a web origin that may call the proxy; repeatable", collect)
    .option("--grace <seconds>", "how long replies in flight get at shutdown (default: 10)");
}
