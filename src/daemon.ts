// The only wiring: everything else is handed what it needs.

import { destination, type Logger, pino } from 'pino';
import type { Engine } from './api/engine.js';
import { type LoadOptions, loadSettings } from './config/load.js';
import { prepareHome } from './config/paths.js';
import { checkProxies, useProxies } from './config/proxy.js';
import { watchSettings } from './config/reload.js';
import { checkRepos } from './config/repos.js';
import { HERO } from './domain/actor.js';
import { type Finding, HeroError } from './domain/errors.js';
import { PROPOSALS, VERBS } from './engine/commands/catalogue.js';
import type { Services } from './engine/commands/command.js';
import { Dispatcher } from './engine/commands/dispatcher.js';
import { registerProposals } from './engine/commands/proposals.js';
import { localEngine } from './engine/engine.js';
import { Indexer } from './engine/journal/search.js';
import { LocalSync } from './engine/mirrors/local-sync.js';
import { Scheduler } from './engine/schedules/scheduler.js';
import { offerToContinue } from './engine/schedules/usage-limit.js';
import { SessionManager } from './engine/sessions/manager.js';
import { redactOldCheckpoints } from './engine/sessions/record.js';
import { PullFollower } from './engine/shipping/follower.js';
import { Store } from './engine/store.js';
import { checkFullDisk, checkMachine, checkSessions, watchForFullDisk } from './engine/supervisor/checks.js';
import { Heartbeat } from './engine/supervisor/heartbeat.js';
import { lockForDaemon } from './engine/supervisor/locks.js';
import { checkRollback, recoverFromRollback, watchJournal } from './engine/supervisor/rollback.js';
import { Supervisor } from './engine/supervisor/supervisor.js';
import { Budgets } from './engine/usage/budget.js';
import { keepLedger } from './engine/usage/ledger.js';
import { asMember } from './fleet/member/index.js';
import { assertMayJoin, readMembership } from './fleet/member/membership.js';
import { serveControl } from './front-ends/control/server.js';
import { startDashboard } from './front-ends/dashboard/index.js';
import { launchEntry } from './front-ends/mcp/entry.js';
import { startPersonal } from './front-ends/personal/index.js';
import { checkUsers } from './front-ends/slack/findings.js';
import type { SlackFrontEnd } from './front-ends/slack/index.js';
import { threadUrl } from './front-ends/slack/tables.js';
import { isForBot, slackThreads } from './front-ends/slack/threads.js';
import { GitHub } from './host/github/client.js';
import { checkTmux, TmuxServer } from './host/tmux/server.js';
import { createRedactor, type Redactor, secretValues } from './policy/redaction.js';
import { providerOf } from './runtimes/kit/provider.js';
import { RUNTIME_NAMES, RUNTIMES } from './runtimes/registry.js';
import { checkAtStart } from './store/soundness.js';

interface FrontEnd {
  stop(): Promise<void>;
  findings?(): Promise<Finding[]>;
  settingsChanged?(): void;
}

export interface Daemon {
  engine: Engine;
  log: Logger;
  scheduler: Services['scheduler'];
  /** Resolves only if the database turns out to be corrupt. The daemon must not go on then. */
  damage: Promise<HeroError>;
  /** Finishes what is under way, and leaves the sessions running. */
  stop(): Promise<void>;
}

