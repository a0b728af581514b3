import type { Feature, Model } from "../../models/families.ts";
import type { MessagesRequest } from "../../protocol/messages/request.ts";
import { badField } from "../../protocol/proxy_error.ts";
import type { Effort, JsonFormat } from "../../protocol/responses/request.ts";
import type { TranslationMemory } from "../memory.ts";
import { SignatureReader } from "../signature.ts";
import type { SignatureNotes } from "../signature_notes.ts";
import { History } from "./history.ts";
import { canAddTools, type Layout, toLayout } from "./layout.ts";
import { clampEffort, requestedEffort } from "./reasoning.ts";
import { type Issuer, Replay } from "./replay.ts";
import { qualifiesAsStrict, repairSchema } from "./schema.ts";
import { PrefixSettings } from "./prefix_settings.ts";
import { toTimeline } from "./timeline.ts";
import { canBeNamed, toToolFields } from "./tool_fields.ts";
import { Toolbox } from "./toolbox.ts";

export interface PrefixOptions {
  model: Model;
  features: ReadonlySet<Feature>;
  namespace: string | undefined;
  skipsReasoning: boolean;
  issuer: Issuer | undefined;
  memory: TranslationMemory;
}

/** The part of a request that the upstream's cache and reasoning depend on, and what was learnt in making it. */
export interface Prefix {
  layout: Layout;
  toolFields: ReturnType<typeof toToolFields>;
  /** The settings that the client wants for this reply. */
  wanted: PrefixSettings;
  /** What the reply's first signature must carry. */
  notes: SignatureNotes;
  /** Whether those notes tell of a change, which the next request could not repeat without them. */
  needsNotes: boolean;
  history: History;
  toolbox: Toolbox;
  replay: Replay;
}

const TOOL_LOADING: Feature[] = ["additional_tools", "tool_search"];

function toFormat({ output_config, output_format }: MessagesRequest): JsonFormat | undefined {
  const format = output_config?.format ?? output_format;
  if (!format) return undefined;
  const schema = repairSchema(format.schema);
  return { type: "json_schema", name: "output", schema, strict: qualifiesAsStrict(schema) };
}

/** Makes the prefix, so that it extends that of the request before wherever the model has a way. */
export function toPrefix(request: MessagesRequest, options: PrefixOptions): Prefix {
  const { model, namespace, skipsReasoning, issuer, memory } = options;
  let { features } = options;
  const clamp = (effort?: Effort): Effort | undefined => clampEffort(effort, model);
  const toolbox = new Toolbox(request.tools, memory);
  const replay = new Replay(
    request.messages,
    skipsReasoning || model.efforts?.length === 0,
    new SignatureReader(memory),
    issuer?.others,
  );
  const history = new History(request.messages, { toolbox, replay, features, namespace, clamp });

  const forced = request.tool_choice?.type === "tool" ? request.tool_choice.name : undefined;
  if (forced) toolbox.load(forced);
  if (forced && !toolbox.offered.has(forced)) throw badField("tool_choice.name", "names no tool in this request");
  history.addCheckpoint();

  const { checkpoints } = history;
  const own = { effort: clamp(requestedEffort(request)), format: toFormat(request) };
  const { stated } = checkpoints[0];
  checkpoints[0].stated = { effort: stated.effort ?? own.effort, format: own.format, tools: stated.tools };
  const wanted = new PrefixSettings();
  const effort = checkpoints.findLast(({ stated }) => stated.effort)?.stated.effort;
  wanted.apply({ effort, format: own.format, tools: [...toolbox.offered] });
  const timeline = toTimeline(checkpoints, wanted);
  const keepsSettings = canAddTools(features) || features.has("configuration_update");

  // With no `allowed_tools`, a tool is forced by naming it at the head, or else by offering it alone.
  if (forced && !features.has("allowed_tools")) {
    features = features.difference(new Set(TOOL_LOADING));
    const tool = wanted.tools.get(forced)!;
    if (!canBeNamed(tool, namespace)) wanted.tools.clear();
    wanted.tools.set(forced, tool);
  }
  const layout = toLayout(history.items, timeline, wanted, { features, clamp });
  return {
    layout,
    toolFields: toToolFields(layout, forced ? [forced] : [...wanted.tools.keys()], request.tool_choice, namespace),
    wanted,
    notes: {
      issuer: issuer?.others.length ? issuer.name : undefined,
      opening: keepsSettings ? timeline.notes.opening : undefined,
      changes: keepsSettings ? timeline.notes.changes : undefined,
      skipsEarlierReasoning: skipsReasoning || undefined,
    },
    needsNotes: skipsReasoning || (keepsSettings && timeline.notes.changes !== undefined),
    history,
    toolbox,
    replay,
  };
}
