import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Environment } from '../../config/user-folders.js';
import { codeOf, HeroError, messageOf } from '../../domain/errors.js';
import type { Definition } from './definition.js';

/** Longer than a manager waits for a hung daemon to stop. */
const TIMEOUT_MS = 90_000;

/** The service of one `HERO_HOME`, as one of the system's service managers runs it. */
export interface Manager {
  name: string;
  /** The daemon's file comes first. */
  paths: string[];
  /** Where to read the daemon's log, and what else a user should know. */
  advice(definition: Definition): string[];
  files(definition: Definition): { path: string; text: string }[];
  /** Starts the daemon and the schedule from the files as they now are. */
  load(): Promise<void>;
  /** Stops both, and leaves tmux running. */
  unload(): Promise<void>;
  /** Called once the files are gone. */
  forget?(): Promise<void>;
  restart(): Promise<void>;
  state(): Promise<{ active: boolean; scheduled: boolean }>;
}

export async function control(program: string, args: string[], env: Environment): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { env, timeout: TIMEOUT_MS })).stdout;
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT') throw new HeroError('missing_program', `There is no ${program} here.`);
    const said = cause instanceof Error && 'stderr' in cause ? String(cause.stderr).trim() : '';
    const text = `\`${program} ${args.join(' ')}\` failed (${said || messageOf(cause).trim()}).`;
    throw new HeroError('unavailable', text, { cause });
  }
}
