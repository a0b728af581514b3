// A service has neither the flags nor the variables of the shell that installed it. Some of those are secret, so they
// are kept in a private file, and not in the unit.

import { join } from "node:path";
import * as v from "valibot";
import { changeFile, readIfPresent } from "../../auth/private_file.ts";
import { folders } from "../../config/environment.ts";
import { tryParseJson } from "../../util/json.ts";

const SAVED_RUN = v.object({ flags: v.record(v.string(), v.unknown()), variables: v.record(v.string(), v.string()) });

export type SavedRun = v.InferOutput<typeof SAVED_RUN>;

export function savedRunPath(): string {
  return join(folders().home, "service.json");
}

export async function saveRun(run: SavedRun): Promise<void> {
  await changeFile(savedRunPath(), () => `${JSON.stringify(run, null, 2)}\n`);
}

/** Sets the saved variables in this process, and returns the saved flags. */
export function restoreRun(): SavedRun["flags"] {
  const { success, output } = v.safeParse(SAVED_RUN, tryParseJson(readIfPresent(savedRunPath()) ?? ""));
  if (!success) throw new Error(`${savedRunPath()} is missing or damaged. Run \`thinkthrough service install\`.`);
  for (const [name, value] of Object.entries(output.variables)) Deno.env.set(name, value);
  return output.flags;
}
