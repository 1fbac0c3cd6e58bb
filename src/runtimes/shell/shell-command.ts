import { copyFile, mkdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import which from 'which';
import type { PaneSpec } from '../../host/tmux/panes.js';
import type { RuntimeContext } from '../kit/runtime.js';

/** Each file in `init/`, and the name under which the shell looks for it. */
const INIT_FILES = {
  'shared.sh': 'shared.sh',
  'bashrc.sh': 'bashrc',
  'zshenv.sh': '.zshenv',
  'zshrc.sh': '.zshrc',
};

/** The user's own shell if that is bash or zsh, and else bash. */
export async function findShell(env: Record<string, string>): Promise<string | undefined> {
  const find = (name: string) => which(name, { path: env.PATH, nothrow: true });
  const own = env.SHELL && /^(bash|zsh)$/.test(basename(env.SHELL)) ? await find(env.SHELL) : null;
  return own ?? (await find('bash')) ?? undefined;
}

/** All that the shell reads of Hero's is in this folder: its init files, and replies that are about to run. */
export function shellDir(context: RuntimeContext): string {
  return join(context.dir, 'shell');
}

/** The nonce of the last launch, for when the checkpoint is lost. */
export function nonceFile(context: RuntimeContext): string {
  return join(shellDir(context), 'nonce');
}

export async function installInitFiles(dir: string): Promise<void> {
  await rm(dir, { recursive: true, force: true });
  await mkdir(dir, { mode: 0o700 });
  for (const [source, name] of Object.entries(INIT_FILES)) {
    await copyFile(new URL(`init/${source}`, import.meta.url), join(dir, name));
  }
}

export function shellCommand(context: RuntimeContext, shell: string, nonce: string): PaneSpec {
  const dir = shellDir(context);
  const { cwd } = context.session;
  const env = { ...context.env, HERO_SHELL_DIR: dir, HERO_SHELL_NONCE: nonce };

  if (basename(shell) === 'zsh') {
    return {
      argv: [shell, '-i'],
      cwd,
      env: { ...env, ZDOTDIR: dir, HERO_SHELL_ZDOTDIR: context.env.ZDOTDIR ?? '' },
    };
  }
  // A confined shell cannot write in `dir`, where a link could send one of Hero's own writes elsewhere.
  const history = join(context.policy?.folders.scratch ?? dir, '.history');
  return {
    argv: [shell, '--rcfile', join(dir, 'bashrc'), '-i'],
    cwd,
    env: { ...env, HERO_SHELL_HISTORY: history },
  };
}
