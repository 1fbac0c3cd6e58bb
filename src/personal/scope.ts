import type { PersonalSettings } from '../config/personal.js';
import { type Delivery, RESPONSE_MODES, type ResponseMode, type Scope } from '../domain/personal.js';
import type { SweptMessage } from './contract.js';
import { bearsMarker } from './wording.js';

type Place = Pick<Delivery, 'scope' | 'channel' | 'channelName'>;

/** Where a message counts, if it does. Hero's own echoes have been dropped before this is asked. */
export function scopeOf(message: SweptMessage, settings: PersonalSettings): Scope | undefined {
  const { channel, channel_name: channelName, user, text } = message;
  if (message.is_bot || user === 'USLACKBOT' || /^B[A-Z\d]{6,}$/.test(user)) return undefined;
  if (text.trim() === '' || bearsMarker(text)) return undefined;
  if (message.is_self || message.is_self_dm)
    return message.is_self && message.is_self_dm ? 'self' : undefined;

  const scope = message.is_dm ? 'dm' : 'channel';
  return modeFor({ scope, channel, channelName }, settings) && scope;
}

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
