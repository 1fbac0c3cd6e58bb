import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { HERO } from '../../../domain/actor.js';
import { type Finding, messageOf } from '../../../domain/errors.js';
import { failureOf, mayHaveWorked, pagesOf, slackErrorOf } from '../api.js';
import { CatchUp, historyPage } from '../channels/catch-up.js';
import { openDirect, RepoChannels } from '../channels/repo-channels.js';
import { BotUser, callAudited, type SlackContext } from '../context.js';
import { Home } from '../home/home.js';
import type { Taken } from '../metadata.js';
import { renderNotice } from '../render/notice.js';
import { RepoQuestions } from './choices.js';
import { Clicks } from './clicks.js';
import { type Connection, StoringReceiver } from './connection.js';
import { FullDisk } from './full-disk.js';
import { type InboxMessage, SlackInbox } from './inbox.js';
import { LostThreads } from './lost-threads.js';
import { Intake, MessageHandler, ThreadQueues } from './messages.js';
import { Openings } from './openings.js';
import { PrivateReplies, ThreadPosts } from './private-replies.js';
import { ReadBack } from './read-back.js';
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

const SWEEP_MS = 10_000;
/** How far back a channel is read for its threads' roots. An older thread is read itself. */
const HISTORY_PAGES = 3;

interface SharedAppOptions extends SlackContext {
  inbox: SlackInbox;
  readBack: ReadBack;
  catchUp: CatchUp;
  connection(): Connection;
}

/** Slack gives each event to only one of an app's connections. While there are others, Hero reads the threads itself. */
export class SharedApp {
  private sweeping = false;

  constructor(private readonly options: SharedAppOptions) {}

  onConnected(): void {
    if (!this.sweeping) void this.sweepWhileShared();
  }

  /** An earlier reply may have gone to the other connection, and must run first. */
  onEvent({ channel, threadTs }: InboxMessage): void {
    const { tables, readBack, connection } = this.options;
    const session = connection().hasOthers ? tables.sessions.inThread(channel, threadTs) : undefined;
    if (session) readBack.suspect(session.id);
  }

  private async sweepWhileShared(): Promise<void> {
    const { catchUp, connection, log, signal } = this.options;
    this.sweeping = true;
    for (let round = 0; connection().hasOthers; round++) {
      await delay(SWEEP_MS, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
      if (round % 2 === 1 && !catchUp.isRunning) catchUp.afterGap();
      await this.sweep().catch((error: unknown) =>
        log.debug(`Could not sweep the threads: ${messageOf(error)}`),
      );
    }
    this.sweeping = false;
  }

  /** One call for a channel tells which of its threads have news. */
  private async sweep(): Promise<void> {
    const { tables, inbox, readBack } = this.options;
    const open = tables.sessions.open().filter(({ threadTs }) => threadTs);

    for (const channel of new Set(open.map((session) => session.channel))) {
      const here = open.filter((session) => session.channel === channel);
      const roots = here.flatMap(({ threadTs }) => threadTs ?? []);
      const latest = await this.latestReplies(channel, roots).catch(() => undefined);
      for (const { id, threadTs = '' } of here) {
        const newest = latest?.get(threadTs);
        const isRead = newest !== undefined && newest <= inbox.readThrough({ channel, threadTs });
        if (!isRead && !readBack.isSuspect(id)) readBack.suspect(id);
      }
      void readBack.sweep();
    }
  }

  private async latestReplies(channel: string, roots: string[]): Promise<Map<string, string>> {
    const latest = new Map<string, string>();
    let pages = 0;
    for await (const { messages } of pagesOf(
      this.options,
      'conversations.history',
      { channel },
      historyPage,
    )) {
      for (const { ts, latest_reply = '' } of messages) latest.set(ts, latest_reply);
      if (++pages === HISTORY_PAGES || roots.every((ts) => latest.has(ts))) break;
    }
    return latest;
  }
}

const QUIET_MS = 24 * 3_600_000;
const RETRY_MS = 10_000;

/** Tells each admin of a finding in their direct messages, at most once a day. It keeps trying, and never rejects. */
export async function alertAdmins(finding: Finding, context: SlackContext): Promise<void> {
  const { tables, settings, log, signal } = context;
  if (finding.level === 'ok') return;
  const message = renderNotice({ text: `⚠️ ${finding.detail} ${finding.fix}` });

  for (const admin of settings().adminUsers) {
    const name = `${admin} ${finding.detail}`;
    while (!signal.aborted) {
      try {
        if (Math.abs(Date.now() - (tables.alerts.get(name) ?? 0)) < QUIET_MS) break;
        const channel = await openDirect(admin, context);
        // Noted first, since a post whose answer is lost may have arrived.
        tables.alerts.set(name, Date.now());
        await callAudited('chat.postMessage', { channel, ...message }, { actor: HERO }, context).catch(
          (error: unknown) => {
            if (!mayHaveWorked(failureOf(error))) tables.alerts.delete(name);
            throw error;
          },
        );
      } catch (error) {
        if (slackErrorOf(error) && !mayHaveWorked(failureOf(error))) {
          log.warn(`Could not write to ${admin}: ${slackErrorOf(error)}`);
          break;
        }
        await delay(RETRY_MS, undefined, { signal }).catch(() => {});
      }
    }
  }
}
