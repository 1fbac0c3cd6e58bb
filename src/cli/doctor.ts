import type { Command } from 'commander';
import { z } from 'zod';
import { findingsInWords } from '../api/describe.js';
import { type Finding, HeroError } from '../domain/errors.js';
import { NoDaemon } from '../front-ends/control/client.js';
import { ask, printReply } from './ask.js';
import { withStore } from './stored.js';

const NOT_RUNNING: Finding = {
  level: 'warning',
  subject: 'daemon',
  detail: 'It is not running.',
  fix: 'Run `npm start` or `hero serve`.',
};

const about = { subject: z.string(), detail: z.string() };
const findingList = z.array(
  z.union([
    z.object({ level: z.literal('ok'), ...about }),
    z.object({ level: z.enum(['warning', 'problem']), ...about, fix: z.string() }),
  ]),
);

export function registerDoctor(program: Command): void {
  program
    .command('doctor')
    .description('Check the set-up, and name each problem with its fix')
    .option('--json', 'print JSON')
    .action(async ({ json }: { json?: boolean }) => {
      const findings = [...(await askDaemonOrMachine()), ...(await checkDatabase())];
      printReply({ text: findingsInWords(findings), data: findings }, json);
      if (findings.some(({ level }) => level === 'problem')) process.exitCode = 1;
    });
}

/** A running daemon knows best, since it may have been started elsewhere with other settings. */
async function askDaemonOrMachine(): Promise<Finding[]> {
  try {
    return findingList.parse((await ask('doctor')).data);
  } catch (error) {
    if (error instanceof HeroError && error.code === 'storage')
      return [problem('daemon', error.message, 'See "The database" and "A full disk" in RUNBOOK.md.')];
    if (!(error instanceof NoDaemon)) throw error;
    const hung = problem('daemon', error.message, '`hero supervise` restarts a hung one.');
    return [...(await checkWithoutDaemon()), error.why === 'down' ? NOT_RUNNING : hung];
  }
}

async function checkWithoutDaemon(): Promise<Finding[]> {
  const { loadSettings } = await import('../config/load.js');
  const { prepareHome } = await import('../config/paths.js');
  const { RUNTIMES } = await import('../runtimes/registry.js');
  const { checkMachine } = await import('../engine/supervisor/checks.js');
  const { checkCredentials, checkUsers } = await import('../front-ends/slack/credentials.js');
  try {
    const settings = await loadSettings({
      env: process.env,
      cwd: process.cwd(),
      runtimes: [...RUNTIMES.keys()],
    });
    await prepareHome(settings.paths);
    const slack = settings.slack ? await checkCredentials(settings.slack, settings.slackApiUrl) : [];
    return [...(await checkMachine(settings, RUNTIMES.values())), checkUsers(settings), ...slack];
  } catch (error) {
    if (!(error instanceof HeroError)) throw error;
    return [problem('settings', error.message, 'Mend these, and run this again.')];
  }
}

/** Done here and not in the daemon, because it reads the whole file. */
async function checkDatabase(): Promise<Finding[]> {
  const subject = 'database';
  const fix = 'See "The database" in RUNBOOK.md.';
  try {
    const result = await withStore(
      ({ db }) => db.get<{ quick_check: string }>('PRAGMA quick_check(1)')?.quick_check,
    );
    if (result !== 'ok') return [problem(subject, `It is corrupt: ${result}`, fix)];
    return [{ level: 'ok', subject, detail: 'sound' }];
  } catch (error) {
    if (!(error instanceof HeroError)) throw error;
    return error.code === 'not_found' ? [] : [problem(subject, error.message, fix)];
  }
}

function problem(subject: string, detail: string, fix: string): Finding {
  return { level: 'problem', subject, detail, fix };
}
