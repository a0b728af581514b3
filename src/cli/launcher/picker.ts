import type { ListedModel } from "../../models/catalogue.ts";
import type { Model } from "../../models/families.ts";
import type { JsonObject } from "../../util/json.ts";
import { printable, withCommas } from "../../util/text.ts";

/** The least window that Claude Code takes for a single model. */
const LEAST_WINDOW = 100_000;

/**
 * The settings that make `/model` list these models. Claude Code has one window for a whole run, that of the model on
 * which it starts, so each smaller model is given its own limit. One that is too small for that is left out.
 */
export function toPickerSettings(
  offered: ListedModel[],
  start: Model | undefined,
  keepsClaudeNames = false,
): JsonObject {
  const isSmaller = ({ contextWindow }: Model): boolean =>
    contextWindow ? contextWindow < (start?.contextWindow ?? Infinity) : start?.contextWindow !== undefined;
  const limitOf = ({ contextWindow = LEAST_WINDOW }: Model): number => contextWindow;
  const options = offered.filter((model) => !isSmaller(model) || limitOf(model) >= LEAST_WINDOW).map((model) => ({
    model: model.slug,
    label: printable(model.displayName ?? model.slug),
    description: model.contextWindow ? `${withCommas(model.contextWindow)} tokens of context` : "Context not known",
  }));
  const limits = offered.filter(isSmaller)
    .map((model) => [model.slug, { autoCompactWindow: Math.max(limitOf(model), LEAST_WINDOW) }]);
  return {
    modelPicker: { options, replaceBuiltInOptions: !keepsClaudeNames },
    modelSettings: Object.fromEntries(limits),
  };
}
