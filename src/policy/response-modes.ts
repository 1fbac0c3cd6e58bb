import type { PersonalSettings } from '../config/personal.js';
import { type Delivery, RESPONSE_MODES, type ResponseMode } from '../domain/personal.js';

type Place = Pick<Delivery, 'scope' | 'channel' | 'channelName'>;

/** Nothing for the self-DM, and for a channel that is not listed. */
export function modeFor(
  { scope, channel, channelName }: Place,
  settings: PersonalSettings,
): ResponseMode | undefined {
  if (scope === 'self') return undefined;
  if (scope === 'dm') return settings.dmResponseMode ?? settings.responseMode;
  const names = [channel.toLowerCase(), channelName?.toLowerCase()];
  const listed =
    settings.trigger === 'all' && settings.channels.some((name) => names.includes(name.toLowerCase()));
  return listed ? (settings.channelResponseMode ?? settings.responseMode) : undefined;
}

/** If the settings have changed since the message came, the more careful mode holds. */
export function modeNow(delivery: Delivery, settings: PersonalSettings): ResponseMode {
  const [then = 'observe', now = 'observe'] = [delivery.mode, modeFor(delivery, settings)];
  if (then === now) return now;
  const careful = RESPONSE_MODES.find((mode) => mode === then || mode === now) ?? 'observe';
  return careful === 'acknowledge' ? 'observe' : careful;
}
