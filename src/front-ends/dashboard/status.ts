// What follows from a session's state: its name and its colour. The server and every page ask here.

import { stateInWords } from '../../api/describe.js';
import type { State } from '../../domain/session.js';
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

/** Changes whenever a refusal such as "The session is paused" may have stopped being true. */
export function situationOf({ state, endedAt, needs, isOffline }: SessionView): string {
  return [state, endedAt, needs, isOffline].join(' ');
}
