// What each system's service manager needs: the file that describes the service, and the commands that drive it.

import { join } from "node:path";
import { env, userHome } from "../../config/environment.ts";

/** What the manager is to run. None of it is secret. */
export interface Service {
  command: string[];
  variables: Record<string, string>;
  logPath: string;
}

export interface ServiceManager {
  /** Where the description goes. */
  path: string;
  describe(service: Service): string;
  /** Commands, in the order in which they are run. */
  start: string[][];
  stop: string[];
  /** Succeeds while the service is loaded and running. */
  check: string[];
  /** How to read the log. */
  log(service: Pick<Service, "logPath">): string;
}

/** A refresh of the login that is under way is awaited for up to five minutes. */
const STOP_SECONDS = 330;

/** One word of a unit file, in which `%` would begin a specifier. */
function toUnitWord(text: string): string {
  return JSON.stringify(text).replaceAll("%", "%%");
}

export function systemd(): ServiceManager {
  const unit = "thinkthrough.service";
  const systemctl = (...args: string[]): string[] => ["systemctl", "--user", ...args];
  return {
    path: join(env("XDG_CONFIG_HOME") ?? join(userHome(), ".config"), "systemd/user", unit),
    // The colon before the command keeps a `$` in its words from being read as a variable.
    describe: ({ command, variables }) =>
      [
        "[Unit]",
        "Description=thinkthrough, the Messages API on top of Codex",
        "",
        "[Service]",
        `ExecStart=${[`:${command[0]}`, ...command.slice(1)].map(toUnitWord).join(" ")}`,
        ...Object.entries(variables).map(([name, value]) => `Environment=${toUnitWord(`${name}=${value}`)}`),
        "Restart=on-failure",
        "RestartSec=5",
        `TimeoutStopSec=${STOP_SECONDS}`,
        "",
        "[Install]",
        "WantedBy=default.target",
        "",
      ].join("\n"),
    start: [systemctl("daemon-reload"), systemctl("enable", unit), systemctl("restart", unit)],
    stop: systemctl("disable", "--now", unit),
    check: systemctl("is-active", "--quiet", unit),
    log: () => `journalctl --user -u ${unit}`,
  };
}

function toXml(value: unknown): string {
  const escaped = (text: string): string => text.replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`);
  if (typeof value === "string") return `<string>${escaped(value)}</string>`;
  if (typeof value === "number") return `<integer>${value}</integer>`;
  if (typeof value === "boolean") return `<${value}/>`;
  if (Array.isArray(value)) return `<array>${value.map(toXml).join("")}</array>`;
  const members = Object.entries(value as object).map(([key, member]) =>
    `<key>${escaped(key)}</key>${toXml(member)}\n`
  );
  return `<dict>\n${members.join("")}</dict>`;
}

export function launchd(userId: number): ServiceManager {
  const label = "thinkthrough";
  const path = join(userHome(), "Library/LaunchAgents", `${label}.plist`);
  const domain = `gui/${userId}`;
  return {
    path,
    describe({ command, variables, logPath }): string {
      const agent = {
        Label: label,
        ProgramArguments: command,
        EnvironmentVariables: variables,
        RunAtLoad: true,
        KeepAlive: { SuccessfulExit: false },
        ExitTimeOut: STOP_SECONDS,
        StandardOutPath: logPath,
        StandardErrorPath: logPath,
      };
      return `<?xml version="1.0" encoding="UTF-8"?>\n<plist version="1.0">${toXml(agent)}</plist>\n`;
    },
    start: [["launchctl", "bootstrap", domain, path]],
    stop: ["launchctl", "bootout", `${domain}/${label}`],
    check: ["launchctl", "print", `${domain}/${label}`],
    log: ({ logPath }) => logPath,
  };
}

export function serviceManager(): ServiceManager {
  if (Deno.build.os === "linux") return systemd();
  if (Deno.build.os === "darwin") return launchd(Deno.uid()!);
  throw new Error("`service` needs systemd or launchd. On this system, have `thinkthrough serve` started at login.");
}
