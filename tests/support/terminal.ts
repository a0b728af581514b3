import { assert } from "@std/assert";
import { join } from "node:path";
import { CLAUDE_FOLDER, proxyVariables, QUIET } from "./claude_code.ts";
import { pause, until } from "./proxy.ts";
import { CLI, findProgram, type Sandbox } from "./sandbox.ts";
import { text } from "./script.ts";
import type { Responder } from "./upstream.ts";

const TMUX = findProgram("tmux");
let opened = 0;

/** The options of a test that needs a terminal. */
export const inTerminal = { ignore: !TMUX };

/** Leaves to `main` only the conversation itself, and answers the requests without tools, as for a session's title. */
export function withSideRequests(main: Responder): Responder {
  return (body, request) => body.tools ? main(body, request) : { items: [text('{"title":"A session"}')] };
}

/** Runs a command in a tmux server of its own, whose socket is in the sandbox. */
async function openTerminal(sandbox: Sandbox, command: string[], env: Record<string, string>) {
  // A socket's path has a short limit, so it is given from the working folder.
  const socket = `../tmux-${++opened}`;
  async function tmux(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await sandbox.spawn(
      [TMUX!, "-u", "-S", socket, "-f", "/dev/null", ...args],
      env,
    )
      .done;
    assert(code === 0, stderr);
    return stdout;
  }
  // The shell outlives the command, so that what it printed last can be read.
  const script = 'trap : INT; "$@"; echo "[ended with $?]"; read _';
  await tmux("new-session", "-d", "-x", "160", "-y", "100", "sh", "-c", script, "sh", ...command);

  const screen = () => tmux("capture-pane", "-p", "-J", "-S", "-");
  const press = (...keys: string[]) => tmux("send-keys", ...keys);
  async function waitFor(pattern: RegExp): Promise<string> {
    let shown = "";
    await until(async () => pattern.test(shown = await pause(50).then(screen))).catch(() => {});
    assert(pattern.test(shown), `No ${pattern} on the screen:\n${shown.trimEnd()}`);
    return shown;
  }
  /** Types a line, and presses Enter once it shows. Keys that come together would count as a paste. */
  async function enter(line: string): Promise<void> {
    const before = await screen();
    await press("-l", line);
    await until(async () => await pause(100).then(screen) !== before);
    await press("Enter");
  }
  /** A dialog takes no keys for a moment after it has opened. */
  async function pressUntil(key: string, pattern: RegExp): Promise<string> {
    for (let tries = 0; tries < 40 && !pattern.test(await screen()); tries++) await press(key).then(() => pause(250));
    return await waitFor(pattern);
  }
  const hasEnded = /\[ended with \d+\]/;

  return {
    screen,
    /** Presses keys by tmux's names for them, such as `Down` or `Escape`. */
    press,
    pressUntil,
    enter,
    /** Returns the screen, with what has scrolled off it, once it matches. */
    waitFor,
    /** Leaves Claude Code as a user would, and returns the screen. */
    exit: () => enter("/exit").then(() => waitFor(hasEnded)),
    async [Symbol.asyncDispose]() {
      // What still runs would write into the sandbox while that is being removed.
      await pressUntil("C-c", hasEnded).finally(() => tmux("kill-server"));
    },
  };
}

async function openSession(sandbox: Sandbox, command: string[], env: Record<string, string>) {
  const state = { hasCompletedOnboarding: true, projects: { [sandbox.work]: { hasTrustDialogAccepted: true } } };
  sandbox.write(".claude.json", JSON.stringify(state));
  const own = { ...QUIET, PATH: `${CLAUDE_FOLDER}:/usr/bin:/bin`, LANG: "C.UTF-8" };
  const terminal = await openTerminal(sandbox, command, { ...own, ...env });
  try {
    await terminal.waitFor(/^❯/m);
  } catch (error) {
    await terminal[Symbol.asyncDispose]();
    throw error;
  }
  return terminal;
}

/** The real interactive Claude Code on a proxy, once it shows its prompt. */
export function openClaudeCode(sandbox: Sandbox, url: string, args: string[] = [], env = {}) {
  return openSession(sandbox, [join(CLAUDE_FOLDER, "claude"), ...args], { ...proxyVariables(url), ...env });
}

/** The same through `thinkthrough claude`. */
export function openLauncher(sandbox: Sandbox, args: string[], env = {}) {
  return openSession(sandbox, [...CLI, "claude", ...args], env);
}
