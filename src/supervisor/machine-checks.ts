import { statfs } from 'node:fs/promises';
import { checkRepos } from '../config/repos.js';
import type { Settings } from '../config/settings.js';
import type { Finding } from '../domain/finding.js';
import { sessionEnvironment } from '../policy/environment.js';
import { checkProgram } from '../runtimes/program-check.js';
import type { Runtime } from '../runtimes/runtime.js';
import { checkSandbox } from '../sandbox/check.js';
import { checkTmux } from '../tmux/check.js';

/** Room for a few sessions' spools and output. */
const LOW_DISK_BYTES = 200 * 1024 * 1024;

/** The checks that need no daemon. */
export async function checkMachine(settings: Settings, runtimes: Iterable<Runtime>): Promise<Finding[]> {
  const findings = await Promise.all([
    checkTmux(settings.environment),
    ...[...runtimes].map((runtime) => checkRuntime(runtime, settings)),
    checkGit(settings),
    checkConfinement(settings),
    checkDisk(settings.paths.home),
    checkUsers(settings),
    { level: 'ok', subject: 'repos', detail: settings.repos.map(({ name }) => name).join(', ') } as const,
    checkRepos(settings.repos),
  ]);
  return findings.flat();
}

/** Hero works with any one of its runtimes, so a missing one is only a warning. */
async function checkRuntime(runtime: Runtime, settings: Settings): Promise<Finding> {
  const finding = await runtime.check(sessionEnvironment(settings, runtime.providerEnv));
  return asWarning(finding);
}

/** Hero switches a repo's hooks off through `GIT_CONFIG_COUNT`, which an older git ignores. */
async function checkGit(settings: Settings): Promise<Finding> {
  const install = process.platform === 'darwin' ? 'brew install git' : 'sudo apt-get install git';
  const finding = await checkProgram({
    name: 'git',
    minimum: '2.31.0',
    install,
    env: sessionEnvironment(settings),
  });
  return asWarning(finding);
}

/** It is only a warning if no repo's sessions are confined unless someone asks. */
async function checkConfinement(settings: Settings): Promise<Finding> {
  const finding = await checkSandbox(sessionEnvironment(settings));
  const isNeeded = settings.repos.some(({ profile }) => profile !== 'host');
  return isNeeded ? finding : asWarning(finding);
}

function asWarning(finding: Finding): Finding {
  return finding.level === 'problem' ? { ...finding, level: 'warning' } : finding;
}

async function checkDisk(home: string): Promise<Finding> {
  const { bavail, bsize } = await statfs(home);
  const free = bavail * bsize;
  const detail = `${Math.floor(free / 1024 / 1024).toLocaleString('en-US')} MB free for ${home}`;
  if (free >= LOW_DISK_BYTES) return { level: 'ok', subject: 'disk', detail };
  return {
    level: 'problem',
    subject: 'disk',
    detail,
    fix: 'Free some space. On a full disk Hero takes no input.',
  };
}

function checkUsers({ slack, allowedUsers }: Settings): Finding {
  if (!slack) {
    return {
      level: 'warning',
      subject: 'Slack',
      detail: 'No app is connected.',
      fix: 'Run `npm run setup` or `hero setup`.',
    };
  }
  if (allowedUsers.length > 0)
    return { level: 'ok', subject: 'users', detail: `${allowedUsers.length} allowed` };
  const fix = 'Add your Slack member id to `HERO_ALLOWED_USERS`, and restart Hero.';
  return { level: 'problem', subject: 'users', detail: 'Nobody is allowed to use Hero from Slack.', fix };
}