/** `now` is the clock that schedules and tickets go by. */
export async function startDaemon(source: Pick<LoadOptions, 'env' | 'cwd'>, now = Date.now): Promise<Daemon> {
  const options = { ...source, ...RUNTIME_NAMES };
  const initial = await loadSettings(options);
  const { paths } = initial;
  await useProxies(initial.environment);
  await prepareHome(paths);
  const membership = await readMembership(paths);
  if (membership) assertMayJoin(initial);
  const unlock = await lockForDaemon(paths, () => console.error('Waiting for a supervisor pass to finish.'));
  if (!unlock) {
    throw new HeroError(
      'unavailable',
      `Hero is already running for ${paths.home}. Stop it, or set another HERO_HOME.`,
    );
  }
  const tmuxFinding = await checkTmux(initial.environment);
  if (tmuxFinding.level === 'problem')
    throw new HeroError('missing_program', `${tmuxFinding.detail} ${tmuxFinding.fix}`);

  const secrets = new Set(secretValues(initial));
  let hide = createRedactor([...secrets]);
  const redact: Redactor = (text, unfinished) => hide(text, unfinished);
  const addSecrets = (values: string[]): void => {
    if (values.every((value) => secrets.has(value))) return;
    for (const value of values) secrets.add(value);
    hide = createRedactor([...secrets]);
  };
  const providers = await Promise.all([...RUNTIMES.values()].map((runtime) => providerOf(runtime, initial)));
  addSecrets(providers.flatMap(({ secrets }) => secrets));
  const log = await createLog(initial.logLevel, redact);
  const store = new Store(paths.database, redact);
  const { db } = store;
  const stopping = new AbortController();
  const damage = checkAtStart(db, stopping.signal);
  const tmux = new TmuxServer({ socketPath: paths.tmuxSocket, env: initial.environment });
  await recoverFromRollback({ store, tmux, sessionsDir: paths.sessions });
  const stopWatching = watchJournal(store);
  redactOldCheckpoints(store);
  const note = (what: string): void =>
    store.journal.audit(undefined, { kind: 'daemon', what }, { actor: HERO });
  note('started');
  const { listen } = initial.fleet;
  const createHub = listen && (await (await import('./fleet/hub/index.js')).prepareHub(db));

  const frontEnds: FrontEnd[] = [];
  let badEdit: Finding[] = [];
  const watcher = watchSettings(initial, options, {
    onChange() {
      badEdit = [];
      log.info('Reloaded hero.toml');
      void sync.refresh();
      sessions.settingsChanged();
      for (const frontEnd of frontEnds) frontEnd.settingsChanged?.();
      // Last, since it throws on a full disk.
      budgets.checkAll();
    },
    onError({ message }) {
      const fix = 'Fix it. The last good one is in force.';
      badEdit = [{ level: 'problem', subject: 'hero.toml', detail: message, fix }];
      log.error(`Kept the last good hero.toml. ${message}`);
    },
  });
  const member = membership && asMember(membership, store, watcher.current, log);
  const settings = member?.settings ?? watcher.current;

  const bridge = (tokenFile: string) => launchEntry(paths.controlSocket, tokenFile);
  const sessions = new SessionManager(store, { settings, runtimes: RUNTIMES, tmux, bridge, addSecrets, log });
  let slack: SlackFrontEnd | undefined;
  const threads = member?.threads ?? slackThreads(db, settings, () => slack);
  const onChange = (): void => slack?.machinesChanged();
  const hub = listen && createHub?.({ store, settings, threads, listen, log, now, onChange });
  const heartbeat = new Heartbeat(store, sessions, tmux, log);
  const folders = { sessionsDir: paths.sessions, workDir: paths.work };
  const supervisor = new Supervisor(
    { store, tmux, ...folders, threads, limits: initial, daemon: { sessions, heartbeat } },
    log,
  );
  const sync = new LocalSync({ store, sessions, runtimes: RUNTIMES, settings, threads, log });
  const indexer = new Indexer(store, log);
  const github = new GitHub(settings, (token) => addSecrets([token]));
  const follower = new PullFollower({ store, sessions, github, settings }, log);

  const services: Services = {
    store,
    sessions,
    supervisor,
    settings,
    runtimes: RUNTIMES,
    threads,
    github,
    follower,
    fleet: hub,
    scheduler: { wake: () => scheduler.wake(), now },
    async findings() {
      const lists = await Promise.all([
        checkMachine(settings(), RUNTIMES.values()),
        member ? [] : [checkUsers(settings())],
        checkProxies(initial.environment, source.env),
        checkFullDisk(store),
        checkRollback(store, tmux),
        hub?.findings() ?? [],
        ...frontEnds.map((frontEnd) => frontEnd.findings?.() ?? []),
      ]);
      return [
        ...lists.flat(),
        ...badEdit,
        ...checkSessions(store, heartbeat.lastAt, initial.heartbeatSeconds),
      ];
    },
  };
  registerProposals(PROPOSALS, services);
  const dispatcher = new Dispatcher(VERBS, services, log);
  const engine = localEngine({ services, dispatcher, tmux, heartbeatAt: () => heartbeat.lastAt, log });
  const scheduler = new Scheduler({ ...services, engine, log, now });
  const budgets = new Budgets(services, log);
  keepLedger(store);
  budgets.start();
  offerToContinue(store, threads, log);
  supervisor.start();
  watchForFullDisk(store, log, () => void heartbeat.beat());
  await heartbeat.start(initial.heartbeatSeconds);
  indexer.start();
  follower.wake();
  budgets.checkAll();
  hub?.start();

  const given = { engine, db, settings, redact, log };
  const modelVariables = providers.flatMap(({ pattern }) => pattern ?? []);
  const personal = await startPersonal({
    ...given,
    modelVariables,
    isForBot: (message) => isForBot(db, message),
  });
  const dashboard = await startDashboard({
    ...given,
    slackHealth: () => slack?.health(),
    threadUrl: (session) => threadUrl(session, 'https://slack.com/'),
    personalOverview: personal.overview,
  });
  dispatcher.add([...dashboard.verbs, ...personal.verbs]);
  frontEnds.push(personal, dashboard, await serveControl(paths.controlSocket, engine));
  // Before Slack, so that a reply which waited there comes after the local turns that it answers.
  await sync.refresh();
  const alerts = await checkRollback(store, tmux);
  for (const finding of [...alerts, ...(await checkRepos(initial.repos))])
    if (finding.level !== 'ok') log.warn(`${finding.detail} ${finding.fix}`);
  if (initial.slack) {
    const { startSlack } = await import('./front-ends/slack/index.js');
    slack = await startSlack({ ...given, alerts, isTakenElsewhere: personal.hasTaken });
    frontEnds.push(slack);
  }
  if (member) frontEnds.push(await member.connect(engine, services));

  // After Slack, which may have to tell of a run that fails.
  void scheduler.wake();

  log.info(`Hero is running, with its state in ${paths.home}`);
  if (!initial.slack && !member) {
    log.info(`Try it: hero start shell ${initial.repos[0]?.name}  (in a clone: npx hero start ...)`);
    log.info('Slack is not connected. To connect it, run: npm run setup  (or: hero setup)');
  }

  return {
    engine,
    log,
    scheduler,
    damage,
    async stop() {
      stopping.abort();
      watcher.close();
      indexer.stop();
      follower.stop();
      await scheduler.stop();
      await sync.stop();
      await supervisor.stop();
      await heartbeat.stop();
      await Promise.allSettled(frontEnds.map((frontEnd) => frontEnd.stop()));
      await hub?.stop();
      await sessions.release();
      note('stopped');
      stopWatching();
      store.close();
      unlock();
    },
  };
}

/** JSON lines for a service manager, plain lines for a person at a terminal. Every line is redacted. */
async function createLog(level: string, redact: (text: string) => string): Promise<Logger> {
  const stream = process.stdout.isTTY
    ? (await import('pino-pretty')).default({ translateTime: 'SYS:HH:MM:ss', singleLine: true, sync: true })
    : destination({ sync: true });
  // A log on a full disk is no reason to stop.
  stream.on('error', () => undefined);
  return pino({ level, base: undefined, hooks: { streamWrite: redact } }, stream);
}
