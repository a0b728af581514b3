/** Anything shorter is a placeholder, as local servers take, and would be found inside ordinary words. */
const MIN_SECRET_LENGTH = 6;
/** A shorter secret counts only as a word of its own, so that `preview` leaves `gpt-6-preview` alone. */
const UNMISTAKABLE_LENGTH = 12;
const SCHEME = /^(bearer|basic|token|digest|apikey)$/i;
const KEY_OR_JWT = /\b(sk-[\w*-]{4,}|eyJ[\w-]{8,}\.[\w.-]+)/g;
const MAX_MESSAGE_LENGTH = 2000;
const REDACTED = "[redacted]";

/** Takes the secrets out of a text that came from the upstream, and cuts it to a readable length. */
export type Redact = (text: string) => string;

/** The forms in which a server may echo a value: whole, in its pieces, as the token of `Bearer …` is, or URL-encoded. */
export function echoesOf(value: string): string[] {
  const pieces = value.split(/[\s,;:"']+|=+(?=[^=])/).filter((piece) => !SCHEME.test(piece));
  return [...new Set([value, ...pieces].flatMap((form) => [form, encodeURIComponent(form.toWellFormed())]))];
}

function without(secret: string, text: string): string {
  if (secret.length >= UNMISTAKABLE_LENGTH) return text.replaceAll(secret, REDACTED);
  return text.includes(secret)
    ? text.replace(new RegExp(`(?<![\\w-])${RegExp.escape(secret)}(?![\\w-])`, "g"), REDACTED)
    : text;
}

/** The text without these secrets, and otherwise unchanged. */
export function withoutSecrets(secrets: readonly string[], text: string): string {
  return secrets
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length)
    .reduce((text, secret) => without(secret, text), text);
}

export function redacting(secrets: readonly string[]): Redact {
  return (text) =>
    withoutSecrets(secrets, text).slice(0, MAX_MESSAGE_LENGTH).replace(KEY_OR_JWT, REDACTED).toWellFormed();
}
