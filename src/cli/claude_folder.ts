import { homedir } from "node:os";
import { join } from "node:path";
import { env } from "../config/environment.ts";

/** Where Claude Code keeps the user's own settings and history. */
export function claudeFolder(): string {
  return env("CLAUDE_CONFIG_DIR") ?? join(homedir(), ".claude");
}
