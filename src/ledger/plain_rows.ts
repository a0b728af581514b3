import type { Report } from "./report.ts";

/** A report's rows as JSON and CSV have them: the key under the grouping's name, the sums, and then the rest. */
export function toPlainRows({ by, rows }: Report): Record<string, unknown>[] {
  const hasAbout = rows.some(({ about }) => about);
  return rows.map(({ key, sums, about }) => ({
    [by]: key,
    ...sums,
    ...hasAbout && {
      started_at: about ? new Date(about.first_time).toISOString() : null,
      duration_ms: about ? about.last_time - about.first_time : null,
      project: about?.project ?? null,
    },
  }));
}

/** JSON in which every time, which is a number under `time` or a name that ends in `_at`, is in ISO 8601. */
export function toJson(value: unknown, indent?: number): string {
  const withIsoTimes = (name: string, member: unknown): unknown =>
    typeof member === "number" && /^time$|_at$/.test(name) ? new Date(member).toISOString() : member;
  return JSON.stringify(value, withIsoTimes, indent);
}
