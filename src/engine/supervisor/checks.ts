import { statfs } from 'node:fs/promises';
import ms from 'ms';
import type { Logger } from 'pino';
import { checkRepos } from '../../config/repos.js';
import type { Settings } from '../../config/settings.js';
import type { Finding } from '../../domain/errors.js';
import { isLive, type Session, type SessionId } from '../../domain/session.js';
import { checkSandbox } from '../../host/sandbox/check.js';
import { checkTmux } from '../../host/tmux/server.js';
import { sessionEnvironment } from '../../policy/environment.js';
import { checkProgram } from '../../runtimes/kit/checks.js';
import { providerOf } from '../../runtimes/kit/provider.js';
import type { Runtime } from '../../runtimes/kit/runtime.js';
import { SessionRecord } from '../sessions/record.js';
import type { Store } from '../store.js';

/** Room for a few sessions' spools and output. */
const LOW_DISK_BYTES = 200 * 1024 * 1024;
/** How late a heartbeat may be on a busy machine. */
const LATE_MS = 30_000;

/** The checks that need no daemon. */
export async function checkMachine(settings: Settings, runtimes: Iterable<Runtime>): Promise<Finding[]> {
  const env = sessionEnvironment(settings);
  const install = process.platform === 'darwin' ? 'brew install git' : 'sudo apt-get install git';
  const needsSandbox = settings.repos.some(({ profile }) => profile !== 'host');
  const findings = await Promise.all([
    checkTmux(settings.environment),
    ...[...runtimes].map((each) => checkRuntime(each, settings)),
    // Hero switches a repo's hooks off through `GIT_CONFIG_COUNT`, which an older git ignores.
    checkProgram({ name: 'git', minimum: '2.31.0', install, env }).then(asWarning),
    checkSandbox(env).then((finding) => (needsSandbox ? finding : asWarning(finding))),
    checkDisk(settings.paths.home),
    { level: 'ok', subject: 'repos', detail: settings.repos.map(({ name }) => name).join(', ') } as const,
    checkRepos(settings.repos),
  ]);
  return findings.flat();
}

async function checkRuntime(runtime: Runtime, settings: Settings): Promise<Finding[]> {
  const env = sessionEnvironment(settings, (await providerOf(runtime, settings)).pattern);
  const installed = await runtime.check(env);
  // Hero works with any one of its runtimes, so a missing one is only a warning.
  if (installed.level === 'problem' || !runtime.checkLogin) return [asWarning(installed)];

  const login = await runtime.checkLogin(env);
  const isDefault = settings.repos.some((repo) => repo.runtime === runtime.name);
  return [installed, isDefault ? login : asWarning(login)];
}

function asWarning(finding: Finding): Finding {
  return finding.level === 'problem' ? { ...finding, level: 'warning' } : finding;
}

async function checkDisk(home: string): Promise<Finding> {
  const { bavail, bsize } = await statfs(home);
  const free = bavail * bsize;
  const detail = `${Math.floor(free / 1024 / 1024).toLocaleString('en-US')} MB free for ${home}`;
  if (free >= LOW_DISK_BYTES) return { level: 'ok', subject: 'disk', detail };
  const fix = 'Free some space. On a full disk Hero takes no input.';
  return { level: 'problem', subject: 'disk', detail, fix };
}

/** What in the running daemon is stuck, or waits for a person. */
export function checkSessions(
  store: Store,
  lastBeatAt: number | undefined,
  intervalSeconds: number,
): Finding[] {
  const sessions = store.sessions.current();
  const live = sessions.filter(({ state }) => isLive(state)).length;
  const findings = sessions.flatMap((session) => checkSession(store, session));
  if (Date.now() - (lastBeatAt ?? 0) > intervalSeconds * 1000 + LATE_MS) {
    const detail = `tmux has not answered ${lastBeatAt ? `for ${ms(Date.now() - lastBeatAt)}` : 'yet'}.`;
    const fix = "Look for the cause in Hero's log.";
    findings.push({ level: 'problem', subject: 'heartbeat', detail, fix });
  }
  return [
    { level: 'ok', subject: 'daemon', detail: `running as process ${process.pid}; live sessions: ${live}` },
    ...findings,
  ];
}

function checkSession(store: Store, { id, state, reason }: Session): Finding[] {
  const warn = (detail: string, fix: string): Finding[] => [
    { level: 'warning', subject: `session ${id}`, detail, fix },
  ];
  if (state === 'error') return warn(reason ?? 'It failed.', `\`resume ${id}\` tries again.`);
  if (state === 'degraded') return warn(reason ?? 'It is down.', 'Hero is about to start it again.');
  if (store.requests.pending(id).length > 0) return warn('It waits for an answer.', 'Answer in its thread.');
  if (state === 'paused' && store.inputs.countWaiting(id) > 0) {
    return warn('It is paused, and holds replies.', `\`resume ${id}\` delivers them.`);
  }
  return [];
}

/** Logs that the disk is full. Once it has room, says what the sessions that were at work may have lost. */
export function watchForFullDisk(store: Store, log: Logger, onRoom: () => void): void {
  let atWork: Set<SessionId> | undefined;

  store.disk.subscribe(() => {
    if (store.disk.isFull) {
      if (!atWork)
        log.error(`The disk that holds ${store.path} is full. Free some space; Hero then goes on.`);
      const busy = store.sessions
        .current()
        .filter(({ id, turnId }) => turnId || store.inputs.countWaiting(id) > 0);
      atWork = new Set([...(atWork ?? []), ...busy.map(({ id }) => id)]);
      return;
    }
    log.info('The disk has room again');
    const text =
      'The disk has room again. What was printed while it was full may be missing here; `!screen` shows the terminal.';
    try {
      store.transaction(() => {
        for (const id of atWork ?? []) new SessionRecord(store, id).notify('info', text);
      });
      atWork = undefined;
    } catch (error) {
      log.warn({ err: error }, 'Could not tell the sessions that the disk has room');
    }
    onRoom();
  });
}

export function checkFullDisk({ disk, path }: Store): Finding[] {
  if (!disk.isFull) return [];
  const detail = `The disk that holds ${path} is full, so nothing is stored: replies wait, and output may be lost.`;
  const fix =
    'Free some space. Hero then goes on by itself. Meanwhile `screen`, `interrupt` and `stop` work.';
  return [{ level: 'problem', subject: 'storage', detail, fix }];
}
