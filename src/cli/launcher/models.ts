// Which models a launch offers, and which of them it starts on.

import { join } from "node:path";
import { changeFile, readIfPresent } from "../../auth/private_file.ts";
import type { Catalogue, ListedModel } from "../../models/catalogue.ts";
import type { Model } from "../../models/families.ts";

/** A name that Claude Code knows by itself: one of its slots, or a Claude model. */
export const CLAUDE_NAME = /^(default|best|fable|opus|sonnet|haiku|claude-)/;

/** Where rules tell Claude's names apart, Claude Code offers those itself, and sends them as they are. */
function isLeftToClaudeCode({ keepsClaudeNames }: Catalogue, name: string): boolean {
  return keepsClaudeNames === true && CLAUDE_NAME.test(name);
}

/** The models of one launch. */
export class LaunchModels {
  private constructor(
    private catalogue: Catalogue,
    /** The user's choices in `/model`, one a line and the latest first. Each upstream uses the first that it has. */
    private path: string,
    readonly offered: ListedModel[],
  ) {}

  /** A server that lists nothing is not assumed to have the bundled models, if the user has named another. */
  static async load(catalogue: Catalogue, home: string): Promise<LaunchModels> {
    const listed = await catalogue.list();
    const [main, small] = [await catalogue.main(), await catalogue.small()];
    const known = catalogue.isListed || listed.some(({ slug }) => slug === main.slug) ? listed : [];
    const all = new Map<string, ListedModel>([main, ...known, small].map((model) => [model.slug, model]));
    const offered = [...all.values()].filter(({ slug }) => !isLeftToClaudeCode(catalogue, slug));
    return new LaunchModels(catalogue, join(home, "claude-models"), offered);
  }

  offers(slug: string): boolean {
    return isLeftToClaudeCode(this.catalogue, slug) || this.offered.some((model) => model.slug === slug);
  }

  /** The model that answers to a name in Claude Code. */
  async named(name: string): Promise<Model> {
    if (isLeftToClaudeCode(this.catalogue, name)) return { slug: name, features: [] };
    const bare = name.replace(/\[1m\]$/, "");
    return await this.catalogue.resolve(CLAUDE_NAME.test(bare) && !bare.includes("-") ? `claude-${bare}` : bare);
  }

  /** The last choice that this upstream has, or else the default. That may be left to Claude Code. */
  async remembered(byDefault: string | undefined): Promise<Model | undefined> {
    const name = this.#choices().find((slug) => this.offers(slug)) ?? byDefault;
    return name || !this.catalogue.keepsClaudeNames ? await this.named(name ?? "default") : undefined;
  }

  /** Keeps a choice for later launches. No name stands for the default, which forgets this upstream's choices. */
  async remember(name: string | undefined): Promise<void> {
    const chosen = name === undefined ? [] : [(await this.named(name)).slug];
    await changeFile(this.path, () => {
      const others = this.#choices().filter((slug) => !this.offers(slug) && !chosen.includes(slug));
      return [...chosen, ...others].map((slug) => `${slug}\n`).join("");
    });
  }

  #choices(): string[] {
    return readIfPresent(this.path)?.split("\n").map((line) => line.trim()).filter(Boolean) ?? [];
  }
}
