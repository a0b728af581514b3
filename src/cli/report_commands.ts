import { type Command, Option } from "commander";
import type { Grouping } from "../ledger/report.ts";
import { withProxyFlags } from "./proxy_flags.ts";

const GROUPINGS: Grouping[] = [
  "day",
  "hour",
  "model",
  "effort",
  "project",
  "conversation",
  "agent",
  "purpose",
  "upstream",
  "miss",
  "error",
];

function withSelectionFlags(command: Command): Command {
  return command
    .option("--since <when>", "the first day, as 2027-01-31, today or 7d, or a time, as 5h or 2027-01-31T14:00")
    .option("--until <when>", "the last day, or a time")
    .option("--model <name>", "only the requests that this model answered")
    .option("--project <folder>", "only those from this folder: a path, such as ., or its last name")
    .option("--conversation <id>", "only those of this conversation; the start of its id will do");
}

/** Adds the commands that answer from the ledger. */
export function addReportCommands(program: Command): void {
  withProxyFlags(program.command("status").description("show what is left of the quota, and what is running"))
    .option("--json", "print JSON")
    .action(async (flags) => await (await import("./commands/status.ts")).status(flags));

  withSelectionFlags(program.command("usage").description("show where the tokens went, and what they cost"))
    .addOption(new Option("--by <key>", "what a row stands for").choices(GROUPINGS).default("day"))
    .addOption(new Option("--json", "print JSON").conflicts(["csv", "html"]))
    .addOption(new Option("--csv", "print CSV").conflicts("html"))
    .option("--html <file>", "write a page of charts")
    .action(async (flags) => await (await import("./commands/usage.ts")).usage(flags));

  withSelectionFlags(program.command("requests").description("list single requests, with their cache misses"))
    .option("-n, --limit <count>", "how many of the latest to list (default: 20, or a whole conversation)")
    .option("--misses", "only those that missed the cache")
    .option("-f, --follow", "go on to list requests as they run and end")
    .option("--json", "print a line of JSON for each")
    .action(async (flags) => await (await import("./commands/requests.ts")).requests(flags));

  program.command("dashboard").description("open a live page of quota, cost and requests")
    .option("--port <number>", "the port to listen on, at 127.0.0.1 (default: a free one)")
    .option("--no-browser", "only print the link")
    .action(async (flags) => await (await import("./commands/dashboard.ts")).dashboard(flags));

  program.command("statusline").description("print one line of quota and cost, for Claude Code's status bar")
    .action(async () => await (await import("./commands/statusline.ts")).statusline());
}
