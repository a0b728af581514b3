// A plan's socket belongs to one session. To connect while Claude Code starts, the launcher must know that session.

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
/** The flags by which Claude Code finds its session elsewhere. */
const CHOOSES_SESSION =
  /^(-[a-z]*[cr][a-z]*$|--(continue|resume|session-id|fork-session|from-pr|teleport|bg|background|remote|cloud))/;

/** The id that the session will have, and the flags that give a new session that id. It is only a guess for `-c`. */
export function foreseeSession(args: string[]): { id: string; flags: string[] } {
  const named = args.flatMap((arg) => arg.split("=")).find((word, n, words) =>
    UUID.test(word) && CHOOSES_SESSION.test(words[n - 1])
  );
  const id = named ?? crypto.randomUUID();
  return { id, flags: args.some((arg) => CHOOSES_SESSION.test(arg)) ? [] : ["--session-id", id] };
}
