import { get } from 'node-emoji';

/** Common emoji that Slack and node-emoji name differently. */
const SLACK_NAMES = new Map([
  ['thumbsup', '+1'],
  ['thumbsdown', '-1'],
  ['hugging_face', 'hugs'],
  ['face_with_rolling_eyes', 'roll_eyes'],
  ['rolling_on_the_floor_laughing', 'rofl'],
]);

/** Skin tones are numbered 2 to 6, and their modifiers run from U+1F3FB. */
const SKIN_TONE_ZERO = 0x1f3f9;

const NAME = /:([a-z0-9_+-]{1,60}):(?::skin-tone-([2-6]):)?/g;

/** The character for one of Slack's emoji names. A workspace's own emoji have none. */
export function emojiNamed(name: string, skinTone?: number): string | undefined {
  const emoji = get(SLACK_NAMES.get(name) ?? name) ?? get(name.replace(/_face$/, ''));
  if (!emoji || !skinTone) return emoji;
  return emoji.replace(
    /^(.)\ufe0f?/u,
    (_all, base) => base + String.fromCodePoint(SKIN_TONE_ZERO + skinTone),
  );
}

/**
 * Turns `:name:` back into its character. Text alone cannot show what was typed, so a name inside a word
 * (`a:smile:c`), or a short one that touches a word (`sed s:a:b:`), is taken to be typed.
 */
export function restoreEmoji(text: string): string {
  return text.replace(NAME, (typed: string, name: string, tone: string | undefined, at: number) => {
    const touching = [text[at - 1], text[at + typed.length]].filter((next) => /\w/.test(next ?? '')).length;
    if (touching === 2 || (touching === 1 && /^\w{1,3}$/.test(name))) return typed;
    return emojiNamed(name, Number(tone ?? 0)) ?? typed;
  });
}
