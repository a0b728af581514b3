import { findTokens, type Login } from "../auth/login.ts";
import { loginCredentials } from "../auth/refresh.ts";
import type { Settings } from "../config/settings.ts";
import { type RouteName, ROUTES } from "../models/routes.ts";
import { ProxyError } from "../protocol/proxy_error.ts";
import type { UpstreamOptions } from "../transport/upstream.ts";

export interface RouteChoice {
  upstream: UpstreamOptions & { route: RouteName };
  /** Why this route. */
  reason: string;
  /** If it has no credentials: what is wrong, and how to mend it. */
  missing?: string;
}

const NO_CREDENTIALS = "No credentials were found. Run `thinkthrough login` to use a ChatGPT plan, " +
  "`codex login` to use the Codex CLI's login, or start the proxy with OPENAI_API_KEY set.";

const NOTHING_TO_SERVE = "No credentials were found. Run `codex login` to use a ChatGPT plan, set OPENAI_API_KEY " +
  "to be billed by key, or name a server with --upstream.";

export const NOT_FOR_SERVE = "Sign in with ChatGPT is for the connected application only, so it works with " +
  "`thinkthrough claude`, and not with `serve`, which offers a general API. To serve from your plan, run " +
  "`codex login`. To be billed by key instead, set OPENAI_API_KEY and add --route api.";

/** Why a login is not there. A damaged one is there: passing over it could bill an API key by surprise. */
async function absence(login: Login): Promise<string | undefined> {
  const tokens = await findTokens(login).catch(() => undefined);
  return typeof tokens === "string" ? tokens : undefined;
}

export async function useRoute(route: RouteName, reason: string, settings: Settings): Promise<RouteChoice> {
  const { baseUrl, api, headers, logins, transport } = settings;
  if (route !== "api") {
    const absent = await absence(logins[route]);
    const upstream = { route, headers, transport, baseUrl, credentials: loginCredentials(logins[route]) };
    return { upstream, reason, missing: absent && `${absent} ${logins[route].signIn}` };
  }
  const upstream = { route, headers, transport, apiKey: api.key, baseUrl: baseUrl ?? api.baseUrl };
  if (upstream.apiKey || upstream.baseUrl) return { upstream, reason };
  const missing = `OPENAI_API_KEY is not set. ${ROUTES.api.signIn}`;
  const credentials = (): never => {
    throw new ProxyError(401, missing, { code: "not_signed_in" });
  };
  return { upstream: { route, credentials }, reason, missing };
}

/** The user's route, or else the first with credentials. Plans come first, so that nobody is billed by surprise. */
export async function chooseRoute(settings: Settings): Promise<RouteChoice> {
  const { chosen, logins, api } = settings;
  if (chosen) return await useRoute(chosen.route, `chosen by ${chosen.by}`, settings);
  if (!await absence(logins.chatgpt)) return await useRoute("chatgpt", "you signed in with ChatGPT", settings);
  const noCodex = await absence(logins.codex);
  if (!noCodex) return await useRoute("codex", "the Codex CLI has a login", settings);
  const variable = api.key ? "OPENAI_API_KEY" : api.baseUrl && "OPENAI_BASE_URL";
  if (variable) return await useRoute("api", `${variable} is set, and there is no plan login`, settings);
  return { ...await useRoute("chatgpt", "the default", settings), missing: `${NO_CREDENTIALS} ${noCodex}` };
}

/** As {@linkcode chooseRoute}, but never `chatgpt`. Throws where that was the user's only plan, or nothing is set up. */
export async function chooseRouteToServe(settings: Settings): Promise<RouteChoice> {
  const choice = await chooseRoute(settings);
  if (choice.upstream.route !== "chatgpt") return choice;
  if (settings.chosen) throw new Error(NOT_FOR_SERVE);
  const noCodex = await absence(settings.logins.codex);
  if (noCodex) throw new Error(`${choice.missing ? NOTHING_TO_SERVE : NOT_FOR_SERVE} ${noCodex}`);
  return await useRoute("codex", "the Codex CLI has a login", settings);
}

/** As {@linkcode chooseRoute}, but a user at a terminal who has no credentials is offered the sign-in. */
export async function chooseRouteOrOfferLogin(settings: Settings): Promise<RouteChoice> {
  const choice = await chooseRoute(settings);
  const canOffer = choice.missing && choice.upstream.route === "chatgpt" && Deno.stdin.isTerminal();
  if (!canOffer || !confirm("You are not signed in. Continue with ChatGPT?")) return choice;
  await (await import("./sign_in_dialog.ts")).signInWithChatGpt(settings.logins.chatgpt);
  return await chooseRoute(settings);
}
