// The one place where Claude Code's arguments, settings and variables are put together.

import type { Settings } from "../../config/settings.ts";
import { toChildEnvironment } from "../child_environment.ts";
import { modelVariables } from "../claude_env.ts";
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
  models: LaunchModels;
  /** Only in an interactive run, since no other has `/model`. */
  watch: ModelWatch | undefined;
  /** The user's arguments for Claude Code. */
  given: GivenSettings;
  /** The model that a flag or a variable names for this launch. */
  pinnedModel: string | undefined;
  keptVariables: string[];
}

export async function toInvocation(launch: Launch): Promise<Invocation> {
  const { proxy, models, watch, given } = launch;
  const pinned = launch.pinnedModel ?? given.values?.model;
  const start = await (typeof pinned === "string" ? models.named(pinned) : models.remembered());
  const statusLine = watch && launch.settings.ledgerPath ? statusLineSetting() : undefined;
  const settings = { model: start.slug, hooks: watch?.hooks, statusLine, ...toPickerSettings(models.offered, start) };

  const own: Record<string, string> = {
    ANTHROPIC_BASE_URL: launch.url,
    ANTHROPIC_AUTH_TOKEN: launch.key,
    // A name that ends in `[1m]`, or a Claude model's, would otherwise bring a window of a million tokens.
    CLAUDE_CODE_DISABLE_1M_CONTEXT: "1",
    // Marks side requests, so that the ledger need not guess their purpose.
    CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1",
    ...await modelVariables(proxy.catalogue, start),
  };
  // While this is set, `/model` tells the user that their choice will not last.
  if (watch && !pinned) delete own.ANTHROPIC_MODEL;

  const secrets = [...proxy.secrets, launch.settings.api.key ?? ""];
  const args = given.argsWith(settings);
  const priced = [start, await proxy.catalogue.main(), await proxy.catalogue.small(), ...models.offered];
  return {
    args: [...await priceFlags(priced.map(({ slug }) => slug), args), ...args],
    env: toChildEnvironment({ own, secrets, kept: launch.keptVariables }),
  };
}
