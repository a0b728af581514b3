import * as v from "valibot";
import { type Model, modelByName } from "./families.ts";
import { badUpstream } from "../protocol/proxy_error.ts";
import { maybeNumber } from "../protocol/responses/lenient.ts";
import { EFFORTS } from "../protocol/responses/request.ts";
import { callJson } from "../transport/call.ts";
import type { Upstream } from "../transport/upstream.ts";

/** A model that the upstream offers. */
export interface ListedModel extends Model {
  displayName?: string;
  /** In seconds since the epoch. */
  created?: number;
  /** Whether the upstream keeps it out of pickers. */
  hidden?: boolean;
}

/** For when the upstream lists nothing. On the `api` route, whose list has no order, the defaults come from here. */
const BUNDLED = ["gpt-5.5", "gpt-6-sol", "gpt-6-astra", "gpt-5.6-sol", "gpt-5.6-terra", "gpt-6-luna", "gpt-5.6-luna"];

const TIMEOUT_MS = 5000;
const KEEP_MS = 30 * 60_000;
const RETRY_MS = 30_000;

const NOT_FOR_CHAT = /embed|whisper|tts|dall-e|sora|image|audio|realtime|transcribe|moderation|davinci|babbage/;
const SMALL = /luna|-mini|-nano/;
const CLAUDE_FAMILY = /^claude-(\d|opus|sonnet|haiku|fable|mythos)/;

const LIST = v.union([
  v.object({
    models: v.array(v.object({
      slug: v.string(),
      display_name: v.nullish(v.string()),
      visibility: v.nullish(v.string(), "list"),
      priority: maybeNumber,
      context_window: maybeNumber,
      supported_reasoning_levels: v.nullish(v.array(v.union([v.string(), v.object({ effort: v.string() })]))),
    })),
  }),
  v.object({ data: v.array(v.object({ id: v.string(), created: maybeNumber })) }),
]);

/** Asks the upstream for its models, the one to prefer first. */
export async function fetchModels(upstream: Upstream): Promise<ListedModel[]> {
  const { success, output } = v.safeParse(LIST, await callJson(upstream, upstream.route.modelsPath, TIMEOUT_MS));
  if (!success) throw badUpstream("The upstream's list of models is in no known form.");
  if ("data" in output) {
    const rank = ({ id }: { id: string }): number => BUNDLED.includes(id) ? BUNDLED.indexOf(id) : BUNDLED.length;
    return output.data
      .sort((a, b) => rank(a) - rank(b) || (b.created ?? 0) - (a.created ?? 0))
      .map(({ id, created }) => ({ ...modelByName(id), created, hidden: NOT_FOR_CHAT.test(id) }));
  }
  return output.models.sort((a, b) => (a.priority ?? 0) - (b.priority ?? 0)).map((entry) => {
    const guess = modelByName(entry.slug);
    const levels = entry.supported_reasoning_levels?.map((level) => typeof level === "string" ? level : level.effort);
    return {
      slug: entry.slug,
      displayName: entry.display_name ?? undefined,
      hidden: entry.visibility !== "list",
      contextWindow: entry.context_window ?? guess.contextWindow,
      efforts: levels ? EFFORTS.filter((effort) => levels.includes(effort)) : guess.efforts,
    };
  });
}

/** The upstream's models, cached, and the rules by which a client's model name becomes one of them. */
export class Catalogue {
  #listed: ListedModel[] = [];
  #firstLoad: Promise<void> | undefined;
  #staleAt = 0;
  #upstream: Upstream;
  #chosen: { model?: string; smallModel?: string };

  constructor(upstream: Upstream, chosen: { model?: string; smallModel?: string }) {
    this.#upstream = upstream;
    this.#chosen = chosen;
  }

  /** The models to show. Waits for the upstream only the first time. */
  async list(): Promise<ListedModel[]> {
    await this.#refresh();
    const visible = this.#listed.filter(({ hidden }) => !hidden);
    return visible.length > 0 ? visible : BUNDLED.map(modelByName);
  }

  /** The model for Claude's Opus and Sonnet names. */
  async main(): Promise<Model> {
    if (this.#chosen.model) return this.#named(this.#chosen.model);
    const models = await this.list();
    return models.find(({ slug }) => !SMALL.test(slug)) ?? models[0];
  }

  /** The model for Claude's Haiku names. A server that lists nothing is not assumed to have a bundled one. */
  async small(): Promise<Model> {
    if (this.#chosen.smallModel) return this.#named(this.#chosen.smallModel);
    const small = (await this.list()).find(({ slug }) => SMALL.test(slug));
    return small && (this.#listed.length > 0 || !this.#chosen.model) ? small : this.main();
  }

  /** Any name but Claude's passes through at once. `claude-<slug>` stands for `<slug>`. */
  async resolve(name: string): Promise<Model> {
    if (!name.startsWith("claude-")) return this.#named(name);
    if (CLAUDE_FAMILY.test(name)) return name.includes("haiku") ? await this.small() : await this.main();
    const slug = name.slice("claude-".length);
    const isAlias = modelByName(slug).efforts || (await this.list()).some((model) => model.slug === slug);
    return isAlias ? this.#named(slug) : await this.main();
  }

  #named(slug: string): Model {
    if (this.#upstream.route.describesModels) this.#refresh();
    return this.#listed.find((model) => model.slug === slug) ?? modelByName(slug);
  }

  /** Starts a load if one is due. A failure keeps the last list; the request itself will meet the cause. */
  #refresh(): Promise<void> | undefined {
    if (Date.now() >= this.#staleAt) {
      this.#staleAt = Date.now() + RETRY_MS;
      const load = fetchModels(this.#upstream).then((models) => {
        this.#listed = models;
        this.#staleAt = Date.now() + KEEP_MS;
      }, () => {});
      this.#firstLoad ??= load;
    }
    return this.#firstLoad;
  }
}
