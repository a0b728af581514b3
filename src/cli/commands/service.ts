import { existsSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { env, folders } from "../../config/environment.ts";
import { readSettings, secretVariables, type Settings } from "../../config/settings.ts";
import { chooseUpstreamsToServe, type Upstreams } from "../choose_upstreams.ts";
import { ownCommand } from "../own_command.ts";
import { serviceManager } from "../service/managers.ts";
import { restoreRun, savedRunPath, saveRun } from "../service/saved_run.ts";
import { addressOf, readServeSettings, serve, type ServeFlags } from "./serve.ts";
import { sleep } from "../../util/sleep.ts";

/** The variables that the proxy reads once it runs. A proxy's URL may hold a password. */
const SAVED = /^(THINKTHROUGH_(?!HOME$|STD$)\w+|OPENAI_BASE_URL|(HTTPS?|ALL|NO)_PROXY)$/i;
/** Those that Deno reads as it starts. */
const FOR_DENO = ["DENO_DIR", "DENO_CERT", "DENO_TLS_CA_STORE"];
const START_MS = 10_000;

/** Gives what went wrong, or nothing. */
async function failureOf([program, ...args]: string[]): Promise<string | undefined> {
  try {
    const { success, stderr } = await new Deno.Command(program, { args }).output();
    return success
      ? undefined
      : `\`${[program, ...args].join(" ")}\` failed: ${new TextDecoder().decode(stderr).trim()}`;
  } catch {
    return `${program} cannot be run.`;
  }
}

function logPath(): string {
  return join(folders().home, "service.log");
}

async function answers(url: string): Promise<boolean> {
  const reply = await fetch(`${url}/health`, { signal: AbortSignal.timeout(1000) }).catch(() => undefined);
  return await reply?.text() === '{"status":"ok"}';
}

/** A key is kept only if an upstream uses it. */
function variablesToSave(settings: Settings, { all }: Upstreams): Record<string, string> {
  const key = env("OPENAI_API_KEY");
  const usesKey = all.some(({ upstream }) => upstream.apiKey === key);
  const named = [...secretVariables(settings), ...usesKey ? ["OPENAI_API_KEY"] : []];
  return Object.fromEntries(
    Object.entries(Deno.env.toObject()).filter(([name]) => SAVED.test(name) || named.includes(name)),
  );
}

/** Has `serve` run with these flags, and with the variables of this shell, from now on and after each login. */
export async function install(flags: ServeFlags): Promise<void> {
  const manager = serviceManager();
  const settings = readServeSettings(flags);
  const upstreams = await chooseUpstreamsToServe(settings);
  const missing = upstreams.all.find((each) => each.missing)?.missing;
  if (missing) throw new Error(missing);

  const { home, codexHome } = folders();
  const forDeno = FOR_DENO.flatMap((name) =>
    env(name) ? [[name, name.endsWith("STORE") ? env(name) : resolve(env(name)!)]] : []
  );
  const variables = { THINKTHROUGH_HOME: home, CODEX_HOME: codexHome, NO_COLOR: "1", ...Object.fromEntries(forDeno) };
  const service = { command: [...ownCommand(), "service", "run"], variables, logPath: logPath() };
  const saved = variablesToSave(settings, upstreams);
  await saveRun({ flags: { ...flags }, variables: saved });
  if (existsSync(manager.path)) await failureOf(manager.stop);
  mkdirSync(dirname(manager.path), { recursive: true });
  Deno.writeTextFileSync(manager.path, manager.describe(service));
  console.log(`Wrote ${manager.path}.`);
  console.log(`Its flags and variables are in ${savedRunPath()}: ${Object.keys(saved).join(", ") || "no variables"}.`);

  for (const command of manager.start) {
    const failure = await failureOf(command);
    if (failure) throw new Error(`The service was written, but not started. ${failure}`);
  }
  const url = addressOf(settings);
  for (const deadline = Date.now() + START_MS; !await answers(url); await sleep(200)) {
    if (Date.now() > deadline) throw new Error(`The service does not answer on ${url}. See ${manager.log(service)}`);
  }
  console.log(`thinkthrough is listening on ${url}. Its log says how to connect: ${manager.log(service)}`);
}

export async function uninstall(): Promise<void> {
  const { path, stop, check } = serviceManager();
  if (!existsSync(path)) return console.log("The service is not installed.");
  const failure = await failureOf(stop);
  if (failure && !await failureOf(check)) throw new Error(failure);
  for (const file of [path, savedRunPath()]) rmSync(file, { force: true });
  console.log("The service is stopped and removed.");
}

/** Returns the exit code, which is 0 only if the service runs and answers. */
export async function status(): Promise<number> {
  const manager = serviceManager();
  if (!existsSync(manager.path)) return (console.log("The service is not installed."), 1);
  const url = addressOf(readSettings(restoreRun()));
  const isRunning = !await failureOf(manager.check);
  const isWell = isRunning && await answers(url);
  const state = isWell
    ? `runs, and answers on ${url}`
    : isRunning
    ? `does not answer on ${url}`
    : "is installed, but does not run";
  console.log(`The service ${state}.\nFile: ${manager.path}\nLog: ${manager.log({ logPath: logPath() })}`);
  return isWell ? 0 : 1;
}

/** What the service manager starts. */
export function run(): Promise<void> {
  return serve({ auth: true, ...restoreRun() });
}
