import { findTokens, type Login } from "../auth/login.ts";
import { loginCredentials } from "../auth/refresh.ts";
import { type RouteName, ROUTES } from "../models/routes.ts";
import type { UpstreamOptions } from "../transport/upstream.ts";
import { ProxyError } from "../protocol/proxy_error.ts";
import type { Settings } from "../config/settings.ts";

export interface RouteChoice {
  upstream: UpstreamOptions & { route: RouteName };
  /** Why this route. */
  reason: string;
  /** If it has no credentials: what is wrong, and how to mend it. */
  missing?: string;
}

const NO_CREDENTIALS = "No credentials were found. Run `thinkthrough login` to use a ChatGPT plan, " +
  "`codex login` to use the Codex CLI's login, or start the proxy with OPENAI_API_KEY set.";

/** Why a login is not there. A damaged one is there: passing over it could bill an API key by surprise. */
async function absence(login: Login): Promise<string | undefined> {
  const tokens = await findTokens(login).catch(() => undefined);
  return typeof tokens === "string" ? tokens : undefined;
}

function without(route: RouteName, reason: string, missing: string): RouteChoice {
  const credentials = (): never => {
    throw new ProxyError(401, missing, { code: "not_signed_in" });
  };
  return { upstream: { route, credentials }, reason, missing };
}

async function useRoute(route: RouteName, reason: string, settings: Settings): Promise<RouteChoice> {
  const { baseUrl, api, headers, logins } = settings;
  if (route === "api") {
    const upstream = { route, headers, apiKey: api.key, baseUrl: baseUrl ?? api.baseUrl };
    if (upstream.apiKey || upstream.baseUrl) return { upstream, reason };
    return without(route, reason, `OPENAI_API_KEY is not set. ${ROUTES.api.signIn}`);
  }
  const absent = await absence(logins[route]);
  if (absent) return without(route, reason, `${absent} ${logins[route].signIn}`);
  return { upstream: { route, headers, baseUrl, credentials: loginCredentials(logins[route]) }, reason };
}

/** The user's route, or else the first with credentials. Plans come first, so that nobody is billed by surprise. */
export async function chooseRoute(settings: Settings): Promise<RouteChoice> {
  const { chosen, logins, api } = settings;
  if (chosen) return await useRoute(chosen.route, `chosen by ${chosen.by}`, settings);
  if (!await absence(logins.chatgpt)) return await useRoute("chatgpt", "you signed in with ChatGPT", settings);
  const noCodex = await absence(logins.codex);
  if (!noCodex) return await useRoute("codex", "the Codex CLI has a login, and thinkthrough has none", settings);
  const variable = api.key ? "OPENAI_API_KEY" : api.baseUrl && "OPENAI_BASE_URL";
  if (variable) return await useRoute("api", `${variable} is set, and there is no plan login`, settings);
  return without("chatgpt", "the default", `${NO_CREDENTIALS} ${noCodex}`);
}

/** As {@linkcode chooseRoute}, but a user at a terminal who has no credentials is offered the sign-in. */
export async function chooseRouteOrOfferLogin(settings: Settings): Promise<RouteChoice> {
  const choice = await chooseRoute(settings);
  const canOffer = choice.missing && choice.upstream.route === "chatgpt" && Deno.stdin.isTerminal();
  if (!canOffer || !confirm("You are not signed in. Continue with ChatGPT?")) return choice;
  await (await import("./sign_in_dialog.ts")).signInWithChatGpt(settings.logins.chatgpt);
  return await chooseRoute(settings);
}

/** The route, its host and its reason, on one line. */
export function describeRoute({ upstream, reason }: RouteChoice): string {
  return `${upstream.route} at ${URL.parse(upstream.baseUrl ?? ROUTES[upstream.route].baseUrl)?.origin} (${reason})`;
}
