import { createHash, generateKeyPairSync, sign } from "node:crypto";
import type { Sandbox } from "./sandbox.ts";
import type { Json } from "./script.ts";
import { serveLocally } from "./upstream.ts";

const SCOPE = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct";
const RESOURCE = "https://api.openai.com/v1";
const CLIENTS = { chatgpt: "oaiapp_made_up", codex: "app_EMoamEEZ73f0CkXaXp7hrann" };
const [own, foreign] = [0, 1].map(() => generateKeyPairSync("rsa", { modulusLength: 2048 }));

export type Plan = keyof typeof CLIENTS;

function jwt(claims: Json, key = own.privateKey): string {
  const body = [{ alg: "RS256" }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(
    ".",
  );
  return `${body}.${sign("sha256", Buffer.from(body), key).toString("base64url")}`;
}

/** Ways in which a sign-in can go wrong. */
export interface Flaws {
  callback?: Json;
  claims?: Json;
  scope?: string;
  foreignKey?: boolean;
}

/** A scripted authorization server that enforces the documented rules, single-use refresh tokens among them. */
export function startSignInServer(flaws: Flaws = {}) {
  const now = () => Math.floor(Date.now() / 1000);
  const unspent = new Set<string>();
  const state = {
    authorizations: [] as URLSearchParams[],
    valid: new Set<string>(),
    refreshes: 0,
    revoked: [] as string[],
    isDown: false,
    /** A gateway's answer, in place of the server's. */
    blocked: undefined as Response | undefined,
    /** The reply to a refresh waits for this, after the old token has been spent. */
    delay: (): unknown => new Promise((resolve) => setTimeout(resolve, 100)),
  };

  function issue(lifetime = 3600) {
    const tokens = {
      access_token: jwt({ exp: now() + lifetime, jti: crypto.randomUUID() }),
      refresh_token: crypto.randomUUID(),
    };
    if (lifetime > 0) state.valid.add(tokens.access_token);
    unspent.add(tokens.refresh_token);
    return tokens;
  }

  const grant = (more: Json = {}) => Response.json({ ...issue(), token_type: "Bearer", expires_in: 3600, ...more });
  const refuse = (error: unknown, status = 400) => Response.json({ error }, { status });

  async function refresh(params: Json, plan: Plan): Promise<Response> {
    state.refreshes++;
    if (state.blocked) return state.blocked.clone();
    if (state.isDown) return refuse("server_error", 503);
    if (params.client_id !== CLIENTS[plan] || params.grant_type !== "refresh_token") return refuse("invalid_client");
    const wasUnspent = unspent.delete(params.refresh_token);
    await state.delay();
    return wasUnspent ? grant() : refuse({ code: "refresh_token_reused" }, 401);
  }

  function authorize(query: URLSearchParams): Response {
    state.authorizations.push(query);
    const isFirst = query.get("client_id") === "dynamic_agent_client";
    const isValid = query.get("scope") === SCOPE && query.get("resource") === RESOURCE &&
      query.get("code_challenge_method") === "S256" && query.has("agent_name_hint") === isFirst &&
      /^urn:uuid:/.test(query.get("ext_agent_host_id")!) &&
      /^http:\/\/127\.0\.0\.1:\d+\/auth\/callback$/.test(query.get("redirect_uri")!);
    if (!isValid) return refuse("invalid_request");
    const params = {
      code: "code",
      state: query.get("state")!,
      ...isFirst && { client_id: CLIENTS.chatgpt },
      ...flaws.callback,
    };
    return Response.redirect(`${query.get("redirect_uri")}?${new URLSearchParams(params)}`);
  }

  function exchange(form: Json): Response {
    const asked = state.authorizations.at(-1)!;
    const challenge = createHash("sha256").update(form.code_verifier).digest("base64url");
    const isValid = challenge === asked.get("code_challenge") && form.client_id === CLIENTS.chatgpt &&
      form.redirect_uri === asked.get("redirect_uri");
    if (!isValid) return refuse("invalid_grant");
    const claims = {
      iss: server.url,
      aud: [form.client_id],
      sub: "user",
      iat: now(),
      exp: now() + 60,
      nonce: asked.get("nonce"),
    };
    const id_token = jwt({ ...claims, ...flaws.claims }, (flaws.foreignKey ? foreign : own).privateKey);
    return grant({ id_token, scope: flaws.scope ?? SCOPE });
  }

  const server = serveLocally(async (request): Promise<Response> => {
    const { pathname, searchParams, origin } = new URL(request.url);
    if (pathname === "/.well-known/openid-configuration") {
      return Response.json({ issuer: origin, jwks_uri: `${origin}/keys`, revocation_endpoint: `${origin}/revoke` });
    }
    if (pathname === "/keys") return Response.json({ keys: [own.publicKey.export({ format: "jwk" })] });
    if (pathname === "/api/accounts/authorize") return authorize(searchParams);
    if (pathname === "/oauth/token") return await refresh(await request.json(), "codex");
    const form: Json = Object.fromEntries(await request.formData());
    if (pathname === "/revoke") return new Response(null, { status: state.revoked.push(form.token) && 200 });
    if (pathname !== "/api/accounts/oauth/token" || form.resource !== RESOURCE) return refuse("invalid_request");
    return form.code ? exchange(form) : await refresh(form, "chatgpt");
  });

  return {
    ...server,
    state,
    /** Whether the login in this file can still be refreshed. */
    lives: (path: string) => unspent.has(JSON.parse(Deno.readTextFileSync(path)).tokens.refresh_token),
    env: { THINKTHROUGH_AUTH_URL: server.url },
    /** The 401 for a request whose token this server did not issue, or has let expire. */
    check(request: Request): Response | undefined {
      if (!state.valid.has(request.headers.get("authorization")!.slice(7))) {
        return refuse({ code: "token_expired" }, 401);
      }
    },
    /** Writes a login, in its released form, whose access token has `lifetime` seconds left. Returns its path. */
    store(sandbox: Sandbox, plan: Plan, lifetime = 3600, mode = 0o600): string {
      const tokens = { ...issue(lifetime), future: "kept" };
      const [path, file] = plan === "codex"
        ? [".codex/auth.json", {
          auth_mode: "chatgpt",
          OPENAI_API_KEY: null,
          tokens: { ...tokens, account_id: "account-1" },
        }]
        : [".thinkthrough/login.json", {
          version: 1,
          client_id: CLIENTS.chatgpt,
          tokens: { ...tokens, expires_at: now() + lifetime },
        }];
      return sandbox.write(path, JSON.stringify({ ...file, future: "kept" }), mode);
    },
  };
}
