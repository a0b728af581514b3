import { Command } from "commander";
import { NAME, VERSION } from "../util/version.ts";
import { collect, withProxyFlags, withServeFlags } from "./proxy_flags.ts";
import { addReportCommands } from "./report_commands.ts";

/** Runs the command that the arguments name, and returns its exit code. Each is loaded only when it runs. */
export async function run(args: string[]): Promise<number> {
  let code = 0;
  const program = new Command(NAME)
    .description("Serves Anthropic's Messages API on top of Codex, with exact thinking-token counts.")
    .version(VERSION)
    .enablePositionalOptions()
    .showHelpAfterError("Add --help for the commands and their options.");

  withServeFlags(program.command("serve").description("run the proxy"))
    .version(VERSION)
    .action(async (flags) => await (await import("./commands/serve.ts")).serve(flags));

  withProxyFlags(program.command("claude").description("run Claude Code on a private proxy"))
    .option("--keep-env <name>", "pass a variable on though it holds a secret of the proxy's; repeatable", collect)
    .argument("[args...]", "passed to Claude Code, as is every option not listed here and all after --")
    .allowUnknownOption()
    .action(async (rest, flags) => void (code = await (await import("./commands/claude.ts")).claude(rest, flags)));

  program.command("demo").description("show the proxy at work on a scripted upstream, with no account")
    .action(async () => await (await import("./commands/demo.ts")).demo());

  program.command("login").description("sign in with ChatGPT")
    .option("--no-browser", "only print the address")
    .option("--new-account", "sign in to another account or workspace than the saved one")
    .action(async (flags) => await (await import("./commands/login.ts")).login(flags));

  program.command("logout").description("revoke and delete the ChatGPT sign-in")
    .action(async () => await (await import("./commands/login.ts")).logout());

  withProxyFlags(program.command("doctor").description("check the set-up, with one tiny real request"))
    .action(async (flags) => void (code = await (await import("./commands/doctor.ts")).doctor(flags)));

  withServeFlags(program.command("config").description("show the settings in effect, and where each came from"))
    .action(async (flags) => await (await import("./commands/config.ts")).config(flags));

  const service = program.command("service").description("keep `serve` running, by systemd or launchd");
  withServeFlags(service.command("install").description("run `serve` with these flags, now and after each login"))
    .action(async (flags) => await (await import("./commands/service.ts")).install(flags));
  service.command("uninstall").description("stop and remove the service")
    .action(async () => await (await import("./commands/service.ts")).uninstall());
  service.command("status").description("say whether the service runs and answers")
    .action(async () => void (code = await (await import("./commands/service.ts")).status()));
  service.command("run", { hidden: true }).action(async () => await (await import("./commands/service.ts")).run());

  addReportCommands(program);

  await program.parseAsync(args, { from: "user" });
  return code;
}
