/** As `2027-01-31T14:05:09`. */
export function localTime(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

export function localDay(time: number): string {
  return localTime(time).slice(0, 10);
}

export const HOUR_MS = 3_600_000;
