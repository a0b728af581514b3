import { join } from "node:path";
import * as v from "valibot";
import { ROUTES } from "../models/routes.ts";
import { ProxyError } from "../protocol/proxy_error.ts";
import type { JsonObject } from "../util/json.ts";
import type { Login } from "./login.ts";

export const FORMAT_VERSION = 1;

/** The form of `login.json`. The host and client ids outlive a logout, as OpenAI asks. */
const FILE = v.looseObject({
  version: v.optional(v.literal(FORMAT_VERSION)),
  host_id: v.optional(v.string()),
  client_id: v.optional(v.string()),
  subject: v.optional(v.string()),
  tokens: v.optional(v.looseObject({
    access_token: v.string(),
    refresh_token: v.string(),
    expires_at: v.optional(v.number()),
  })),
});

export type LoginFile = v.InferOutput<typeof FILE>;

/** Checks a login file's form. One from a later release is refused, and so never rewritten. */
export function parseLoginFile(file: JsonObject | undefined, path: string): LoginFile {
  const { success, output, issues } = v.safeParse(FILE, file ?? {});
  if (success) return output;
  const field = v.getDotPath(issues[0]);
  const fix = field === "version" ? "Upgrade thinkthrough." : "Delete it, and run `thinkthrough login`.";
  throw new ProxyError(401, `${path} has a "${field}" that this release cannot read. ${fix}`, { code: "bad_login" });
}

/** The login that `thinkthrough login` makes with Sign in with ChatGPT. */
export function chatgptLogin(home: string, authUrl: string): Login {
  const path = join(home, "login.json");
  return {
    path,
    authUrl,
    signIn: ROUTES.chatgpt.signIn,
    tokens(file): ReturnType<Login["tokens"]> {
      const { tokens } = parseLoginFile(file, path);
      if (!tokens) return "You are not signed in.";
      return { accessToken: tokens.access_token, refreshToken: tokens.refresh_token, expiresAt: tokens.expires_at };
    },
    async requestRefresh(file, { refreshToken }, signal): Promise<Response> {
      const { OAuthServer } = await import("./oauth.ts");
      return await new OAuthServer(authUrl).refresh(String(file.client_id), refreshToken, signal);
    },
    withGrant: (file, { access_token, refresh_token, expires_in }) => ({
      ...file,
      tokens: {
        ...file.tokens as JsonObject,
        access_token,
        ...refresh_token && { refresh_token },
        expires_at: expires_in && Math.floor(Date.now() / 1000 + expires_in),
      },
    }),
  };
}
