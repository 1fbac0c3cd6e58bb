import { execFile } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { promisify } from 'node:util';
import semver from 'semver';
import which from 'which';
import { messageOf } from '../../domain/errors.js';
import type { Finding } from '../../domain/finding.js';

const VERSION_TIMEOUT_MS = 30_000;

export interface Program {
  /** The command, which answers `--version`. */
  name: string;
  minimum: string;
  /** The command line that installs or upgrades it. */
  install: string;
  env: Record<string, string>;
}

/** By path. An upgrade changes the file's time, and so is noticed without a restart. */
const versions = new Map<string, { mtimeMs: number; version: Promise<string> }>();

/** Whether a program is on `env.PATH`, and new enough. Never throws. */
export async function checkProgram({ name, minimum, install, env }: Program): Promise<Finding> {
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
    if (semver.gte(version, minimum)) return { level: 'ok', subject: name, detail: `${version} at ${path}` };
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

  const version = askVersion(path, env);
  versions.set(path, { mtimeMs, version });
  return version;
}

async function askVersion(path: string, env: Program['env']): Promise<string> {
  const { stdout } = await promisify(execFile)(path, ['--version'], { env, timeout: VERSION_TIMEOUT_MS });
  const version = semver.coerce(stdout)?.version;
  if (!version) throw new Error('it printed no version.');
  return version;
}
