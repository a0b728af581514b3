import { type Command, Option } from "commander";

/** Adds the commands that answer from the ledger. */
export function addReportCommands(program: Command): void {
  program.command("usage").description("show where the tokens went")
    .addOption(
      new Option("--by <key>", "what a row stands for").choices(["day", "model", "conversation", "effort"])
        .default("day"),
    )
    .option("--since <when>", "the first day, as 2027-01-31, today or 7d, or a time")
    .option("--until <when>", "the last day, or a time")
    .addOption(new Option("--json", "print JSON").conflicts(["csv", "html"]))
    .addOption(new Option("--csv", "print CSV").conflicts("html"))
    .option("--html <file>", "write a page of charts")
    .action(async (flags) => await (await import("./commands/usage.ts")).usage(flags));
}
