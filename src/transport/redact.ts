/** Anything shorter is a placeholder, as local servers take, and would be found inside ordinary words. */
const MIN_SECRET_LENGTH = 6;
const KEY_OR_JWT = /\b(sk-[\w*-]{4,}|eyJ[\w-]{8,}\.[\w.-]+)/g;
const MAX_MESSAGE_LENGTH = 2000;

/** Takes the secrets out of a text that came from the upstream, and cuts it to a readable length. */
export type Redact = (text: string) => string;

export function redacting(secrets: readonly string[]): Redact {
  return (text) =>
    secrets
      .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
      .reduce((text, secret) => text.replaceAll(secret, "[redacted]"), text)
      .slice(0, MAX_MESSAGE_LENGTH)
      .replace(KEY_OR_JWT, "[redacted]")
      .toWellFormed();
}
