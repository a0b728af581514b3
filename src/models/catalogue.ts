import * as v from "valibot";
import { type Feature, type Model, modelByName } from "./families.ts";
import { badUpstream } from "../protocol/proxy_error.ts";
import { maybeNumber } from "../protocol/responses/lenient.ts";
import { within } from "../util/abortable.ts";
import { EFFORTS } from "../protocol/responses/request.ts";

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
  /** The model for Claude's Opus and Sonnet names. Defaults to the first in the upstream's catalogue. */
  model?: string;
  /** The model for Claude's Haiku names. Defaults to the catalogue's first small one. */
  smallModel?: string;
}

/** For when the upstream lists nothing. On the `api` route, whose list has no order, the defaults come from here. */
const BUNDLED = [
  ...["gpt-6.2-sol", "gpt-6.3-astra", "gpt-6.2-astra", "gpt-6.1-sol", "gpt-6.1-terra", "gpt-6-sol", "gpt-6-astra"],
  ...["gpt-6-luna", "gpt-5.6-sol", "gpt-5.6-terra", "gpt-5.6-luna", "gpt-5.5"],
];

const KEEP_MS = 30 * 60_000;
const RETRY_MS = 30_000;
/** How long a request that could do without the list waits for it. */
const PATIENCE_MS = 2000;

const NOT_FOR_CHAT = /embed|whisper|tts|dall-e|sora|image|audio|realtime|transcribe|moderation|davinci|babbage/;
const SMALL = /luna|-mini|-nano/;
export const CLAUDE_FAMILY = /^claude-(\d|opus|sonnet|haiku|fable|mythos)/;

const windowSize = v.fallback(v.optional(v.pipe(v.number(), v.safeInteger(), v.minValue(1))), undefined);

const LIST = v.union([
  v.object({
    models: v.array(v.object({
      slug: v.string(),
      display_name: v.nullish(v.string()),
      visibility: v.nullish(v.string(), "list"),
      priority: maybeNumber,
      context_window: windowSize,
      supports_reasoning_effort_updates: v.fallback(v.optional(v.boolean()), undefined),
      supports_search_tool: v.fallback(v.optional(v.boolean()), undefined),
      supported_reasoning_levels: v.nullish(v.array(v.union([v.string(), v.object({ effort: v.string() })]))),
    })),
  }),
  v.object({
    data: v.array(v.object({
      id: v.string(),
      created: maybeNumber,
      // llama.cpp's window as it was started. Its `n_ctx_train` may be many times that.
      meta: v.fallback(v.optional(v.object({ n_ctx: windowSize })), undefined),
      // vLLM's name for it.
      max_model_len: windowSize,
    })),
  }),
]);

/** What the list says of a feature wins over what the model's name suggests. */
function withStated(guessed: readonly Feature[], stated: Partial<Record<Feature, boolean>>): Feature[] {
  const all = new Set([...guessed, ...Object.keys(stated) as Feature[]]);
  return [...all].filter((feature) => stated[feature] ?? guessed.includes(feature));
}

/** Reads the upstream's list of models, and puts the one to prefer first. */
function readModels(list: unknown, byName: (slug: string) => Model): ListedModel[] {
  const { success, output } = v.safeParse(LIST, list);
  if (!success) throw badUpstream("The upstream's list of models is in no known form.");
  if ("data" in output) {
    const rank = ({ id }: { id: string }): number => BUNDLED.includes(id) ? BUNDLED.indexOf(id) : BUNDLED.length;
    return output.data
      .sort((a, b) => rank(a) - rank(b) || (b.created ?? 0) - (a.created ?? 0))
      .map(({ id, created, meta, max_model_len }) => {
        const guess = byName(id);
        const contextWindow = meta?.n_ctx ?? max_model_len ?? guess.contextWindow;
        return { ...guess, created, contextWindow, hidden: NOT_FOR_CHAT.test(id) };
      });
  }
  return output.models.sort((a, b) => (a.priority ?? 0) - (b.priority ?? 0)).map((entry) => {
    const guess = byName(entry.slug);
    const levels = entry.supported_reasoning_levels?.map((level) => typeof level === "string" ? level : level.effort);
    return {
      slug: entry.slug,
      displayName: entry.display_name ?? undefined,
      hidden: entry.visibility !== "list",
      contextWindow: entry.context_window ?? guess.contextWindow,
      efforts: levels ? EFFORTS.filter((effort) => levels.includes(effort)) : guess.efforts,
      features: withStated(guess.features, {
        configuration_update: entry.supports_reasoning_effort_updates,
        tool_search: entry.supports_search_tool,
      }),
    };
  });
}

