import type { Settings } from '../config/settings.js';

/** Hides Hero's own tokens. */
export function createRedactor({ slack }: Pick<Settings, 'slack'>): (text: string) => string {
  const secrets = slack ? [slack.botToken, slack.appToken] : [];
  return (text) => secrets.reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);
}
