/** A way to reach the models: Sign in with ChatGPT, the Codex CLI's login, or an API key. */
export type RouteName = "chatgpt" | "codex" | "api";

/** All that differs between routes. */
export interface Route {
  baseUrl: string;
  /** The optional body fields that the route takes. It rejects the others. */
  takes: { maxOutputTokens: boolean; sampling: boolean; priorityTier: boolean };
  /** The namespace in which function tools must stand, if they may not stand alone. */
  toolNamespace?: string;
  /** The names of the headers that carry the account, the cache key and the proxy's name. */
  headers: { account?: string; cacheKey?: string; originator?: string };
  modelsPath: string;
  /** Whether the list of models gives each one's efforts and context window. */
  describesModels: boolean;
  countPath?: string;
  /** What to do when the credentials are refused. */
  signIn: string;
}

export const ROUTES: Record<RouteName, Route> = {
  chatgpt: {
    baseUrl: "https://api.openai.com/v1",
    takes: { maxOutputTokens: false, sampling: false, priorityTier: false },
    toolNamespace: "client",
    headers: {},
    modelsPath: "/models",
    describesModels: true,
    signIn: "Run `thinkthrough login` to sign in with ChatGPT.",
  },
  codex: {
    baseUrl: "https://chatgpt.com/backend-api/codex",
    takes: { maxOutputTokens: false, sampling: false, priorityTier: true },
    headers: { account: "chatgpt-account-id", cacheKey: "session-id", originator: "originator" },
    // The backend lists the models that the given release of the Codex CLI can use.
    modelsPath: "/models?client_version=0.177.0",
    describesModels: true,
    signIn: "Run `codex login` to sign in to the Codex CLI.",
  },
  api: {
    baseUrl: "https://api.openai.com/v1",
    takes: { maxOutputTokens: true, sampling: true, priorityTier: true },
    headers: {},
    modelsPath: "/models",
    describesModels: false,
    countPath: "/responses/input_tokens",
    signIn: "Give the proxy a valid key in OPENAI_API_KEY.",
  },
};

/** Checks a route's name. `what` is the setting that gave it. */
export function parseRouteName(name: string, what: string): RouteName {
  if (Object.hasOwn(ROUTES, name)) return name as RouteName;
  throw new TypeError(`${what} must be chatgpt, codex or api, not "${name}".`);
}
