import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../../domain/errors.js';
import type { Finding } from '../../../domain/finding.js';
import { CatchUp } from '../channels/catch-up.js';
import { RepoChannels } from '../channels/repo-channels.js';
import type { SlackContext } from '../context.js';
import { BotUser } from '../context.js';
import { Home } from '../home/home.js';
import type { Taken } from '../metadata.js';
import { alertAdmins } from './admin-alerts.js';
import { Clicks } from './clicks.js';
import { StoringReceiver } from './connection.js';
import { FullDisk } from './full-disk.js';
import { type InboxMessage, SlackInbox } from './inbox.js';
import { Intake } from './intake.js';
import { LostThreads } from './lost-threads.js';
import { MessageHandler, ThreadQueues } from './messages.js';
import { Openings } from './openings.js';
import { PrivateReplies, ThreadPosts } from './private-replies.js';
import { ReadBack } from './read-back.js';
import { RepoQuestions } from './repo-choice.js';
import { SharedApp } from './shared-app.js';
import { SlashCommands } from './slash-commands.js';

const PRUNE_EVERY_MS = 10 * 60_000;
const HEARD_EVERY_MS = 60_000;
const KEEP_ROWS_MS = 7 * 24 * 3_600_000;
/** A message that takes longer than this is handled again after the restart. */
const DRAIN_MS = 3000;

export interface ListenerOptions extends Omit<SlackContext, 'signal'> {
  appToken: string;
  awaitsRoot(channel: string): boolean;
  isTakenElsewhere(traceId: string): boolean;
  /** What the admins should hear of at once. */
  alerts?: Finding[];
}

export interface Listener {
  findings(): Finding[];
  settingsChanged(): void;
  stop(): Promise<void>;
}

/** Wires the receiving side and starts it. It connects in the background. */
export function listen({ appToken, alerts = [], ...options }: ListenerOptions): Listener {
  const stopping = new AbortController();
  // Every thread that waits listens for the stop.
  setMaxListeners(0, stopping.signal);
  const context = { ...options, signal: stopping.signal };
  const { db, tables, api, log, signal } = context;
  const guarded = (what: string, work: () => void) => (): void => {
    try {
      work();
    } catch (error) {
      log.error(`Could not ${what}: ${messageOf(error)}`);
    }
  };

  const inbox = new SlackInbox(db);
  const privately = new PrivateReplies(context);
  const botUser = new BotUser(api, signal);
  const posts = new ThreadPosts(context);
  const fullDisk = new FullDisk({ ...context, botUser, privately });
  const parts = {
    ...context,
    fullDisk,
    lostThreads: new LostThreads({ ...context, botUser }),
    inbox,
    privately,
    posts,
    botUser,
  };
  const onReplies = (messages: InboxMessage[], taken: Taken): Promise<void> =>
    intake.takeHistory(messages, taken);
  const readBack = new ReadBack({ ...parts, onReplies });
  const catchUp = new CatchUp({ ...parts, onReplies });
  const sharedApp: SharedApp = new SharedApp({
    ...parts,
    readBack,
    catchUp,
    connection: () => receiver.connection,
  });
  const channels = new RepoChannels(context);
  const questions = new RepoQuestions({ ...parts, onChosen: (thread) => queues.wake(thread) });
  const openings = new Openings({ ...parts, questions, readBack });
  const queues: ThreadQueues = new ThreadQueues({
    ...parts,
    readBack,
    handler: new MessageHandler({ ...parts, openings }),
  });
  const intake: Intake = new Intake({
    ...parts,
    onStored(message, type) {
      if (type === 'message') sharedApp.onEvent(message);
      queues.wake(message);
    },
    onMissed({ channel, threadTs }) {
      const session = tables.sessions.inThread(channel, threadTs);
      if (session) readBack.suspect(session.id);
      else catchUp.afterGap();
      void readBack.sweep();
    },
  });

  const receiver = new StoringReceiver({
    ...context,
    appToken,
    onConnected: guarded('start reading threads back', () => {
      void channels.bind();
      catchUp.afterGap();
      readBack.suspectAll();
      void readBack.sweep();
      sharedApp.onConnected();
    }),
    onShared: (finding) => void alertAdmins(finding, context),
    beforeAck(body) {
      botUser.learnFrom(body);
      intake.takeEnvelope(body);
    },
  });
  const commands = new SlashCommands(context, privately);
  const clicks = new Clicks(context, privately, questions);
  const home = new Home(parts);
  home.start(receiver.app);
  // The app has one command, under whatever name its manifest gives it.
  receiver.app.command(/./, ({ body, ack }) => commands.handle(body, ack));
  receiver.app.action(/./, async ({ body, ack }) => {
    await Promise.all([ack(), clicks.handle(body), home.click(body)]);
  });

  readBack.suspectAll();
  for (const thread of inbox.waitingThreads()) queues.wake(thread);
  const prune = guarded('prune the Slack inbox', () => inbox.prune(Date.now() - KEEP_ROWS_MS));
  const pruning = setInterval(prune, PRUNE_EVERY_MS);
  const noteHeard = guarded('note how far Slack was heard', () => catchUp.tick(receiver.connection.isUp));
  const noting = setInterval(noteHeard, HEARD_EVERY_MS);
  const onDiskChange = (): void => {
    fullDisk
      .onDiskChange()
      .catch((error: unknown) => log.error(`Could not tell the threads of the disk: ${messageOf(error)}`));
    if (!db.disk.isFull) readBack.retryNow();
  };
  signal.addEventListener('abort', db.disk.subscribe(onDiskChange));
  for (const finding of alerts) void alertAdmins(finding, context);
  void receiver.app.start();

  return {
    findings: () => [receiver.connection, channels, catchUp, readBack].flatMap((part) => part.findings()),
    settingsChanged: () => void channels.bind(),
    async stop() {
      clearInterval(pruning);
      clearInterval(noting);
      stopping.abort();
      const drained = Promise.race([queues.settled(), delay(DRAIN_MS, undefined, { ref: false })]);
      await Promise.all([receiver.app.stop(), drained]);
    },
  };
}
