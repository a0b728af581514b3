// A request says what the effort, the format and the tools are now. To repeat earlier requests unchanged, the proxy
// must also know what they were before each earlier reply. Signatures hold that, and messages state some of it.

import type { SettingsChange, SignatureNotes } from "../signature_notes.ts";
import { combine, isEmpty, PrefixSettings } from "./prefix_settings.ts";

/** The place before a reply, be it an earlier one or the one that is asked for. */
export interface Checkpoint {
  /** How many input items come before it. 0 for one that a compaction has passed over. */
  at: number;
  /** What the messages since the checkpoint before have changed. The first also has the request's own settings. */
  stated: SettingsChange;
  /** The notes of the reply that follows, if it has a signature of ours. */
  notes?: SignatureNotes;
}

/** How the settings came to be what they are. */
export interface Timeline {
  opening: SettingsChange;
  /** In order, and at most one for each place. */
  changes: { at: number; change: SettingsChange }[];
  /** What of this no signature holds yet, and the next one must. */
  notes: Pick<SignatureNotes, "opening" | "changes">;
}

/** The changes that signatures hold for each of the first checkpoints. The latest opening makes earlier notes void. */
function recordedChanges(checkpoints: Checkpoint[]): SettingsChange[][] {
  const first = checkpoints.findLastIndex(({ notes }) => notes?.opening);
  if (first === -1) return [];
  const last = checkpoints.findLastIndex(({ notes }) => notes);
  const recorded = Array.from({ length: last + 1 }, (): SettingsChange[] => []);
  recorded[0].push(checkpoints[first].notes!.opening!);
  for (let n = first; n <= last; n++) {
    for (const [repliesAgo, change] of checkpoints[n].notes?.changes ?? []) {
      recorded[Math.max(0, n - repliesAgo)].push(change);
    }
  }
  return recorded;
}

/** Works out the timeline. Whatever the signatures say, it ends in the wanted settings. */
export function toTimeline(checkpoints: Checkpoint[], wanted: PrefixSettings): Timeline {
  const recorded = recordedChanges(checkpoints);
  const settings = new PrefixSettings();
  const changes = checkpoints.map(({ stated }, n) => settings.apply(recorded[n] ? combine(recorded[n]) : stated));
  const last = changes.length - 1;
  const unstated = settings.become(wanted);
  if (!isEmpty(unstated)) changes[last] = combine([changes[last], unstated]);

  const placed = [{ at: checkpoints[0].at, group: [changes[0]] }];
  const unrecorded: SignatureNotes["changes"] = [];
  for (let n = 1; n <= last; n++) {
    if (isEmpty(changes[n])) continue;
    if (placed.at(-1)!.at === checkpoints[n].at) placed.at(-1)!.group.push(changes[n]);
    else placed.push({ at: checkpoints[n].at, group: [changes[n]] });
    if (n >= recorded.length) unrecorded.push([last - n, changes[n]]);
  }
  return {
    opening: combine(placed[0].group),
    changes: placed.slice(1).map(({ at, group }) => ({ at, change: combine(group) })),
    notes: {
      opening: recorded.length === 0 ? changes[0] : undefined,
      changes: unrecorded.length > 0 ? unrecorded : undefined,
    },
  };
}