/** Where a catalogue gets its list. */
export interface ModelSource {
  /** Whether the list says what each model takes. */
  describesModels: boolean;
  isAtOpenAi: boolean;
  /** Whether Claude's names are its own, and stand for no other model. */
  hasClaude?: boolean;
  fetchList(): Promise<unknown>;
}

/** The models that clients can ask for. */
export interface Catalogue {
  /** Why the last load failed, if it did. */
  readonly failure: Error | undefined;
  /** Whether the list is known. If not, the bundled models stand in. */
  readonly isListed: boolean;
  /** Whether it matters which of Claude's names a client uses, so that a real name cannot stand in for one. */
  readonly keepsClaudeNames?: boolean;
  /** The models to show. */
  list(): Promise<ListedModel[]>;
  /** The model for Claude's Opus and Sonnet names. */
  main(): Promise<Model>;
  /** The model for Claude's Haiku names. */
  small(): Promise<Model>;
  /** The model that answers to a client's name. */
  resolve(name: string): Model | Promise<Model>;
}

/** One upstream's models, cached, and the rules by which a client's model name becomes one of them. */
export class UpstreamCatalogue implements Catalogue {
  failure: Error | undefined;
  #listed: ListedModel[] = [];
  /** While there is no list: the load that is under way, and the same for as long as patience lasts. */
  #loading: { whole: Promise<unknown>; brief: Promise<unknown> } | undefined;
  #staleAt = 0;

  constructor(private source: ModelSource, private chosen: ChosenModels) {}

  get isListed(): boolean {
    return this.#listed.some(({ hidden }) => !hidden);
  }

  /** Waits for the upstream only while there is no list, and only briefly after a failure. */
  async list(): Promise<ListedModel[]> {
    this.#refresh();
    await (this.failure ? this.#loading?.brief : this.#loading?.whole);
    return this.isListed ? this.#listed.filter(({ hidden }) => !hidden) : BUNDLED.map(this.#byName);
  }

  async main(): Promise<Model> {
    if (this.chosen.model) return await this.#named(this.chosen.model);
    const models = await this.list();
    return models.find(({ slug }) => !SMALL.test(slug)) ?? models[0];
  }

  /** A server that lists nothing is not assumed to have a bundled one. */
  async small(): Promise<Model> {
    if (this.chosen.smallModel) return await this.#named(this.chosen.smallModel);
    const small = (await this.list()).find(({ slug }) => SMALL.test(slug));
    return small && (this.isListed || !this.chosen.model) ? small : await this.main();
  }

  /** Any name but Claude's passes through. `claude-<slug>` stands for `<slug>`. */
  resolve(name: string): Model | Promise<Model> {
    if (!name.startsWith("claude-") || this.source.hasClaude) return this.#named(name);
    if (CLAUDE_FAMILY.test(name)) return name.includes("haiku") ? this.small() : this.main();
    return this.#aliased(name.slice("claude-".length));
  }

  async #aliased(slug: string): Promise<Model> {
    const isAlias = this.#byName(slug).efforts || (await this.list()).some((model) => model.slug === slug);
    return await (isAlias ? this.#named(slug) : this.main());
  }

  /** A list that says what a model takes is worth a short wait, or the first request would differ from the next. */
  #named(slug: string): Model | Promise<Model> {
    const lookUp = (): Model => this.#listed.find((model) => model.slug === slug) ?? this.#byName(slug);
    if (!this.source.describesModels) return lookUp();
    this.#refresh();
    return this.#loading?.brief.then(lookUp) ?? lookUp();
  }

  #byName = (slug: string): Model => modelByName(slug, this.source.isAtOpenAi);

  /** Starts a load if one is due. A failure keeps the last list; the request itself will meet the cause. */
  #refresh(): void {
    if (Date.now() < this.#staleAt) return;
    this.#staleAt = Date.now() + RETRY_MS;
    const whole = this.#load();
    if (!this.isListed) this.#loading = { whole, brief: within(PATIENCE_MS, whole) };
  }

  async #load(): Promise<void> {
    try {
      this.#listed = readModels(await this.source.fetchList(), this.#byName);
      this.#staleAt = Date.now() + KEEP_MS;
      this.failure = undefined;
    } catch (error) {
      this.failure = error as Error;
    }
    this.#loading = undefined;
  }
}
