import { ProxyError } from "../protocol/proxy_error.ts";
import { isObject, type JsonObject, tryParseJson } from "../util/json.ts";
import { changeFile, readIfPresent } from "./private_file.ts";
import { sleep } from "../util/sleep.ts";

/** The tokens of a plan login. */
export interface Tokens {
  accessToken: string;
  refreshToken: string;
  accountId?: string;
  isFedramp?: boolean;
  /** In seconds since the epoch. */
  expiresAt?: number;
}

/** What the token endpoint issues. */
export interface Grant {
  access_token: string;
  refresh_token?: string;
  id_token?: string;
  expires_in?: number;
}

/** What differs between the two kinds of login: the file's form, and the request that refreshes it. */
export interface Login {
  path: string;
  authUrl: string;
  /** How the user gets a new one. */
  signIn: string;
  /** The file's tokens, or why it holds none. */
  tokens(file: JsonObject): Tokens | string;
  requestRefresh(file: JsonObject, tokens: Tokens, signal: AbortSignal): Promise<Response>;
  /** The file with new tokens and all else kept. */
  withGrant(file: JsonObject, grant: Grant): JsonObject;
}

/** A 401 that says how to sign in. */
export function loginError(login: Login, problem: string, code = "not_signed_in"): ProxyError {
  return new ProxyError(401, `${problem} ${login.signIn}`, { code });
}

/** The Codex CLI rewrites its file in place, so one that does not parse gets this long to become whole. */
const REREADS_MS = [20, 50, 200];

interface Reading {
  text: string;
  file: JsonObject;
  tokens?: Tokens | string;
}

/** A login's file is read for every request, but parsed only when it has changed. */
const lastRead = new WeakMap<Login, Reading>();

/** What the login's file holds, or `undefined` if there is none. */
async function read(login: Login): Promise<Reading | undefined> {
  for (const wait of REREADS_MS) {
    let text: string | undefined;
    try {
      text = readIfPresent(login.path);
    } catch (error) {
      throw loginError(login, `${login.path} cannot be read (${(error as Error).name}). Check its permissions.`);
    }
    if (text === undefined) return undefined;
    if (text === lastRead.get(login)?.text) return lastRead.get(login);
    const file = tryParseJson(text);
    if (isObject(file)) return lastRead.set(login, { text, file }).get(login);
    await sleep(wait);
  }
  throw loginError(login, `${login.path} is not valid JSON: it is damaged or half written.`);
}

/** The login's file, or `undefined` if there is none. */
export async function readLoginFile(login: Login): Promise<JsonObject | undefined> {
  return (await read(login))?.file;
}

/** The login's tokens, or why there are none. Throws if its file is there but cannot be used. */
export async function findTokens(login: Login): Promise<Tokens | string> {
  const reading = await read(login);
  return reading ? reading.tokens ??= login.tokens(reading.file) : login.tokens({});
}

/** Changes the login's file under its lock. `change` returns the new content, or `undefined` to leave it. */
export function changeLoginFile(
  login: Login,
  change: () => Promise<JsonObject | undefined>,
  signal?: AbortSignal,
): Promise<void> {
  return changeFile(login.path, async () => {
    const file = await change();
    return file && `${JSON.stringify(file, null, 2)}\n`;
  }, signal);
}
