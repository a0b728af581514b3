import { NAME } from "../util/version.ts";
import type { Feature, Model } from "./families.ts";

/** A way to reach the models: Sign in with ChatGPT, the Codex CLI's login, or an API key. */
export type RouteName = "chatgpt" | "codex" | "api";

/** All that differs between routes. */
export interface Route {
  baseUrl: string;
  /** The optional body fields that the route takes. It rejects the others. */
  takes: { maxOutputTokens: boolean; sampling: boolean; priorityTier: boolean };
  /** Whether it takes a body in zstd. */
  takesZstd: boolean;
  /** The namespace in which function tools must stand, if they may not stand alone. */
  toolNamespace?: string;
  /** The features that the route rejects though a model has them, each with the models for which it does. */
  rejects: Partial<Record<Feature, RegExp>>;
  /** The names of the headers that carry these values, where the route has one. */
  headers: { account?: string; fedramp?: string; cacheKey?: string; turnState?: string };
  /** Headers for every request. */
  fixedHeaders: Record<string, string>;
  modelsPath: string;
  /** Whether it is a ChatGPT plan. Its models are then all OpenAI's, and its list says what each of them takes. */
  isPlan: boolean;
  countPath?: string;
  /** What to do when the credentials are refused. */
  signIn: string;
}

/** Plans list and serve only the models that the given release of the Codex CLI can use. */
const CODEX_VERSION = "0.177.0";

export const ROUTES: Record<RouteName, Route> = {
  chatgpt: {
    baseUrl: "https://api.openai.com/v1",
    takes: { maxOutputTokens: false, sampling: false, priorityTier: false },
    takesZstd: true,
    toolNamespace: "client",
    rejects: { tool_search: /./, configuration_update: /./ },
    headers: { cacheKey: "session-id" },
    fixedHeaders: {},
    modelsPath: `/models?client_version=${CODEX_VERSION}`,
    isPlan: true,
    signIn: "Run `thinkthrough login` to sign in with ChatGPT.",
  },
  codex: {
    baseUrl: "https://chatgpt.com/backend-api/codex",
    takes: { maxOutputTokens: false, sampling: false, priorityTier: true },
    takesZstd: true,
    rejects: { additional_tools: /^gpt-5\.[45]/ },
    headers: {
      account: "chatgpt-account-id",
      fedramp: "x-openai-fedramp",
      cacheKey: "session-id",
      turnState: "x-codex-turn-state",
    },
    fixedHeaders: { originator: NAME, version: CODEX_VERSION },
    modelsPath: `/models?client_version=${CODEX_VERSION}`,
    isPlan: true,
    signIn: "Run `codex login` to sign in to the Codex CLI.",
  },
  api: {
    baseUrl: "https://api.openai.com/v1",
    takes: { maxOutputTokens: true, sampling: true, priorityTier: true },
    takesZstd: false,
    rejects: {},
    headers: {},
    fixedHeaders: {},
    modelsPath: "/models",
    isPlan: false,
    countPath: "/responses/input_tokens",
    signIn: "Give the proxy a valid key in OPENAI_API_KEY.",
  },
};

/** The `anthropic` route translates nothing, so it has no row above. */
export const ANTHROPIC_URL = "https://api.anthropic.com";

export const ROUTE_NAMES = Object.keys(ROUTES) as RouteName[];

/** The features that a model has on a route. */
export function featuresOn({ rejects }: Route, { slug, features }: Model): ReadonlySet<Feature> {
  return new Set(features.filter((feature) => !rejects[feature]?.test(slug)));
}
