/** `unfinished`: more of the text may follow. */
export type Redact = (text: string, unfinished?: boolean) => string;

/** `value` as JSON, with every string in it redacted. */
export function redactedJson(value: unknown, redact: Redact): string {
  return JSON.stringify(value, (_key, item: unknown) => (typeof item === 'string' ? redact(item) : item));
}
