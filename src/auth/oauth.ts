import * as oauth from "oauth4webapi";
import { NAME } from "../util/version.ts";
import type { Grant } from "./login.ts";

const RESOURCE = "https://api.openai.com/v1";
const PLAN_SCOPE = "chatgpt.tokens.use.direct";
const SCOPE = `openid profile email offline_access resource.invoke ${PLAN_SCOPE}`;

/** The client id of a first sign-in, whose callback then issues the real one. */
const UNREGISTERED = "dynamic_agent_client";

const TIMEOUT_MS = 30_000;

/** A sign-in that waits for the user. */
export interface Authorization {
  /** Where the user signs in. */
  url: URL;
  /** Checks the callback, and returns the client id that it issues. */
  accept(callback: URL): string;
  /** Trades the callback's code for tokens, and checks the ID token's signature, issuer, audience and nonce. */
  redeem(callback: URL): Promise<{ grant: Grant; subject: string }>;
}

/** OpenAI's authorization server, as Sign in with ChatGPT uses it. */
export class OAuthServer {
  #metadata: oauth.AuthorizationServer;
  #options: { [oauth.allowInsecureRequests]: boolean; signal: () => AbortSignal };

  /** The settings allow plain HTTP only on loopback. */
  constructor(url: string) {
    this.#metadata = {
      issuer: url,
      authorization_endpoint: `${url}/api/accounts/authorize`,
      token_endpoint: `${url}/api/accounts/oauth/token`,
      revocation_endpoint: `${url}/api/accounts/oauth/revoke`,
      jwks_uri: `${url}/.well-known/jwks.json`,
    };
    this.#options = {
      [oauth.allowInsecureRequests]: url.startsWith("http:"),
      signal: () => AbortSignal.timeout(TIMEOUT_MS),
    };
  }

  async authorize(redirectUri: string, hostId: string, clientId: string | undefined): Promise<Authorization> {
    const verifier = oauth.generateRandomCodeVerifier();
    const state = oauth.generateRandomState();
    const nonce = oauth.generateRandomNonce();
    const url = new URL(this.#metadata.authorization_endpoint!);
    url.search = String(
      new URLSearchParams({
        response_type: "code",
        ...clientId ? { client_id: clientId } : { client_id: UNREGISTERED, agent_name_hint: NAME },
        ext_agent_host_id: hostId,
        redirect_uri: redirectUri,
        resource: RESOURCE,
        scope: SCOPE,
        state,
        nonce,
        code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
        code_challenge_method: "S256",
      }),
    );

    const validate = (callback: URL): { client: oauth.Client; params: URLSearchParams } => {
      const client = { client_id: callback.searchParams.get("client_id") || clientId || UNREGISTERED };
      const params = oauth.validateAuthResponse(this.#metadata, client, callback, state);
      if (client.client_id === UNREGISTERED) throw new Error("the callback issues no client id");
      if (clientId && client.client_id !== clientId) throw new Error("the callback names another client id");
      return { client, params };
    };

    return {
      url,
      accept: (callback) => validate(callback).client.client_id,
      redeem: async (callback) => {
        const { client, params } = validate(callback);
        const server = await this.#discover();
        const options = { ...this.#options, additionalParameters: { resource: RESOURCE } };
        const response = await oauth
          .authorizationCodeGrantRequest(server, client, oauth.None(), params, redirectUri, verifier, options);
        const grant = await oauth
          .processAuthorizationCodeResponse(server, client, response, { expectedNonce: nonce, requireIdToken: true });
        await oauth.validateApplicationLevelSignature(server, response, this.#options);
        if (!grant.refresh_token || !(grant.scope ?? SCOPE).split(" ").includes(PLAN_SCOPE)) {
          throw new Error("the use of your ChatGPT plan was not granted");
        }
        return { grant, subject: oauth.getValidatedIdTokenClaims(grant)!.sub };
      },
    };
  }

  refresh(client_id: string, token: string, signal: AbortSignal): Promise<Response> {
    const options = { ...this.#options, signal, additionalParameters: { resource: RESOURCE } };
    return oauth.refreshTokenGrantRequest(this.#metadata, { client_id }, oauth.None(), token, options);
  }

  async revoke(client_id: string, token: string): Promise<void> {
    const options = { ...this.#options, additionalParameters: { token_type_hint: "refresh_token" } };
    const response = await oauth.revocationRequest(await this.#discover(), { client_id }, oauth.None(), token, options);
    await oauth.processRevocationResponse(response);
  }

  /** The documented endpoints, with the key set and revocation endpoint that the server publishes, if it does. */
  async #discover(): Promise<oauth.AuthorizationServer> {
    const issuer = new URL(this.#metadata.issuer);
    const response = await oauth.discoveryRequest(issuer, this.#options);
    if (!response.ok) return this.#metadata;
    const published = await oauth.processDiscoveryResponse(issuer, response);
    return { ...this.#metadata, ...published, token_endpoint: this.#metadata.token_endpoint };
  }
}

/** What went wrong in a sign-in, with the server's error code if it gave one. */
export function describeOAuthError(error: unknown): string {
  if (error instanceof oauth.AuthorizationResponseError || error instanceof oauth.ResponseBodyError) {
    return `the server said ${JSON.stringify(error.error.slice(0, 64))}`;
  }
  return error instanceof Error ? error.message : String(error);
}
