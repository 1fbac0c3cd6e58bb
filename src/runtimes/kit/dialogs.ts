import type { Request } from '../../domain/request.js';

const NUMBERED_OPTION = /^\W*(\d)\. (.+)$/gm;
/** As the menus at a usage limit word it, and the dialogs that they lead to. */
const SPENDS =
  /\b(extra usage|usage credits?|add funds|(add|buy|purchase|get) (more )?(credits|usage)|upgrade (your plan|to \w+)|switch to \w+ plan|auto-reload|spend(ing)? limit)\b/i;
const WAITS = /^(stop|wait|cancel|not now)\b/i;

/** A dialog that only the screen shows. If it can spend money, only the keys that surely do not are free. */
export function dialogRequest(screen: string): Request {
  if (!SPENDS.test(screen)) return { type: 'dialog', screen };
  const waiting = [...screen.matchAll(NUMBERED_OPTION)].flatMap(([, key = '', label = '']) =>
    WAITS.test(label) && !SPENDS.test(label) ? key : [],
  );
  return { type: 'dialog', screen, freeKeys: [...waiting, 'Escape'] };
}
