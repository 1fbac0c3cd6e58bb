import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import coerce from 'semver/functions/coerce.js';
import gt from 'semver/functions/gt.js';
import gte from 'semver/functions/gte.js';
import which from 'which';
import { codeOf, type Finding, messageOf } from '../../domain/errors.js';
import { checkProxy } from '../../host/sandbox/check.js';
import type { TempLinks } from '../../host/sandbox/temp-folders.js';
import type { Pane } from '../../host/tmux/panes.js';
import type { RuntimeContext } from './runtime.js';

const VERSION_TIMEOUT_MS = 30_000;

/** By path. An upgrade changes the file's time, and so is noticed without a restart. */
const versions = new Map<string, { mtimeMs: number; version: Promise<string> }>();

export interface Program {
  /** The command, which answers `--version`. */
  name: string;
  minimum: string;
  /** For a program whose internal formats Hero reads: the newest version that it has been tested with. */
  tested?: string;
  /** The command line that installs or upgrades it. */
  install: string;
  env: Record<string, string>;
}

/** Whether a program is on `env.PATH`, and new enough. Never throws. */
export async function checkProgram({ name, minimum, tested, install, env }: Program): Promise<Finding> {
  const problem = (detail: string, fix: string): Finding => ({
    level: 'problem',
    subject: name,
    detail,
    fix,
  });

  // Given no path, `which` would search the daemon's own.
  const path = env.PATH ? await which(name, { path: env.PATH, nothrow: true }) : null;
  if (!path)
    return problem(`\`${name}\` is not installed, or not on the PATH.`, `Install it: \`${install}\``);

  try {
    const version = await versionOf(path, env);
    if (tested && gt(version, tested)) {
      const detail = `${version} at ${path} is newer than ${tested}, the last that Hero was tested with.`;
      const fix = `It will most likely work. If a thread misses something, update Hero or run \`${install}@${tested}\`.`;
      return { level: 'warning', subject: name, detail, fix };
    }
    if (gte(version, minimum)) return { level: 'ok', subject: name, detail: `${version} at ${path}` };
    return problem(
      `\`${name}\` is ${version}, and Hero needs ${minimum} or later.`,
      `Upgrade it: \`${install}\``,
    );
  } catch (error) {
    versions.delete(path);
    return problem(
      `\`${path} --version\` failed: ${messageOf(error).trim()}`,
      `Install it again: \`${install}\``,
    );
  }
}

async function versionOf(path: string, env: Program['env']): Promise<string> {
  const { mtimeMs } = await stat(path);
  const known = versions.get(path);
  if (known?.mtimeMs === mtimeMs) return known.version;

  const asking = promisify(execFile)(path, ['--version'], { env, timeout: VERSION_TIMEOUT_MS });
  const version = asking.then(
    ({ stdout }) => coerce(stdout)?.version ?? Promise.reject(new Error('it printed no version.')),
  );
  versions.set(path, { mtimeMs, version });
  return version;
}

/** What the shell and Claude Code each depend on. */
interface Channels {
  pane: Pane;
  /** The folder through which Hero and the program talk. */
  folder: string;
  links: TempLinks;
  /** Reads and stores what the program has said. `output` names that for the user. */
  read(): Promise<void>;
  output: string;
}

/** Gives a sentence for each channel that is broken. */
export async function checkChannels({ policy, env }: RuntimeContext, channels: Channels): Promise<string[]> {
  const attempt = (what: string, work: Promise<unknown>) =>
    work.then(
      () => [],
      (error: unknown) => [`${what} (${messageOf(error)}). Hero keeps trying; \`hero doctor\` may say why.`],
    );
  const unlinked = await attempt('Its link in /tmp cannot be made again', channels.links.restore());
  const lists = await Promise.all([
    attempt(`${channels.output} cannot be read and stored`, channels.read()),
    checkWritable(channels.folder),
    channels.pane
      .status()
      .then((status) => (policy && status && !status.dead ? checkProxy(status.pid, env) : [])),
  ]);
  return [...unlinked, ...lists.flat()];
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
