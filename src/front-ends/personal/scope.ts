import type { PersonalSettings } from '../../config/personal.js';
import type { Scope } from '../../domain/personal.js';
import { modeFor } from '../../policy/response-modes.js';
import type { SweptMessage } from './contract.js';
import { bearsMarker } from './wording.js';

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
