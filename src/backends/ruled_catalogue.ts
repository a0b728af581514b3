import { type Catalogue, type ChosenModels, CLAUDE_FAMILY, type ListedModel } from "../models/catalogue.ts";
import type { Model } from "../models/families.ts";
import type { Backend, Target } from "./backend.ts";
import { type Rule, splitUse } from "./rules.ts";

interface Routing {
  backends: ReadonlyMap<string, Backend>;
  rules: Rule[];
  relays: boolean;
  targetsOf(name: string): Target[];
}

/** The model names that the rules serve. Each keeps its name, and is described as the model that it first goes to. */
export class RuledCatalogue implements Catalogue {
  constructor(private routing: Routing, private chosen: ChosenModels) {}

  get failure(): Error | undefined {
    return this.routing.backends.values().map(({ catalogue }) => catalogue.failure).find(Boolean);
  }

  readonly isListed = true;

  get keepsClaudeNames(): boolean {
    return this.routing.relays || this.routing.rules.some(({ match }) => /claude|opus|sonnet|haiku|fable/i.test(match));
  }

  /** The names that the rules spell out, and each upstream's models as far as the rules send them there. */
  async list(): Promise<ListedModel[]> {
    const { rules, backends } = this.routing;
    const goesTo = (name: string, backend?: Backend): boolean => {
      const [first] = this.routing.targetsOf(name);
      return first?.model === name && first.backend === backend;
    };
    const used = rules.flatMap(({ use }) => use).map(splitUse);
    const spelt = [
      ...rules.flatMap(({ match }) => match.includes("*") ? [] : match),
      ...used.flatMap(({ upstream, model }) => model && goesTo(model, backends.get(upstream)) ? model : []),
    ];
    const lists = await Promise.all([...backends.values()].map(async (backend) => {
      const models = await backend.catalogue.list();
      return backend.catalogue.isListed || backend.hasBundledModels
        ? models.filter(({ slug }) => goesTo(slug, backend))
        : [];
    }));
    const all = [...lists.flat(), ...await Promise.all(spelt.map((name) => this.resolve(name)))];
    return [...Map.groupBy(all, ({ slug }) => slug).values()].map(([first]) => first);
  }

  main(): Promise<Model> {
    return this.#slot(this.chosen.model, "claude-opus-latest");
  }

  small(): Promise<Model> {
    return this.#slot(this.chosen.smallModel, "claude-haiku-latest");
  }

  async resolve(name: string): Promise<Model> {
    const slug = await this.withoutAlias(name);
    const [first] = this.routing.targetsOf(slug);
    return { ...first ? await first.backend.catalogue.resolve(first.model) : { features: [] }, slug };
  }

  /** `claude-<name>` stands for a listed name, and is not for the rules of Claude's own. */
  withoutAlias(name: string): string | Promise<string> {
    if (!name.startsWith("claude-") || CLAUDE_FAMILY.test(name) || this.#isSpelt(name)) return name;
    const bare = name.slice("claude-".length);
    return this.list().then((models) => models.some(({ slug }) => slug === bare) ? bare : name);
  }

  #isSpelt(name: string): boolean {
    return this.routing.rules.some(({ match, use }) =>
      match === name || use.some((each) => splitUse(each).model === name)
    );
  }

  /** The model that a Claude name would get, if its own name gets it too. Otherwise, it is the first that is listed. */
  async #slot(chosen: string | undefined, claudeName: string): Promise<Model> {
    if (chosen) return await this.resolve(chosen);
    const [first] = this.routing.targetsOf(claudeName);
    const mapped = await first?.backend.catalogue.resolve(first.model);
    const listed = await this.list();
    return listed.find(({ slug }) => slug === mapped?.slug) ?? listed[0] ?? await this.resolve(claudeName);
  }
}
