import { randomUUID } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf, messageOf } from '../../domain/errors.js';
import { checkProxy } from '../../host/sandbox/check.js';
import type { Pane } from '../../host/tmux/panes.js';
import type { RuntimeContext } from './runtime.js';

/** Tries what the shell and Claude Code both need: the folder that carries messages, and a sandbox's proxy. */
export async function checkPane(context: RuntimeContext, pane: Pane, folder: string): Promise<string[]> {
  const status = await pane.status();
  const proxy = context.policy && status && !status.dead ? await checkProxy(status.pid, context.env) : [];
  return [...(await checkWritable(folder)), ...proxy];
}

/** Resolves with a sentence if `work` fails. */
export function tryChannel(what: string, work: Promise<unknown>): Promise<string[]> {
  return work.then(
    () => [],
    (error: unknown) => [`${what} (${messageOf(error)}). Hero keeps trying; \`hero doctor\` may say why.`],
  );
}

async function checkWritable(folder: string): Promise<string[]> {
  const probe = join(folder, `probe-${randomUUID()}`);
  try {
    await writeFile(probe, 'probe', { mode: 0o600 });
    return [];
  } catch (error) {
    return codeOf(error) === 'ENOENT'
      ? [`\`${folder}\`, through which Hero talks to it, is gone. \`!stop\` and \`!resume\` make it again.`]
      : [`Nothing can be written in \`${folder}\` (${codeOf(error)}). If the disk is full, make room.`];
  } finally {
    await rm(probe, { force: true }).catch(() => {});
  }
}
