import { join } from 'node:path';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { Store } from '../../../src/engine/store.js';
import { SlackApi } from '../../../src/front-ends/slack/api.js';
import { listen } from '../../../src/front-ends/slack/receive/listener.js';
import { slackContextOn } from '../../support/engine.js';
import { scratch } from '../../support/scratch.js';
import { startSlack } from '../../support/slack/index.js';
import { until } from '../../support/until.js';

/** The receiving side on real Bolt and SQLite, in front of an engine that records and answers as told. */
export async function rig(options = {}, budgetScale = 100) {
  const slack = await startSlack({ rateScale: 100, ...options });
  const store = new Store(join(scratch(), 'hero.db'));
  const listeners = [];
  onTestFinished(async () => {
    await Promise.all(listeners.map((listener) => listener.stop()));
    await slack.close();
    store.close();
  });

  const calls = [];
  const logged = [];
  const script = { answer: (_call) => ({ text: '' }), awaitsRoot: false };
  const context = slackContextOn(store, {
    async run(command) {
      const call = { ...command, text: command.reply };
      calls.push(call);
      return script.answer(call);
    },
    log: pino({}, { write: (line) => logged.push(JSON.parse(line).msg) }),
    settings: { slackApiUrl: slack.url, allowedUsers: ['UOWNER'], adminUsers: [], repos: [], watches: [] },
  });

  function start() {
    const listener = listen({
      ...context,
      isTakenElsewhere: () => false,
      api: new SlackApi({ botToken: slack.botToken, apiUrl: slack.url, rateScale: budgetScale }),
      appToken: slack.appToken,
      awaitsRoot: () => script.awaitsRoot,
    });
    listeners.push(listener);
    return listener;
  }

  async function connect() {
    // Hero notes its start in milliseconds, so it would take a message of the same one for news.
    const setUpAt = Date.now();
    await until('the next millisecond', () => Date.now() > setUpAt);
    const listener = start();
    await until('a connection', () =>
      listener.findings().some(({ detail }) => /^(Connected|Another)/.test(detail)),
    );
    return listener;
  }

  let count = 0;
  /** Gives the root message, with the session's `id`. */
  function addSession({ hasThread = true, channel = slack.channel, ...fields } = {}) {
    const root = slack.botSays({ channel, text: 'card', self: true });
    const id = `s${++count}`;
    const basics = {
      runtime: 'shell',
      inputKind: 'commands',
      repo: 'api',
      phase: 'active',
      state: 'idle',
      activeAt: count,
    };
    const origin = {
      place: { channel: root.channel },
      thread: hasThread ? { threadTs: root.ts } : undefined,
    };
    store.sessions.insert({ id, ...basics, origin, ...fields });
    context.tables.sessions.save(store.sessions.get(id));
    return { ...root, id };
  }

  return {
    slack,
    store,
    tables: context.tables,
    calls,
    logged,
    script,
    start,
    connect,
    addSession,
    /** Posts in a session's thread as delivery would. */
    answerIn(thread) {
      const { ts } = slack.botSays({ channel: thread.channel, thread, text: 'output', self: true });
      context.tables.sessions.notePost(context.tables.sessions.get(thread.id), ts);
    },
    said: () => calls.flatMap((call) => call.text ?? []),
    told: () => slack.ephemerals.map((message) => slack.textOf(message)),
    events: (kind) => store.journal.read({ kinds: [kind] }).map((entry) => entry.event),
    reads: () => slack.calls.filter((call) => call.method === 'conversations.replies'),
  };
}
