import { type ChildProcess, spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { homedir, release, type } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { z } from 'zod';
import { findingsInWords } from '../api/describe.js';
import { HERO_COMMAND, VERSION } from '../config/installation.js';
import { heroPaths, prepareHome } from '../config/paths.js';
import { acceptsConnections } from '../config/sockets.js';
import { pollUntil } from '../domain/async.js';
import { type Finding, HeroError } from '../domain/errors.js';
import { NoDaemon } from '../front-ends/control/client.js';
import { checkUsers, isDoneConnecting } from '../front-ends/slack/findings.js';
import { ask, printReply } from './ask.js';
import { withStore } from './stored.js';

const START_MS = 30_000;
const POLL_MS = 250;
const LIVE_MS = 10 * 60_000;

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

interface Flags {
  json?: boolean;
  live?: boolean;
  agents?: boolean;
}

export function registerDoctor(program: Command): void {
  program
    .command('doctor')
    .description('Check the set-up, and name each problem with its fix')
    .option('--json', 'print JSON')
    .option('--live', "also try Slack in the first admin's DM and a sandboxed session, and write a report")
    .option('--agents', 'with --live, give each installed agent one turn, which costs tokens')
    .option('--no-agents', 'with --live, leave that out without asking')
    .action(async (flags: Flags) => {
      const findings = flags.live || flags.agents ? await checkLive(flags) : await checkAll();
      printReply({ text: findingsInWords(findings), data: findings }, flags.json);
      if (findings.some(({ level }) => level === 'problem')) process.exitCode = 1;
    });
}

/** The wizard's last step. What it has saved stands, whatever this finds. */
export async function endSetup(): Promise<void> {
  if (await isRunning())
    return console.log('Hero is running with its old settings. Restart it, then run `hero doctor --live`.');
  console.log(findingsInWords(await checkLive({ agents: false })));
}

async function checkAll(): Promise<Finding[]> {
  return [...(await askDaemonOrMachine()), ...(await checkDatabase())];
}

/** Only the daemon may hold Slack's socket, so it does the trying. If none runs, one is started for that long. */
async function checkLive({ agents, json }: Flags): Promise<Finding[]> {
  const mayAsk = agents === undefined && !json && process.stdin.isTTY && process.stdout.isTTY;
  const message = 'Also give each installed agent one turn? That costs a few tokens.';
  const withAgents = mayAsk
    ? await (await import('@clack/prompts')).confirm({ message, initialValue: false })
    : agents;
  // Ctrl-C at the question.
  if (typeof withAgents === 'symbol') process.exit(130);
  console.error('Trying Slack and a sandboxed session. That takes about a minute.');

  const daemon = (await isRunning())
    ? undefined
    : spawn(HERO_COMMAND[0], [HERO_COMMAND[1], 'serve'], { stdio: ['ignore', 'ignore', 'pipe'] });
  const complaint = daemon && text(daemon.stderr);
  let findings: Finding[];
  try {
    if (await becomesReady(daemon)) {
      const tried = findingList.parse(
        (await ask('doctor', { live: true, agents: withAgents }, LIVE_MS)).data,
      );
      findings = [
        ...tried.filter(({ subject }) => !daemon || subject !== 'daemon'),
        ...(await checkDatabase()),
      ];
    } else {
      daemon?.kill();
      const detail = `Nothing was tried, because Hero did not start. ${(await complaint) ?? ''}`.trim();
      findings = [...(await checkAll()), problem('live check', detail, 'Fix that, and run this again.')];
    }
  } finally {
    daemon?.kill();
    await complaint;
  }
  return [...findings, await writeReport(findings)];
}

function isRunning(): Promise<boolean> {
  return acceptsConnections(heroPaths(process.env).controlSocket);
}

/** The control socket opens before Slack connects, so this waits for the first attempt to end. */
async function becomesReady(daemon?: ChildProcess): Promise<boolean> {
  const { readMembership } = await import('../fleet/member/membership.js');
  const hasJoined = await readMembership(heroPaths(process.env)).catch(() => undefined);
  const isSettled = async (): Promise<boolean> => {
    if (!daemon || daemon.exitCode !== null) return true;
    if (hasJoined) return isRunning();
    const findings = findingList.safeParse((await ask('doctor').catch(() => undefined))?.data).data;
    return isDoneConnecting(findings ?? []);
  };
  await pollUntil(isSettled, START_MS, POLL_MS);
  return isRunning();
}

/** Gives the finding that says where it is. */
async function writeReport(findings: Finding[]): Promise<Finding> {
  const { createRedactor } = await import('../policy/redaction.js');
  const about = `Hero ${VERSION}, Node ${process.version}, ${type()} ${release()} ${process.arch}, ${new Date().toISOString()}`;
  const report = createRedactor([])(`${about}\n\n${findingsInWords(findings)}\n`)
    .replace(/Signed in as @.*/g, 'Signed in.')
    .replace(/(Slack, open a DM): with .*/g, '$1: opened')
    .replace(/\b[UW][A-Z0-9]{8,}\b/g, '[member]')
    .replaceAll(`${homedir()}/`, '~/');
  const paths = heroPaths(process.env);
  await prepareHome(paths);
  const path = join(paths.home, 'doctor-report.txt');
  await writeFile(path, report, { mode: 0o600 });
  return { level: 'ok', subject: 'report', detail: `To attach to a bug, with no secrets in it: ${path}` };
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
  const { checkProxies, useProxies } = await import('../config/proxy.js');
  const { RUNTIME_NAMES, RUNTIMES } = await import('../runtimes/registry.js');
  const { checkMachine } = await import('../engine/supervisor/checks.js');
  const { checkCredentials } = await import('../front-ends/slack/credentials.js');
  const { readMembership } = await import('../fleet/member/membership.js');
  try {
    const settings = await loadSettings({
      env: process.env,
      cwd: process.cwd(),
      ...RUNTIME_NAMES,
    });
    await prepareHome(settings.paths);
    await useProxies(settings.environment);
    const proxies = checkProxies(settings.environment, process.env);
    const slack = settings.slack ? await checkCredentials(settings.slack, settings.slackApiUrl) : [];
    const nats = settings.fleet.listen
      ? [await (await import('../host/nats.js')).checkNats(settings.environment)]
      : [];
    return [
      ...(await checkMachine(settings, RUNTIMES.values())),
      ...((await readMembership(settings.paths)) ? [] : [checkUsers(settings)]),
      ...proxies,
      ...slack,
      ...nats,
    ];
  } catch (error) {
    if (!(error instanceof HeroError)) throw error;
    return [problem('settings', error.message, 'Fix these, and run this again.')];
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
