import { HeroError } from './errors.js';

/** Each state, and the states that may follow it. STATE_MODEL.md draws this table. */
export const TRANSITIONS = {
  creating: ['ready', 'degraded', 'error', 'closing'],
  ready: ['running', 'paused', 'degraded', 'closing'],
  running: ['idle', 'paused', 'degraded', 'closing'],
  idle: ['running', 'paused', 'degraded', 'closing'],
  paused: ['running', 'idle', 'degraded', 'closing'],
  closing: ['closed'],
  closed: ['recovering', 'archived'],
  archived: [],
  degraded: ['recovering', 'error', 'closing'],
  recovering: ['idle', 'running', 'degraded', 'error', 'closing'],
  error: ['recovering', 'closing'],
} as const;

export type State = keyof typeof TRANSITIONS;

function canMove(from: State, to: State): boolean {
  const next: readonly State[] = TRANSITIONS[from];
  return next.includes(to);
}

export function assertMove(from: State, to: State): void {
  if (!canMove(from, to)) {
    throw new HeroError('wrong_state', `A session that is ${from} cannot become ${to}.`);
  }
}

/** Whether the session has processes, or is about to. These count towards the session limit. */
export function isLive(state: State): boolean {
  return state !== 'closed' && state !== 'archived' && state !== 'error';
}

export function isStarting(state: State): boolean {
  return state === 'creating' || state === 'recovering';
}

/** Whether the runtime is up and input may be offered to it. */
export function takesInput(state: State): boolean {
  return state === 'ready' || state === 'running' || state === 'idle';
}

/** Whether its program should be there, once it has been launched. */
export function shouldRun(state: State): boolean {
  return takesInput(state) || isStarting(state) || state === 'paused';
}
