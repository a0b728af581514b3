/** A value as people type it: spaces and a pair of quotes around it do not count, and an empty one is none. */
export function tidy(value: string | undefined): string | undefined {
  return value?.trim().replace(/^(["'])(.*)\1$/s, "$2").trim() || undefined;
}
