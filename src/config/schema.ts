// Every setting, once. Its key is that in config.toml, and with dashes its flag: `small_model` is `--small-model`.

import { ROUTE_NAMES } from "../models/routes.ts";
import { parseBaseUrl, TRANSPORTS } from "../transport/upstream.ts";
import { listOf, oneOf, type Reader, text, trueOrFalse, wholeNumber } from "../util/values.ts";

export const url: Reader<URL> = (value, name) => parseBaseUrl(text(value, name), name);

export const SETTINGS = {
  route: { read: oneOf(ROUTE_NAMES), variable: "THINKTHROUGH_ROUTE" },
  upstream: { read: url },
  transport: { read: oneOf(TRANSPORTS), variable: "THINKTHROUGH_TRANSPORT", default: "auto" },
  model: { read: text, variable: "THINKTHROUGH_MODEL" },
  small_model: { read: text, variable: "THINKTHROUGH_SMALL_MODEL" },
  ledger: { read: trueOrFalse, default: true },
  host: { read: text, variable: "THINKTHROUGH_HOST", default: "127.0.0.1" },
  port: { read: wholeNumber(65_535), variable: "THINKTHROUGH_PORT", default: 8163 },
  allow_origin: { read: listOf(text) },
  grace: { read: wholeNumber(86_400), default: 10 },
} as const;

export type SettingKey = keyof typeof SETTINGS;
export type SettingValues = { [Key in SettingKey]: ReturnType<typeof SETTINGS[Key]["read"]> };

/** An object with a value for each setting. */
export function forEachSetting<T>(value: (key: SettingKey) => T): Record<SettingKey, T> {
  const keys = Object.keys(SETTINGS) as SettingKey[];
  return Object.fromEntries(keys.map((key) => [key, value(key)])) as Record<SettingKey, T>;
}
