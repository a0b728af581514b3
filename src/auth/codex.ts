import { Buffer } from "node:buffer";
import { join } from "node:path";
import * as v from "valibot";
import { ROUTES } from "../models/routes.ts";
import { isObject, type JsonObject, tryParseJson } from "../util/json.ts";
import type { Login } from "./login.ts";

/** The Codex CLI's public client id. Its refresh tokens work with no other. */
const CLIENT_ID = "app_EMoamEEZ73f0CkXaXp7hrann";

const TOKENS = v.object({
  access_token: v.pipe(v.string(), v.trim(), v.nonEmpty()),
  refresh_token: v.nullish(v.string(), ""),
  id_token: v.nullish(v.string(), ""),
  account_id: v.nullish(v.string()),
});

/** A JWT's claims, unverified: they only say when to refresh and which account to name. */
function claims(jwt: string): JsonObject {
  const payload = tryParseJson(Buffer.from(jwt.split(".")[1] ?? "", "base64url").toString());
  return isObject(payload) ? payload : {};
}

function accountIn(idToken: string): { id: string | undefined; isFedramp: boolean } {
  const auth = claims(idToken)["https://api.openai.com/auth"];
  const { chatgpt_account_id: id, chatgpt_account_is_fedramp } = isObject(auth) ? auth : {};
  return { id: typeof id === "string" ? id : undefined, isFedramp: chatgpt_account_is_fedramp === true };
}

/** The Codex CLI's own login, in its `auth.json`. */
export function codexLogin(codexHome: string, authUrl: string): Login {
  const path = join(codexHome, "auth.json");
  return {
    path,
    authUrl,
    signIn: ROUTES.codex.signIn,
    tokens(file): ReturnType<Login["tokens"]> {
      const { success, output } = v.safeParse(TOKENS, file.tokens);
      if (file.auth_mode === "apikey" || (!success && file.OPENAI_API_KEY)) {
        return `${path} is in API-key mode and holds no plan login. To be billed by key, set OPENAI_API_KEY.`;
      }
      if (!success) return `${path} holds no login. (One that the Codex CLI keeps in the keyring cannot be read.)`;
      const { exp } = claims(output.access_token);
      const account = accountIn(output.id_token);
      return {
        accessToken: output.access_token,
        refreshToken: output.refresh_token,
        accountId: output.account_id ?? account.id,
        isFedramp: account.isFedramp,
        expiresAt: typeof exp === "number" ? exp : undefined,
      };
    },
    requestRefresh: (_file, { refreshToken }, signal) =>
      fetch(`${authUrl}/oauth/token`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ client_id: CLIENT_ID, grant_type: "refresh_token", refresh_token: refreshToken }),
        redirect: "manual",
        signal,
      }),
    withGrant: (file, { access_token, refresh_token, id_token }) => ({
      ...file,
      tokens: {
        ...file.tokens as JsonObject,
        access_token,
        ...refresh_token && { refresh_token },
        ...id_token && { id_token },
      },
      last_refresh: new Date().toISOString(),
    }),
  };
}
