import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { HERO } from '../../src/domain/actor.js';
import { Store } from '../../src/engine/store.js';
import { SlackApi } from '../../src/front-ends/slack/api.js';
import { SlackDelivery } from '../../src/front-ends/slack/delivery.js';
import { slackContextOn } from '../support/engine.js';
import { scratch } from '../support/scratch.js';
import { startSlack } from '../support/slack/index.js';
import { until } from '../support/until.js';

/** Delivery between a real store and the stand-in. A test plays the session manager, by writing the journal. */
export async function deliveryRig({ rateScale = 200, timeoutMs = undefined, ...options } = {}) {
  const store = new Store(join(scratch(), 'hero.db'));
  const slack = await startSlack({ rateScale, ...options });
  const errors = [];
  const log = pino({ level: 'error' }, { write: (line) => errors.push(line) });
  const start = () => {
    const api = new SlackApi({
      botToken: slack.botToken,
      apiUrl: slack.env.SLACK_API_URL,
      rateScale,
      timeoutMs,
    });
    const delivery = new SlackDelivery({ ...slackContextOn(store, { log }), api });
    delivery.start();
    return delivery;
  };
  let sessions = 0;

  const rig = {
    slack,
    store,
    delivery: start(),
    /** Stops with no drain, so that calls in flight are never heard of again. */
    kill: () => rig.delivery.stop(0),
    restart() {
      rig.delivery = start();
    },
    callsOf: (method) => slack.calls.filter((call) => call.method === method),

    /** A new session, without waiting for its card. */
    create({ channel = slack.channel, ...facts } = {}) {
      const id = `s${++sessions}`;
      const session = {
        ...{ id, runtime: 'shell', inputKind: 'commands', repo: 'api', branch: 'main', cwd: '/src/api' },
        ...{
          profile: 'workspace',
          confined: true,
          streaming: 'live',
          owner: 'UOWNER',
          phase: 'active',
          state: 'idle',
        },
        ...{ origin: { place: { channel } }, createdAt: Date.now(), activeAt: Date.now(), ...facts },
      };
      store.sessions.insert(session);
      const handle = sessionHandle(rig, id, channel);
      handle.tell({ kind: 'session.created', session });
      return handle;
    },
    async shell(facts = {}) {
      const session = rig.create(facts);
      await session.settled();
      return session;
    },
    agent: (facts = {}) => rig.shell({ runtime: 'claude', inputKind: 'prose', model: 'opus', ...facts }),
  };

  onTestFinished(async () => {
    await rig.kill();
    await slack.close();
    store.close();
    expect(slack.violations).toEqual([]);
    expect(errors).toEqual([]);
  });
  return rig;
}

function sessionHandle(rig, id, channel) {
  const { store, slack } = rig;
  let turns = 0;
  const session = {
    id,
    turnId: undefined,
    ts: () => store.sessions.get(id).origin.thread?.threadTs,
    card: () => slack.thread(channel, session.ts())[0],
    replies: () =>
      slack
        .thread(channel, session.ts())
        .slice(1)
        .filter((message) => message.bot_id),
    texts: () => session.replies().map((message) => slack.textOf(message)),
    render: () => slack.render(channel, session.ts()),
    tell: (event, cause = { actor: HERO }) => {
      const { kind, requestId, request, answer } = event;
      const stored = { ...store.requests.get(id, requestId ?? ''), id: requestId };
      if (kind === 'request.opened') store.requests.save(id, { ...stored, request, status: 'open' });
      if (kind === 'request.answered') store.requests.save(id, { ...stored, answer, answeredBy: cause });
      if (kind === 'output') store.drafts.touch(id);
      return store.journal.append(id, event, cause);
    },
    draft: (draft) => store.drafts.set(id, { turnId: session.turnId, ...draft }),
    inTurn: (event) => session.tell({ turnId: session.turnId, ...event }),
    print: (text) => session.inTurn({ kind: 'output', text }),
    begin(cause = undefined) {
      session.turnId = `t${++turns}`;
      session.tell({ kind: 'turn.started', turnId: session.turnId }, cause);
    },
    end(ending = {}) {
      session.inTurn({ kind: 'turn.ended', outcome: 'done', ...ending });
      store.drafts.set(id, undefined);
    },
    command(output, exitCode = 0) {
      session.begin();
      if (output) session.print(output);
      session.end({ exitCode });
    },
    move(to, reason = undefined) {
      const from = store.sessions.get(id).state;
      store.sessions.update(id, { state: to, reason });
      session.tell({ kind: 'session.state', from, to, reason });
    },
    shows: (text) =>
      until(
        () => `"${text}" in\n${session.render()}`,
        () => session.ts() && session.render().includes(text),
      ),
    settled: () =>
      until(
        () => `delivery to settle: ${JSON.stringify(rig.delivery.backlog(id))}`,
        () =>
          store.journal
            .read({ after: store.db.cursors.get('slack-delivery') })
            .every(({ event }) => event.kind === 'slack.sent') && rig.delivery.backlog(id).count === 0,
      ),
  };
  return session;
}

export function numberedLines(count, from = 1) {
  return Array.from({ length: count }, (_, index) => `line ${from + index}\n`).join('');
}
