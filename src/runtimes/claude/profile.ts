import type { RuntimeContext } from '../runtime.js';

export interface Confinement {
  /** For `--permission-mode`. Claude Code's own default is `auto`, which decides without asking. */
  permissionMode: 'manual' | 'acceptEdits';
  /** Merged into this launch's settings. */
  settings: { permissions: { allow: string[]; deny?: string[] } } & Record<string, unknown>;
}

/** What the session's profile means to Claude Code. Every profile asks before it acts. */
export function confinementOf({ repo }: Pick<RuntimeContext, 'session' | 'repo'>): Confinement {
  return { permissionMode: 'manual', settings: { permissions: { allow: repo.allowedTools } } };
}
