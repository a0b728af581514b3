// The one place where Claude Code's arguments, settings and variables are put together.

import { env } from "../../config/environment.ts";
import { secretVariables, type Settings } from "../../config/settings.ts";
import { OWN_KEY_HEADER } from "../../server/access.ts";
import { toChildEnvironment } from "../child_environment.ts";
import { modelVariables, PURPOSE_HINTS } from "../claude_env.ts";
import { priceFlags, statusLineSetting } from "../claude_flags.ts";
import type { Proxy } from "../proxy.ts";
import type { GivenSettings } from "./given_settings.ts";
import type { ModelWatch } from "./model_watch.ts";
import type { LaunchModels } from "./models.ts";
import { toPickerSettings } from "./picker.ts";

/** What Claude Code is started with. */
export interface Invocation {
  args: string[];
  env: Record<string, string>;
}

export interface Launch {
  settings: Settings;
  proxy: Proxy;
  url: string;
  key: string;
  /** Whether Claude Code keeps its own Claude credentials, for an upstream that takes them. */
  passesCredentials: boolean;
  models: LaunchModels;
  /** Only in an interactive run, since no other has `/model`. */
  watch: ModelWatch | undefined;
  /** The user's arguments for Claude Code. */
  given: GivenSettings;
  /** The model that a flag or a variable names for this launch. */
  pinnedModel: string | undefined;
  keptVariables: string[];
}

/** How Claude Code is to reach the proxy. */
function toConnection({ url, key, passesCredentials }: Launch): Record<string, string> {
  if (passesCredentials) {
    const headers = [env("ANTHROPIC_CUSTOM_HEADERS"), `${OWN_KEY_HEADER}: ${key}`].filter(Boolean).join("\n");
    return { ANTHROPIC_BASE_URL: url, ANTHROPIC_CUSTOM_HEADERS: headers };
  }
  // The last keeps a base URL in the user's settings.json from winning, but also keeps Claude Code from its own login.
  return { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: key, CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1" };
}

export async function toInvocation(launch: Launch): Promise<Invocation> {
  const { settings, proxy: { router }, models, watch, given, passesCredentials } = launch;
  const { catalogue } = router;
  const pinned = launch.pinnedModel ?? given.values?.model;
  const start = await (typeof pinned === "string" ? models.named(pinned) : models.remembered(settings.model));
  const connection = toConnection(launch);
  const args = given.argsWith({
    model: start?.slug,
    hooks: watch?.hooks,
    statusLine: watch && settings.ledgerPath ? statusLineSetting() : undefined,
    env: passesCredentials ? connection : undefined,
    ...toPickerSettings(models.offered, start, catalogue.keepsClaudeNames),
  }, passesCredentials ? settings.home : undefined);

  const own: Record<string, string> = {
    ...connection,
    // A name that ends in `[1m]`, or a Claude model's, would otherwise bring a window of a million tokens.
    ...!router.relays && { CLAUDE_CODE_DISABLE_1M_CONTEXT: "1" },
    ...PURPOSE_HINTS,
    ...await modelVariables(catalogue, start),
  };
  // While this is set, `/model` tells the user that their choice will not last.
  if (watch && !pinned) delete own.ANTHROPIC_MODEL;

  const priced = passesCredentials ? [] : [...start ? [start] : [], ...models.offered];
  const secrets = [...router.secrets, settings.api.key ?? ""];
  const withheld = secretVariables(settings);
  return {
    args: [...await priceFlags(priced.map(({ slug }) => slug), args), ...args],
    env: toChildEnvironment({ own, secrets, withheld, kept: launch.keptVariables, passesCredentials }),
  };
}
