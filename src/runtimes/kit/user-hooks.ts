// What the thread is told when a hook of the user's own has a say in a turn.

import stripAnsi from 'strip-ansi';
import { sha256 } from '../../domain/digest.js';
import type { EventOf } from '../../domain/events.js';
import { shorten } from '../../domain/text.js';
import { remember } from './checkpoint.js';

const SAID_CHARS = 1500;
const REMEMBERED_NOTICES = 16;

const EFFECTS = {
  blocked: 'blocked this prompt, so the model did not get it',
  stopped: 'stopped the turn',
  continued: 'told the agent to go on',
  context: 'added context to this prompt',
  message: 'has a message for you',
  failed: 'failed, and the prompt went on without it',
};

export interface HookOutcome {
  /** As it is written in a settings file, such as `UserPromptSubmit`. */
  event?: string;
  file?: string;
  effect: keyof typeof EFFECTS;
  said: string;
}

export function isPromptHook(event = ''): boolean {
  return event.startsWith('UserPrompt');
}

export function hookInWords(outcome: HookOutcome): string {
  const said = wordsOf(outcome);
  return `${sentenceOf(outcome)}\n${said ? `It said: ${said}` : 'It gave no reason.'}`;
}

/**
 * For a hook that let the turn go on. Many say the same at every prompt or tool, which is news only once: `reported`
 * holds the digests of such notices, and gains this one's.
 */
export function hookNotices(outcome: HookOutcome, reported: string[]): EventOf<'notice'>[] {
  const { effect, event } = outcome;
  const [text, block] = [sentenceOf(outcome), wordsOf(outcome)];
  if (!block) return [];
  const isAlwaysNews = effect === 'continued' || (effect === 'message' && isPromptHook(event));
  const digest = sha256(text + block);
  if (!isAlwaysNews && reported.includes(digest)) return [];
  remember(reported, digest, REMEMBERED_NOTICES);
  return [{ kind: 'notice', level: effect === 'failed' ? 'warning' : 'info', text, block }];
}

function sentenceOf({ event, file, effect }: HookOutcome): string {
  const which = event ? ` (\`${event}\`${file ? ` in \`${file}\`` : ''})` : '';
  return `One of your hooks${which} ${EFFECTS[effect]}.`;
}

function wordsOf({ said }: HookOutcome): string {
  return shorten(stripAnsi(said).trim(), SAID_CHARS);
}
