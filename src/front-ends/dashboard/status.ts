// What follows from a session's state: its name, its colour, and what can be done. The server and every page ask here.

import { stateInWords } from '../../api/describe.js';
import { isLive, type State, takesInput } from '../../domain/session.js';
import type { SessionView } from './views.js';

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'quiet';

export const NEEDS_YOU = 'needs you';

export const TONES: Record<State, Tone> = {
  creating: 'busy',
  ready: 'good',
  running: 'busy',
  idle: 'good',
  paused: 'warn',
  closing: 'quiet',
  closed: 'quiet',
  archived: 'quiet',
  degraded: 'warn',
  recovering: 'busy',
  error: 'bad',
};

export function statusOf(session: SessionView): { label: string; tone: Tone } {
  const { state, needs, turnId } = session;
  if (session.phase === 'mirrored') return { label: 'local', tone: TONES[turnId ? 'running' : 'idle'] };
  if (needs && state !== 'error' && state !== 'paused') return { label: NEEDS_YOU, tone: 'warn' };
  return { label: stateInWords(session), tone: TONES[state] };
}

/** Whether a button for this verb can do anything now. The engine has the last word. */
export function offers(session: SessionView, verb: string): boolean {
  const { state, mirror, endedAt, worktree } = session;
  switch (verb) {
    case 'interrupt':
      return state === 'running';
    case 'pause':
      return takesInput(state);
    case 'resume':
      return !endedAt && (state === 'paused' || (!isLive(state) && !mirror));
    case 'stop':
      return !endedAt && isLive(state);
    case 'fix':
      return !endedAt && session.reads === 'prose';
    case 'discard':
      return worktree !== undefined && state !== 'archived';
    case 'push':
    case 'pr':
    case 'merge':
    case 'undo':
      return state !== 'archived';
    default:
      return !endedAt;
  }
}

/** Changes whenever a refusal such as "The session is paused" may have stopped being true. */
export function situationOf({ state, endedAt, needs, isOffline }: SessionView): string {
  return [state, endedAt, needs, isOffline].join(' ');
}
