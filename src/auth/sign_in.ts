import { FORMAT_VERSION, type LoginFile, parseLoginFile } from "./chatgpt.ts";
import { changeLoginFile, type Login, readLoginFile } from "./login.ts";
import { describeOAuthError, OAuthServer } from "./oauth.ts";

const CALLBACK_PATH = "/auth/callback";
const WAIT_MS = 10 * 60_000;

export interface SignInOptions {
  /** Registers anew, for another account or workspace than the saved one. */
  newAccount: boolean;
  /** Shows the user where to sign in. May resolve with a callback address that they paste, until `done` aborts. */
  ask(url: URL, done: AbortSignal): Promise<URL>;
}

async function update(login: Login, change: (file: LoginFile) => LoginFile | Promise<LoginFile>): Promise<LoginFile> {
  let file: LoginFile = {};
  await changeLoginFile(login, async () => {
    const stored = parseLoginFile(await readLoginFile(login), login.path);
    return file = { version: FORMAT_VERSION, ...await change(stored) };
  });
  return file;
}

/** Signs in with ChatGPT, and stores the tokens. An earlier login stays as it is unless this one succeeds. */
export async function signIn(login: Login, { newAccount, ask }: SignInOptions): Promise<void> {
  const saved = await update(login, (file) => ({ host_id: `urn:uuid:${crypto.randomUUID()}`, ...file }));
  const arrival = Promise.withResolvers<URL>();
  await using listener = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen(): void {} }, (request) => {
    const url = new URL(request.url);
    if (url.pathname !== CALLBACK_PATH) return new Response(null, { status: 404 });
    arrival.resolve(url);
    return new Response("You can close this tab. The terminal shows whether the sign-in worked.");
  });
  const timer = setTimeout(() => arrival.reject(new Error("no answer came within ten minutes")), WAIT_MS);
  const done = new AbortController();

  try {
    const redirectUri = `http://127.0.0.1:${listener.addr.port}${CALLBACK_PATH}`;
    const authorization = await new OAuthServer(login.authUrl)
      .authorize(redirectUri, saved.host_id!, newAccount ? undefined : saved.client_id);
    const callback = await Promise.race([arrival.promise, ask(authorization.url, done.signal)]);

    // The registration exists by now, so it is kept for the next try even if this one fails.
    const client_id = authorization.accept(callback);
    await update(login, (file) => ({ client_id, ...file }));
    const { grant, subject } = await authorization.redeem(callback);
    if (!newAccount && subject !== (saved.subject ?? subject)) {
      throw new Error("that is another account than the saved one; to change to it, add --new-account");
    }
    await update(login, (file) => login.withGrant({ ...file, client_id, subject, tokens: {} }, grant));
  } catch (cause) {
    throw new Error(`The sign-in failed: ${describeOAuthError(cause)}. Run \`thinkthrough login\` again.`, { cause });
  } finally {
    clearTimeout(timer);
    done.abort();
  }
}

/** Revokes and deletes the tokens. Returns whether there were any, and throws if only the deletion worked. */
export async function signOut(login: Login): Promise<boolean> {
  if (!parseLoginFile(await readLoginFile(login), login.path).tokens) return false;
  let failure: unknown;
  await update(login, async ({ tokens, ...kept }) => {
    if (!tokens) return kept;
    await new OAuthServer(login.authUrl).revoke(kept.client_id!, tokens.refresh_token).catch((e) => failure = e);
    return kept;
  });
  if (!failure) return true;
  throw new Error(
    `The tokens are deleted here, but revoking them failed: ${describeOAuthError(failure)}. ` +
      "Disconnect thinkthrough in ChatGPT's settings.",
  );
}
