import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { conversationAfter } from '../../src/api/journal-reader.js';
import { transcriptOf } from '../../src/api/transcript.js';
import { startDaemon } from '../../src/daemon.js';
import { HeroError } from '../../src/domain/errors.js';
import { connectEngine } from '../../src/front-ends/control/client.js';
import { joinMachine, startHub } from '../support/fleet.js';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

const ALLOW = { type: 'allow', scope: 'once' };
const ORIGIN = { place: { room: 'kitchen' }, thread: { page: '7', pinned: true } };

const OVER_NATS = 'of a hub, over NATS';
const WAYS = {
  'in this process': (daemon) => daemon.engine,
  'over the control socket': (_daemon, hero) => connectEngine(hero.paths.controlSocket),
  [OVER_NATS]: (daemon) => daemon.engine,
};

async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

describe.each(Object.keys(WAYS))('the engine %s', (way) => {
  let hero;
  /** Where the sessions run. */
  let machine;
  let daemon;
  let engine;

  async function startEngine() {
    await daemon?.stop();
    daemon = await startDaemon({ env: hero.env, cwd: hero.cwd });
    engine = WAYS[way](daemon, hero);
  }
  beforeAll(async () => {
    const env = { HERO_LOG_LEVEL: 'error', HERO_MAX_SESSIONS_PER_USER: '50', HERO_MAX_SESSIONS: '50' };
    hero = await (way === OVER_NATS ? startHub : startHero)({ slack: false, start: false, env });
    await startEngine();
    machine =
      way === OVER_NATS
        ? await joinMachine(hero, 'laptop', { env: { ...env, HERO_FLEET_PROFILE: 'host' } })
        : hero;
  });
  afterAll(async () => {
    await daemon?.stop();
    await hero.close();
  });

  const caller = (more = {}, id = 'UOWNER') => ({
    actor: { via: 'slack', id },
    traceId: `test:${randomUUID()}`,
    ...more,
  });
  const sessionOf = async (id) => (await engine.read('sessions', { id }))[0];
  const entriesOf = (sessionId, ...kinds) => engine.read('entries', { sessionId, kinds });
  const transcript = async (id) => (await all(transcriptOf(engine, id))).join('');
  const reply = (sessionId, text, more = {}) =>
    engine.run({ caller: caller({ sessionId, ...more }), reply: text });
  const answer = (sessionId, request, given, user = 'UOWNER') =>
    engine.run({ caller: caller({ sessionId }, user), verb: 'answer', input: { request, answer: given } });
  const turnsEnd = (id, count) =>
    until(`${count} turns`, async () => (await entriesOf(id, 'turn.ended')).length >= count);
  const firstRequest = (id) => until('a request', async () => (await sessionOf(id)).requests[0]);

  async function startShell() {
    const starter = caller({ origin: ORIGIN });
    await engine.run({
      caller: starter,
      line: `start shell app --profile host ${machine === hero ? '' : '--on laptop'}`,
    });
    const [{ id }] = await engine.read('sessions', { startedIn: starter.traceId });
    await until('the shell', async () => (await sessionOf(id)).state === 'ready');
    return id;
  }

  it('gives back the origin of a session and the source of an input, untouched', async () => {
    const id = await startShell();
    const source = { line: '12' };
    await reply(id, 'echo $((6 * 7))', { source });
    await turnsEnd(id, 1);
    // A quick turn can end before the runtime's receipt is stored.
    await until('the receipt', async () => (await entriesOf(id, 'input.accepted')).length > 0);

    expect(await sessionOf(id)).toMatchObject({ origin: ORIGIN, owner: 'UOWNER', phase: 'active' });
    const inputs = await entriesOf(id, 'input.queued', 'input.accepted');
    expect(inputs.map(({ event }) => event.source)).toEqual([source, source]);
    expect(await transcript(id)).toBe('> echo $((6 * 7))\n42\n');
  });

  it('takes a command as a verb, as a line or as a reply', async () => {
    const id = await startShell();
    const replies = await Promise.all([
      engine.run({ caller: caller(), verb: 'status', input: { session: id } }),
      engine.run({ caller: caller(), line: `status ${id}` }),
      reply(id, '!status'),
    ]);
    expect(replies.map(({ data }) => data.id)).toEqual([id, id, id]);
  });

  it('runs a command once, however often its trace id comes', async () => {
    const id = await startShell();
    const command = { caller: caller({ sessionId: id }), reply: 'echo once' };
    await Promise.all([engine.run(command), engine.run(command)]);
    await startEngine();
    await engine.run(command);
    await reply(id, 'echo last');
    await turnsEnd(id, 2);

    expect(await transcript(id)).toBe('> echo once\nonce\n> echo last\nlast\n');
  });

  it('refuses with a HeroError, and audits that', async () => {
    const stranger = caller({}, 'USTRANGER');
    const refusal = await engine.run({ caller: stranger, line: 'sessions' }).catch((error) => error);

    expect(refusal).toBeInstanceOf(HeroError);
    expect(refusal.code).toBe('not_allowed');
    expect(await engine.read('audit', { traceId: stranger.traceId })).toMatchObject([
      { actor: stranger.actor, event: { kind: 'command.refused', code: 'not_allowed' } },
    ]);
    await expect(engine.open({ name: 'file', sessionId: 'nobody', snapshot: 'x' })).rejects.toMatchObject({
      code: 'not_found',
    });
  });

  it('gives each entry once and in order, however many batches that takes', async () => {
    const id = await startShell();
    const { lastSeq } = await engine.read('figures');
    const notices = Array.from({ length: 120 }, (_, n) => ({ kind: 'notice', level: 'info', text: `${n}` }));
    await engine.report({ type: 'notices', sessionId: id, notices });

    const start = { after: lastSeq, sessionId: id, kinds: ['notice'] };
    expect(await engine.follow(start)).toMatchObject({ more: true, sessions: [{ id }] });
    expect((await all(conversationAfter(engine, start))).map(({ event }) => event)).toEqual(notices);
  });

  it('waits for the next entry, until there is one or the caller gives up', async () => {
    const id = await startShell();
    const { lastSeq } = await engine.read('figures');
    const cursor = { after: lastSeq, sessionId: id, kinds: ['output'], waitMs: 600_000 };
    const stop = new AbortController();
    const [abandoned, kept] = [engine.follow(cursor, stop.signal), engine.follow(cursor)];
    stop.abort();
    expect((await abandoned).entries).toEqual([]);

    await reply(id, 'echo awake');
    expect((await kept).entries).toMatchObject([{ event: { text: 'awake\n' } }]);
  });

  it('gives an unfinished line as a draft, and again only when it changes', async () => {
    const id = await startShell();
    await reply(id, 'printf "half-$((1))"; read line');
    await until('the draft', async () => (await engine.read('draft', { id }))?.text.includes('half-1'));

    const batch = await engine.follow({ after: 0, sessionId: id, draftsAfter: 0 });
    expect(batch.drafts[id].text).toContain('half-1');
    expect((await engine.follow(batch.next)).drafts).toEqual({});
  });

  it('answers with data that JSON carries whole', async () => {
    const id = await startShell();
    await reply(id, 'echo marmalade');
    await turnsEnd(id, 1);
    const matches = await until('the index', async () => {
      const found = await engine.read('search', { words: 'marmalade', limit: 5 });
      return found.length > 0 && found;
    });
    const answers = [
      matches,
      await engine.follow({ after: 0, sessionId: id }),
      ...(await Promise.all(['about', 'figures', 'chain'].map((name) => engine.read(name)))),
      await engine.read('sessions', {}),
    ];

    expect(JSON.parse(JSON.stringify(answers))).toEqual(answers);
    expect(matches[0].sessionId).toBe(id);
    expect(await engine.read('chain')).toMatchObject({ intact: true });
    expect(await engine.read('topics', { ids: [id] })).toEqual({ [id]: 'echo marmalade' });
  });

  it('takes a file as data, and hands one out as a stream until it is let go', async () => {
    const id = await startShell();
    const bytes = Buffer.from(Array.from({ length: 300_000 }, (_, n) => 32 + (n % 90)));
    const { block: path } = await reply(id, '', {
      attachments: [{ name: 'in.txt', base64: bytes.toString('base64') }],
    });
    await reply(id, `cp ${path} out.txt`);
    await turnsEnd(id, 1);
    await reply(id, '!get out.txt', { origin: ORIGIN });

    const [{ event }] = await entriesOf(id, 'file');
    const file = { sessionId: id, snapshot: event.snapshot };
    expect((await buffer(await engine.open({ name: 'file', ...file }))).equals(bytes)).toBe(true);
    await engine.report({ type: 'file', ...file });
    await expect(engine.open({ name: 'file', ...file })).rejects.toMatchObject({ code: 'not_found' });
  });

  it('opens a terminal in both directions, for those who may', async () => {
    const id = await startShell();
    const open = (user) =>
      engine.open({
        name: 'terminal',
        sessionId: id,
        mode: 'control',
        caller: caller({ actor: { via: 'dashboard', id: user } }),
      });
    await expect(open('UMEMBER')).rejects.toMatchObject({ code: 'not_allowed' });

    const terminal = await open('UOWNER');
    let shown = '';
    terminal.on('data', (bytes) => {
      shown += bytes;
    });
    await until('tmux to draw', () => shown.includes(id));
    terminal.write('echo typed-$((2))\r');
    await until('the answer', () => shown.includes('typed-2'));
    terminal.destroy();
  });

  it("keeps a feature's request across a restart, for the owner alone and for one answer", async () => {
    const id = await startShell();
    const hasRun = () => existsSync(join(machine.repo, id));
    await reply(id, `touch ${id}`, { sentAt: Date.now() - 3_600_000 });
    const { id: request } = await firstRequest(id);
    await startEngine();

    await expect(answer(id, request, ALLOW, 'UMEMBER')).rejects.toMatchObject({ code: 'not_allowed' });
    expect(hasRun()).toBe(false);
    await answer(id, request, ALLOW);
    await expect(answer(id, request, { type: 'deny' })).rejects.toMatchObject({ code: 'wrong_state' });
    await turnsEnd(id, 1);

    expect(hasRun()).toBe(true);
    expect(await entriesOf(id, 'request.closed')).toMatchObject([
      { event: { how: 'answered' }, asked: { given: { by: { id: 'UOWNER' } } } },
    ]);
  });

  it("takes the answer to a feature's request while the session is stopped", async () => {
    const id = await startShell();
    await reply(id, 'echo again', { doubt: 'This may have run.' });
    const { id: request } = await firstRequest(id);
    await reply(id, '!stop');
    await until('the stop', async () => (await sessionOf(id)).phase === 'stopped');
    await answer(id, request, ALLOW);
    await turnsEnd(id, 1);

    expect(await transcript(id)).toMatch(/\[answered: allow]\n> echo again\nagain\n$/);
  });
});
