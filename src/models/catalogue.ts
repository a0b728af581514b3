import * as v from "valibot";
import { type Model, modelByName } from "./families.ts";
import { badUpstream } from "../protocol/proxy_error.ts";
import { maybeNumber } from "../protocol/responses/lenient.ts";
import { EFFORTS } from "../protocol/responses/request.ts";
import type { Route } from "./routes.ts";

/** A model that the upstream offers. */
export interface ListedModel extends Model {
  displayName?: string;
  /** In seconds since the epoch. */
  created?: number;
  /** Whether the upstream keeps it out of pickers. */
  hidden?: boolean;
}

/** The models that the user has chosen for Claude's names. */
export interface ChosenModels {
  model?: string;
  smallModel?: string;
}

/** For when the upstream lists nothing. On the `api` route, whose list has no order, the defaults come from here. */
const BUNDLED = ["gpt-5.5", "gpt-6-sol", "gpt-6-astra", "gpt-5.6-sol", "gpt-5.6-terra", "gpt-6-luna", "gpt-5.6-luna"];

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

/** Reads the upstream's list of models, and puts the one to prefer first. */
function readModels(list: unknown): ListedModel[] {
  const { success, output } = v.safeParse(LIST, list);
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
  /** Why the last load failed, if it did. */
  failure: Error | undefined;
  #listed: ListedModel[] = [];
  #firstLoad: Promise<void> | undefined;
  #staleAt = 0;
  #chosen: ChosenModels;

  constructor(private route: Route, private fetchList: () => Promise<unknown>, chosen: ChosenModels) {
    this.#chosen = chosen;
  }

  /** Whether the upstream has listed a model to show. If not, the bundled ones stand in. */
  get isListed(): boolean {
    return this.#listed.some(({ hidden }) => !hidden);
  }

  /** The models to show. Waits for the upstream only the first time. */
  async list(): Promise<ListedModel[]> {
    await this.#refresh();
    return this.isListed ? this.#listed.filter(({ hidden }) => !hidden) : BUNDLED.map(modelByName);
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
    return small && (this.isListed || !this.#chosen.model) ? small : this.main();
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
    if (this.route.describesModels) this.#refresh();
    return this.#listed.find((model) => model.slug === slug) ?? modelByName(slug);
  }

  /** Starts a load if one is due. A failure keeps the last list; the request itself will meet the cause. */
  #refresh(): Promise<void> | undefined {
    if (Date.now() >= this.#staleAt) {
      this.#staleAt = Date.now() + RETRY_MS;
      const load = this.fetchList().then(readModels).then((models) => {
        this.failure = undefined;
        this.#listed = models;
        this.#staleAt = Date.now() + KEEP_MS;
      }, (error) => void (this.failure = error));
      this.#firstLoad ??= load;
    }
    return this.#firstLoad;
  }
}
