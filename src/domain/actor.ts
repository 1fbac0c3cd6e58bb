/** A `schedule` or a `watch` acts in the name of the person whom it belongs to. */
export const FRONT_ENDS = ['slack', 'cli', 'dashboard', 'bridge', 'personal', 'schedule', 'watch'] as const;
export type FrontEnd = (typeof FRONT_ENDS)[number];

/** Who did something, and through what. */
export interface Actor {
  via: FrontEnd | 'terminal' | 'runtime' | 'hero';
  /** A Slack member id, `LOCAL_USER`, or a name such as `supervisor`. */
  id: string;
}

/** Whoever runs the daemon, and so can reach its socket. Always an admin. */
export const LOCAL_USER = 'local';

export const HERO: Actor = { via: 'hero', id: 'daemon' };
export const TERMINAL: Actor = { via: 'terminal', id: LOCAL_USER };

/** An actor, and the outside event that made them act. */
export interface Cause {
  actor: Actor;
  /**
   * Names one outside event, such as `slack:C123:1700000000.000100`. All that follows from it carries the
   * same trace id in the journal, and a command sent twice with one trace id takes effect once.
   */
  traceId?: string;
}

export function isMemberId(id: string): boolean {
  return /^[UW][A-Z0-9_]+$/.test(id);
}

/** An actor's id as the journal has it, from one that a person typed, such as `@u012ab`. */
export function actorIdOf(typed: string): string {
  return typed.replace(/^@?([uw]\w+)$/i, (_all, id: string) => id.toUpperCase());
}
