// Where the user's own programs keep their files.

import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export type Environment = Record<string, string | undefined>;

export function homeOf(env: Environment): string {
  return env.HOME || homedir();
}

export function configHomeOf(env: Environment): string {
  return env.XDG_CONFIG_HOME || join(homeOf(env), '.config');
}

/** Holds Claude Code's settings, transcripts and status files. */
export function claudeFolderOf(env: Environment): string {
  return env.CLAUDE_CONFIG_DIR || join(homeOf(env), '.claude');
}

/** Holds Claude Code's MCP servers. It lies beside the folder above, unless that was moved. */
export function claudeStateFileOf(env: Environment): string {
  return join(env.CLAUDE_CONFIG_DIR || homeOf(env), '.claude.json');
}

export function codexFolderOf(env: Environment): string {
  return env.CODEX_HOME || join(homeOf(env), '.codex');
}

/** An absolute path from one that a person typed: `~` and `$HOME` are their home, and the rest is relative to `base`. */
export function expandPath(typed: string, base: string, env: Environment): string {
  return resolve(
    base,
    typed.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => homeOf(env)),
  );
}
