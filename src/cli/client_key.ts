import { join } from "node:path";
import { changeFile, readIfPresent } from "../auth/private_file.ts";
import { parseSecret } from "../transport/upstream.ts";
import { newId } from "../protocol/ids.ts";
import { env } from "../config/environment.ts";
import { tidy } from "../util/tidy.ts";

const VARIABLE = "THINKTHROUGH_API_KEY";

/** The key that clients present, and where it is kept. */
export type ClientKey = { key: string } & ({ path: string } | { variable: string });

/** The key from the environment, or else from a file that is made on the first start. */
export async function readClientKey(home: string): Promise<ClientKey> {
  const given = env(VARIABLE);
  if (given) return { key: parseSecret(given, VARIABLE), variable: VARIABLE };

  const path = join(home, "client-key");
  const stored = (): string | undefined => tidy(readIfPresent(path));
  try {
    if (!stored()) await changeFile(path, () => stored() ? undefined : `${newId("tt")}\n`);
  } catch (cause) {
    const problem = `Cannot keep a client key in ${path} (${(cause as Error).name}).`;
    throw new Error(`${problem} Set ${VARIABLE}, or THINKTHROUGH_HOME to a folder that can be written.`, { cause });
  }
  return { key: parseSecret(stored()!, path), path };
}
