import { execFile } from 'node:child_process';
import { delimiter } from 'node:path';
import { promisify } from 'node:util';
import semver from 'semver';
import which from 'which';
import { type Finding, messageOf } from '../domain/errors.js';

const SUBJECT = 'nats-server';
const OLDEST = '2.9.10';
/** Those in which a login cannot crash the server, by the makers' advisory 2026-28. */
const MENDED = '^2.14.3 || ~2.12.12 || >=3';
/** Those in which one account cannot destroy another's streams: CVE-2025-30215. */
const KEEPS_ACCOUNTS_APART = '~2.10.27 || >=2.11.1';
const HOW = '`brew install nats-server`, or a package from https://github.com/nats-io/nats-server/releases';

/** Debian puts it in a folder that is not on a user's PATH. */
export function findNats({ PATH = '' }: Record<string, string>): Promise<string | null> {
  return which(SUBJECT, { path: [PATH, '/usr/sbin'].join(delimiter), nothrow: true });
}

export async function checkNats(env: Record<string, string>): Promise<Finding> {
  const path = await findNats(env);
  const finding = (level: 'warning' | 'problem', detail: string): Finding => ({
    level,
    subject: SUBJECT,
    detail,
    fix: `Install 2.14.3 or later: ${HOW}`,
  });
  if (!path) return finding('problem', 'HERO_FLEET_LISTEN is set, and `nats-server` is not installed.');
  try {
    const { stdout } = await promisify(execFile)(path, ['--version'], { env: {}, timeout: 10_000 });
    const version = semver.coerce(stdout)?.version ?? '0.0.0';
    if (semver.lt(version, OLDEST))
      return finding('problem', `nats-server is ${version}, and Hero needs ${OLDEST} or later.`);
    if (semver.satisfies(version, MENDED))
      return { level: 'ok', subject: SUBJECT, detail: `${version} at ${path}` };
    const more = semver.satisfies(version, KEEPS_ACCOUNTS_APART)
      ? ''
      : ", and one account may destroy another's streams";
    return finding(
      'warning',
      `nats-server ${version} has known flaws: a login can crash it${more}. That holds up the other machines, and loses nothing.`,
    );
  } catch (error) {
    return finding('problem', `\`${path} --version\` failed: ${messageOf(error).trim()}`);
  }
}
