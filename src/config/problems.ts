import { closest, distance } from 'fastest-levenshtein';
import { HeroError } from '../domain/errors.js';

/** A mistake in the settings. */
export interface Problem {
  /** A file's path, or `environment`. */
  source: string;
  /** Names the setting, and says how to fix it. */
  message: string;
}

/** A token that was pasted into the wrong setting must not reach a log through the complaint about it. */
const TOKEN = /\b(xox[a-z]|xapp|sk)[-.][\w.-]+/gi;

export function hideTokens(text: string): string {
  return text.replace(TOKEN, '$1-…');
}

export function settingsError(problems: Problem[]): HeroError {
  const count = problems.length === 1 ? 'a problem' : `${problems.length} problems`;
  const lines = problems.map(({ source, message }) => `  - ${source}: ${hideTokens(message)}`);
  return new HeroError('invalid_settings', [`Hero's settings have ${count}:`, ...lines].join('\n'));
}

/** The name that `typed` is likely a slip for. */
export function likelyMeant(typed: string, names: readonly string[]): string | undefined {
  if (names.length === 0) return undefined;
  const nearest = closest(typed, names);
  return distance(typed, nearest) <= 2 ? nearest : undefined;
}
