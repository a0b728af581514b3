import * as v from "valibot";
import { fromNetworkError } from "../transport/errors.ts";
import type { CredentialsProvider } from "../transport/upstream.ts";
import { ProxyError, shuttingDown } from "../protocol/proxy_error.ts";
import { isObject, type JsonObject } from "../util/json.ts";
import {
  changeLoginFile,
  findTokens,
  type Grant,
  type Login,
  loginError,
  readLoginFile,
  type Tokens,
} from "./login.ts";
import { LockTimeout } from "./private_file.ts";

const MARGIN_S = 5 * 60;
/** Giving up on a reply that then comes would end the login, so this is far longer than any should take. */
const TIMEOUT_MS = 5 * 60_000;
const RETRY_MS = 30_000;
const ENDED = "login_ended";
const LOGIN_IS_OVER = /^(invalid|unauthorized)_(grant|client)$|token/;

const optionalText = v.fallback(v.optional(v.pipe(v.string(), v.nonEmpty())), undefined);
const GRANT = v.object({
  access_token: v.string(),
  refresh_token: optionalText,
  id_token: optionalText,
  expires_in: v.fallback(v.optional(v.number()), undefined),
});

const underWay = new Set<Promise<void>>();
const stopping = new AbortController();

/**
 * Await this before exiting: a refresh that is cut off spends the old token and loses the new one. Those that have
 * been sent are seen through and saved, and no other is sent any more.
 */
export async function finishRefreshes(): Promise<void> {
  stopping.abort(shuttingDown());
  await Promise.allSettled(underWay);
}

function expiresWithin({ expiresAt = Infinity }: Tokens, seconds: number): boolean {
  return expiresAt - Date.now() / 1000 < seconds;
}

async function requestGrant(login: Login, file: JsonObject, tokens: Tokens): Promise<Grant> {
  const response = await login.requestRefresh(file, tokens, AbortSignal.timeout(TIMEOUT_MS)).catch((error) => {
    throw fromNetworkError(error, login.authUrl);
  });
  const body: unknown = await response.json().catch(() => undefined);
  const grant = v.safeParse(GRANT, body);
  if (response.ok && grant.success) return grant.output;

  const error = isObject(body) ? body.error ?? body : undefined;
  const code = String(isObject(error) ? error.code : error).match(/^[a-z]+(_[a-z]+)+$/)?.[0];
  // A gateway's page or error has the same status, and says nothing of the login.
  if ([400, 401].includes(response.status) && code && LOGIN_IS_OVER.test(code)) {
    throw loginError(login, `The login has ended (${code}).`, ENDED);
  }
  const cause = code ?? `HTTP ${response.status}`;
  throw new ProxyError(502, `The login could not be refreshed (${cause}). Try again.`, { code: "refresh_failed" });
}

/** A refresh token works once. So: lock, read the file again, and refresh only if nobody else has. */
async function refresh(login: Login, stale: Tokens): Promise<void> {
  const holdsStale = (file: JsonObject | undefined): file is JsonObject => {
    const tokens = login.tokens(file ?? {});
    return typeof tokens !== "string" && tokens.accessToken === stale.accessToken &&
      tokens.refreshToken === stale.refreshToken;
  };
  try {
    await changeLoginFile(login, async () => {
      const before = await readLoginFile(login);
      if (!holdsStale(before)) return undefined;
      stopping.signal.throwIfAborted();
      const grant = await requestGrant(login, before, stale);
      // The Codex CLI takes no lock, and may have stored another login meanwhile.
      const after = await readLoginFile(login).catch(() => before);
      return holdsStale(after) ? login.withGrant(after, grant) : undefined;
    }, stopping.signal);
  } catch (error) {
    if (error instanceof ProxyError) throw error;
    if (error instanceof LockTimeout) throw new ProxyError(503, error.message, { code: "login_locked" });
    throw loginError(login, `The login cannot be refreshed: ${login.path} is not writable (${(error as Error).name}).`);
  }
}

/** Credentials from a login file. It is read for every request, so a new login counts at once. */
export function loginCredentials(login: Login): CredentialsProvider {
  /** The latest refresh, shared by all requests. A token that the server has refused is never sent again. */
  let attempt: { token: string; done: Promise<void>; keptUntil: number } | undefined;

  function refreshOnce(tokens: Tokens): Promise<void> {
    if (attempt?.token === tokens.refreshToken && Date.now() < attempt.keptUntil) return attempt.done;
    const started = attempt = { token: tokens.refreshToken, done: refresh(login, tokens), keptUntil: Infinity };
    underWay.add(started.done);
    started.done.then(() => 0, (error: ProxyError) => {
      if (error.code === ENDED) return Infinity;
      return Math.min(Date.now() + RETRY_MS, (tokens.expiresAt ?? Infinity) * 1000);
    }).then((until) => {
      started.keptUntil = until;
      underWay.delete(started.done);
    });
    return started.done;
  }

  async function current(): Promise<Tokens> {
    const tokens = await findTokens(login);
    if (typeof tokens === "string") throw loginError(login, tokens);
    return tokens;
  }

  return async (rejected) => {
    let tokens = await current();
    const isRejected = rejected?.token === tokens.accessToken;
    if (isRejected || expiresWithin(tokens, 0)) {
      const stale = tokens;
      const failure = await refreshOnce(stale).then(() => undefined, (error: ProxyError) => error);
      tokens = await current();
      if (failure && tokens.accessToken === stale.accessToken) throw failure;
    } else if (expiresWithin(tokens, MARGIN_S)) {
      refreshOnce(tokens); // The token is still good, so this request waits for neither the lock nor the server.
    }
    return { token: tokens.accessToken, accountId: tokens.accountId, isFedramp: tokens.isFedramp };
  };
}
