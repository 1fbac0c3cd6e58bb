import { EventEmitter, setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import type { App } from '@slack/bolt';
import { lazyPackage } from '../../../config/lazy-package.js';
import { SerialJob } from '../../../domain/async.js';
import { type Finding, messageOf } from '../../../domain/errors.js';
import { DAY_MS } from '../../../domain/time.js';
import { CatchUp } from '../channels/catch-up.js';
import { tellDirectly } from '../channels/direct.js';
import { RepoChannels } from '../channels/repo-channels.js';
import { WatchedChannels } from '../channels/watched-channels.js';
import { BotUser, type SlackContext } from '../context.js';
import { Home } from '../home/home.js';
import type { Envelopes } from '../live-check.js';
import { People } from '../people.js';
import { handleClick } from './clicks.js';
import { Connection, sdkLogger } from './connection.js';
import { FullDisk } from './full-disk.js';
import { SlackInbox } from './inbox.js';
import { LostThreads } from './lost-threads.js';
import { type MessageContext, ThreadQueues, takeEnvelope, takeHistory } from './messages.js';
import { PrivateReplies, type ReceiveContext } from './private-replies.js';
import { ReadBack } from './read-back.js';
import { SlashCommands } from './slash-commands.js';

/** The package's index would load Express too, for a receiver that Hero does not use. */
const boltApp = lazyPackage<{ default: typeof App }>('@slack/bolt/dist/App.js');

const PRUNE_EVERY_MS = 10 * 60_000;
const HEARD_EVERY_MS = 60_000;
const KEEP_ROWS_MS = 7 * DAY_MS;
/** A message that takes longer than this is handled again after the restart. */
const DRAIN_MS = 3000;
const SWEEP_MS = 10_000;

interface ListenerOptions extends Omit<SlackContext, 'signal'> {
  appToken: string;
  awaitsRoot(channel: string): boolean;
  isTakenElsewhere(traceId: string): boolean;
  /** What the admins should hear of at once. */
  alerts?: Finding[];
}

interface Listener {
  botUser: BotUser;
  people: People;
  tell(user: string, text: string): Promise<void>;
  tryLive(user: string): Promise<Finding[]>;
  findings(): Finding[];
  settingsChanged(): void;
  machinesChanged(): void;
  stop(): Promise<void>;
}

/** Wires the receiving side and starts it. It connects in the background. */
export function listen({ appToken, alerts = [], ...options }: ListenerOptions): Listener {
  const stopping = new AbortController();
  // Every thread that waits listens for the stop.
  setMaxListeners(0, stopping.signal);
  const context = { ...options, signal: stopping.signal };
  const { db, api, log, signal } = context;
  const guarded = (what: string, work: () => void) => (): void => {
    try {
      work();
    } catch (error) {
      log.error(`Could not ${what}: ${messageOf(error)}`);
    }
  };

  const inbox = new SlackInbox(db);
  const botUser = new BotUser(api, signal);
  const people = new People(context, botUser);
  const receiving: ReceiveContext = {
    ...context,
    inbox,
    botUser,
    people,
    privately: new PrivateReplies(context),
    wake: (thread) => queues.wake(thread),
    onReplies: (messages, taken) => takeHistory(messages, taken, parts),
  };
  const readBack = new ReadBack(receiving);
  const catchUp = new CatchUp(receiving, () => readBack.needsHistory);
  const fullDisk = new FullDisk(receiving);
  const lostThreads = new LostThreads(receiving);
  const channels = new RepoChannels(context);
  const watched = new WatchedChannels(context, () => catchUp.afterGap());
  const sharedSweep = new SerialJob(
    () => sweepWhileShared(parts),
    (error) => log.error(`Stopped sweeping the threads: ${messageOf(error)}`),
  );

  const envelopes: Envelopes = new EventEmitter();
  const apiUrl = context.settings().slackApiUrl;
  const connection = new Connection({
    appToken,
    apiUrl,
    environment: context.settings().environment,
    log,
    onGap: guarded('start reading threads back', () => {
      void channels.bind();
      void learnNames(people, context);
      catchUp.afterGap();
      readBack.suspectAll();
      void readBack.sweep();
      void sharedSweep.request();
    }),
    onShared: (finding) => void alertAdmins(finding, context),
    // Bolt acknowledges an event before any listener sees it, so events are stored here, ahead of Bolt.
    // If that fails, Slack gets no acknowledgement and sends the event again.
    async onEnvelope(envelope) {
      try {
        receiving.botUser.learnFrom(envelope.body);
        envelopes.emit('envelope', envelope.body);
        takeEnvelope(envelope.body, parts);
        await app.processEvent(envelope);
      } catch (error) {
        log.error(`Could not take in an event from Slack: ${messageOf(error)}`);
      }
    },
  });
  const parts: MessageContext = {
    ...context,
    ...receiving,
    connection,
    readBack,
    catchUp,
    fullDisk,
    lostThreads,
  };
  const queues = new ThreadQueues(parts);

  const app: App = new (boltApp().default)({
    receiver: connection,
    // Bolt gets no token: every call goes through SlackApi, and a revoked token stops no command.
    authorize: async () => ({}),
    ignoreSelf: false,
    convoStore: false,
    logger: sdkLogger(log),
    clientOptions: { slackApiUrl: apiUrl },
  });
  const commands = new SlashCommands(receiving);
  const home = new Home(receiving);
  home.start(app);
  // The app has one command, under whatever name its manifest gives it.
  app.command(/./, ({ body, ack }) => commands.handle(body, ack));
  app.action(/./, async ({ body, ack }) => {
    await Promise.all([ack(), handleClick(body, receiving), home.click(body)]);
  });

  readBack.suspectAll();
  for (const thread of inbox.waitingThreads()) queues.wake(thread);
  const prune = guarded('prune the Slack inbox', () => inbox.prune(Date.now() - KEEP_ROWS_MS));
  const pruning = setInterval(prune, PRUNE_EVERY_MS);
  const noteHeard = guarded('note how far Slack was heard', () => catchUp.tick(connection.isUp));
  const noting = setInterval(noteHeard, HEARD_EVERY_MS);
  const onDiskChange = (): void => {
    fullDisk
      .onDiskChange()
      .catch((error: unknown) => log.error(`Could not tell the threads of the disk: ${messageOf(error)}`));
    if (!db.disk.isFull) readBack.retryNow();
  };
  signal.addEventListener('abort', db.disk.subscribe(onDiskChange));
  for (const finding of alerts) void alertAdmins(finding, context);
  void watched.bind();
  void app.start();

  return {
    botUser,
    people,
    tell: (user, text) => tellDirectly(user, text, context),
    tryLive: async (user) => (await import('../live-check.js')).trySlack(user, { ...receiving, envelopes }),
    findings: () => [connection, channels, watched, catchUp, readBack].flatMap((part) => part.findings()),
    settingsChanged: () => void Promise.all([channels.bind(), watched.bind()]),
    machinesChanged: () => home.machinesChanged(),
    async stop() {
      clearInterval(pruning);
      clearInterval(noting);
      stopping.abort();
      const drained = Promise.race([queues.settled(), delay(DRAIN_MS, undefined, { ref: false })]);
      await Promise.all([app.stop(), drained]);
    },
  };
}

/** For the other front ends, which have only their ids. */
async function learnNames(people: People, { settings, tables, signal }: SlackContext): Promise<void> {
  const guests = tables.sessions.open().flatMap((session) => session.guests ?? []);
  for (const id of new Set([...settings().adminUsers, ...settings().allowedUsers, ...guests]))
    if (!signal.aborted && !tables.people.get(id)) await people.get(id);
}

/** Slack gives each event to only one of an app's connections. While there are others, Hero reads the threads itself. */
async function sweepWhileShared(context: MessageContext): Promise<void> {
  const { catchUp, connection, readBack, signal } = context;
  for (let round = 0; connection.hasOthers; round++) {
    await delay(SWEEP_MS, undefined, { signal }).catch(() => {});
    if (signal.aborted) return;
    if (round % 2 === 1 && !catchUp.isRunning) catchUp.afterGap();
    readBack.suspectOthers();
    void readBack.sweep();
  }
}

async function alertAdmins(finding: Finding, context: SlackContext): Promise<void> {
  if (finding.level === 'ok') return;
  for (const admin of context.settings().adminUsers)
    await tellDirectly(admin, `⚠️ ${finding.detail} ${finding.fix}`, context);
}
