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
