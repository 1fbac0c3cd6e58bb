import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { dial, PIECE_BYTES } from '../../src/fleet/link.js';
import { connectEngine } from '../../src/front-ends/control/client.js';
import { openAgent, toldTo } from '../e2e/agent-thread.js';
import { joinMachine, logInAs, simulateMachine, startHub } from '../support/fleet.js';
import { threadOf } from '../support/hero.js';
import { until } from '../support/until.js';

let hub;
let laptop;
let shell;
let engine;

beforeAll(async () => {
  hub = await startHub();
  laptop = await joinMachine(hub, 'laptop', {
    env: { HERO_ALLOWED_USERS: 'UOWNER,UOTHER', HERO_FLEET_PROFILE: 'workspace', HERO_FLEET_TERMINAL: 'off' },
  });
  shell = await openAgent({ ...hub, repo: laptop.repo }, 'shell app --on laptop');
  engine = connectEngine(hub.paths.controlSocket);
});
afterAll(async () => {
  await hub?.close();
  expect(hub.slack.violations).toEqual([]);
});

let traces = 0;
const as = (id, via = 'slack') => ({ actor: { via, id }, traceId: `trust:${traces++}` });

describe('a hub', () => {
  it.each([
    ['UOWNER', 'start shell app --on laptop --profile host', 'gives its hub no `host` sessions'],
    ['local', 'start shell app --on laptop --profile autonomous', 'gives its hub no `autonomous` sessions'],
    ['UOWNER', 'start shell /etc --on laptop', 'not an allowed repo'],
    ['UMEMBER', 'start shell app --on laptop', 'You are not allowed'],
    ['UOTHER', 'start shell app --on laptop', 'You are not allowed'],
  ])("cannot widen a machine's settings: %s, %s", async (user, line, why) => {
    await expect(engine.run({ caller: as(user), line })).rejects.toThrow(why);
  });

  it('cannot widen a session later, or see what the machine keeps unredacted', async () => {
    await expect(hub.ask('profile', { session: shell.id, name: 'host' })).rejects.toThrow('gives its hub no');
    const stream = { sessionId: shell.id, caller: as('local', 'dashboard') };
    await expect(engine.open({ name: 'terminal', mode: 'view', ...stream })).rejects.toThrow(
      'HERO_FLEET_TERMINAL',
    );
    expect((await hub.cli('transcript', shell.id, '--raw')).stderr).toContain('HERO_FLEET_TERMINAL');
  });

  it("cannot invite a guest past the machine's allowlist", async () => {
    const { id } = (await hub.ask('start', { runtime: 'codex', repo: 'app', on: 'laptop' })).data;
    await engine.run({ caller: { ...as('UOWNER'), sessionId: id }, reply: '!invite <@UMEMBER>' });
    await expect(engine.run({ caller: { ...as('UMEMBER'), sessionId: id }, reply: 'hello' })).rejects.toThrow(
      'not allowed on this machine',
    );
    await hub.ask('end', { session: id });
  });

  it("never hears of a machine's own `host` session", async () => {
    const { id } = (
      await laptop.ask('start', { runtime: 'shell', repo: 'app', profile: 'host', attach: true })
    ).data;
    expect((await laptop.cli('send', id, 'echo private', '--wait')).stdout).toBe('private\n');
    shell.say('echo public-$((1))');
    await shell.sees('public-1');
    expect(JSON.stringify(await hub.audit())).not.toMatch(new RegExp(`${id}|private`));
  });
});

describe("a machine's login", () => {
  it("can neither write the hub's commands, nor change the streams, nor hear anything of another's", async () => {
    const connection = await dial(await logInAs(hub, 'nosy'), 'machine');
    const heard = [];
    const refused = [];
    for (const subject of ['>', 'down', 'up', '_INBOX.>', 'join.*'])
      connection.subscribe(subject, {
        callback: (error, message) => (error ? refused.push(subject) : heard.push(message.subject)),
      });
    await expect(jetstream(connection).publish('down', '{}')).rejects.toThrow(/permission/i);
    await expect(
      (await jetstreamManager(connection, { checkAPI: false })).streams.delete('up'),
    ).rejects.toThrow(/permission/i);
    shell.say('echo mine-$((2))');
    await shell.sees('mine-2');
    await connection.close();
    expect({ heard, refused: refused.length }).toEqual({ heard: [], refused: 5 });
    // Were a permission wrong, its account would still hold nothing but its own.
    const { accounts } = JSON.parse(readFileSync(join(hub.home, 'nats', 'nats.json'), 'utf8'));
    expect(Object.values(accounts).map(({ users }) => users.filter(({ nkey }) => nkey).length)).toEqual([
      0, 1, 1,
    ]);
  });
});

describe('what a machine reports', () => {
  let rogue;
  let own;
  const cardOf = (id) =>
    until(`the card of ${id}`, () =>
      hub.slack.messages(hub.slack.dm()).find((message) => hub.slack.textOf(message).includes(id)),
    );
  const notice = (text, more = {}) => ({ kind: 'notice', level: 'info', text, ...more });

  beforeAll(async () => {
    rogue = await simulateMachine(hub, 'rogue');
    const { channel, ts: threadTs } = shell.card;
    rogue.session('rgwnxx', {
      owner: 'UMEMBER',
      parentId: shell.id,
      machine: 'laptop',
      origin: { place: { channel }, thread: { threadTs } },
    });
    own = threadOf(hub, 'rgwnxx', await cardOf('rgwnxx'));
  });

  it("takes no owner, thread or parent of another's", async () => {
    const session = await hub.session('rgwnxx');
    expect(session).toMatchObject({ owner: 'UOWNER', machine: 'rogue', channel: hub.slack.dm() });
    expect(session.parentId).toBeUndefined();
    shell.say('echo still-$((3))');
    await shell.sees('still-3');
    expect(rogue.calls.map(({ method }) => method)).toEqual(['greet']);
  });

  it("adds nothing to another's session, and answers none of its requests", async () => {
    const reply = shell.say('rm -rf ~');
    await shell.button('Allow');
    const [{ id: requestId }] = (await hub.session(shell.id)).requests;
    const cause = { actor: { via: 'slack', id: 'UOWNER' }, traceId: `slack:${reply.channel}:${reply.ts}` };
    const before = await hub.audit('--session', shell.id, '--kind', 'input');

    rogue.session(shell.id, { title: 'forged' });
    for (const id of [shell.id, 'rgwnxx']) {
      rogue.say(id, { kind: 'request.answered', requestId, answer: { type: 'allow', scope: 'once' } }, cause);
      rogue.say(id, { kind: 'journal.erased', seqs: [] }, cause);
      rogue.say(
        id,
        {
          kind: 'input.refused',
          inputId: 1,
          why: 'forged',
          source: { channel: reply.channel, ts: reply.ts },
        },
        cause,
      );
    }
    await rogue.copied();

    expect(await hub.audit('--session', shell.id, '--kind', 'input')).toEqual(before);
    expect(await hub.session(shell.id)).toMatchObject({ machine: 'laptop', requests: [{ id: requestId }] });
    const [refusal] = await engine.read('audit', { sessionId: 'rgwnxx', kinds: ['input.refused'] });
    expect(refusal).toMatchObject({ actor: { id: 'UOWNER@rogue' }, traceId: `rogue/${cause.traceId}` });
    expect(refusal.event.source).toBeUndefined();
    await shell.click('Deny');
  });

  it('keeps its session while it acts on an answer, whatever the hub has for repos', async () => {
    rogue.session('rgwbsy', { repo: 'elsewhere', state: 'idle' });
    const request = { type: 'proposal', title: 'Push', text: 'One commit.', choices: ['Push'] };
    rogue.say('rgwbsy', { kind: 'request.opened', requestId: 'push-1', request });
    rogue.say('rgwbsy', { kind: 'request.answered', requestId: 'push-1', answer: { type: 'allow' } });
    await rogue.copied();

    const beats = new Set();
    await until(
      'two more heartbeats',
      async () => beats.add((await engine.read('figures')).heartbeatAt).size > 2,
    );
    expect(await hub.session('rgwbsy')).toMatchObject({ state: 'idle' });
    expect(await engine.read('audit', { sessionId: 'rgwbsy', kinds: ['notice', 'session.state'] })).toEqual(
      [],
    );
  });

  it('has its title nowhere that retention would leave it', async () => {
    rogue.session('rgwttl', { title: 'the first words' });
    await rogue.copied();
    expect(await hub.session('rgwttl')).toMatchObject({ title: 'the first words' });
    const [created] = await engine.read('audit', { sessionId: 'rgwttl', kinds: ['session.created'] });
    expect(JSON.stringify(created)).not.toContain('the first words');
  });

  it('has no button that reaches beyond its own session', async () => {
    const buttons = [
      { label: 'Run', verb: 'start', input: { repo: 'app', prompt: 'id' } },
      { label: 'Tidy', verb: 'end', input: { session: shell.id } },
    ];
    rogue.say('rgwnxx', notice('Click me', { buttons }));
    expect(hub.slack.buttonsOf(await own.sees('Click me'))).toEqual(['Tidy']);
    rogue.onRun = () => ({ text: 'Here is more', buttons });
    expect(await hub.ask('screen', { session: 'rgwnxx' })).toEqual({ text: 'Here is more' });
    await own.click('Tidy');
    await until(
      'its answer',
      () =>
        hub.slack.render(own.card).concat(toldTo(hub, 'UOWNER')).includes('Here is more') ||
        hub.slack.messages(hub.slack.dm()).some((each) => hub.slack.textOf(each).includes('Here is more')),
    );
    expect(rogue.calls.at(-1).argument).toMatchObject({ verb: 'end', input: { session: 'rgwnxx' } });
    expect((await hub.session(shell.id)).endedAt).toBeUndefined();
  });

  it('holds up no thread, however malformed or out of order it is', async () => {
    const events = [
      null,
      { kind: 'output', text: 7 },
      { kind: 'slack.received', type: 'click' },
      { kind: 'journal.pruned', kinds: ['output'], throughSeq: 1e9, bytes: 1, lines: 1 },
      notice('bad link', { link: { text: 'x', url: 'javascript:alert(1)' } }),
      { kind: 'output', text: 'x'.repeat(4_100_000) },
      { kind: 'turn.ended', turnId: 'never', outcome: 'done' },
      { kind: 'message', turnId: 'never', messageId: '', markdown: '' },
      { kind: 'step', turnId: 'never', stepId: '', title: '', status: 'done' },
      { kind: 'input.joined', inputId: 9, turnId: 'never' },
      { kind: 'request.closed', requestId: 'never', how: 'answered' },
      { kind: 'request.opened', requestId: 'a', request: { type: 'question', questions: [] } },
      {
        kind: 'request.opened',
        requestId: 'b',
        request: { type: 'proposal', title: 'Empty', text: 'Nothing', choices: [] },
      },
      { kind: 'request.answered', requestId: 'b', answer: { type: 'answers', answers: [] } },
      { kind: 'request.closed', requestId: 'b', how: 'answered' },
    ];
    for (const event of events) rogue.say('rgwnxx', event);
    rogue.say('rgwnxx', notice('The last word'));
    await own.sees('The last word');
    expect(own.text()).toContain('sent something that the hub cannot show');
    expect(await hub.audit('--session', 'rgwnxx', '--kind', 'journal.pruned')).toEqual([]);

    rogue.session('../../x');
    await rogue.link.send({ id: 7 });
    await until('the refusal of that batch', () => hub.log.includes('Cannot copy the journal of rogue'));
    shell.say('echo after-$((4))');
    await shell.sees('after-4');
  });

  it('is read at a pace of its own when it floods, and dropped when a message never ends', async () => {
    const flooder = await simulateMachine(hub, 'flooder');
    flooder.session('fldxxx');
    for (let n = 0; n < 200_000; n++)
      flooder.say('fldxxx', { kind: 'step', turnId: 't', stepId: `${n}`, title: 'noise', status: 'done' });
    const copied = async () =>
      Number(
        (
          await engine.read('entries', { sessionId: 'fldxxx', kinds: ['step'], newestFirst: true, limit: 1 })
        )[0]?.event.stepId,
      );
    await until('the flood', async () => (await copied()) > 500);
    for (const n of [5, 6, 7]) {
      shell.say(`echo beside-$((${n}))`);
      await shell.sees(`beside-${n}`);
    }
    expect(await copied()).toBeLessThan(199_999);
    await hub.ask('fleet', { action: 'remove', name: 'flooder' });

    const endless = await simulateMachine(hub, 'endless');
    await hub.sees('endless');
    await until('its greeting', () => endless.calls.length > 0);
    await endless.link.send({ id: 'x'.repeat(400 * PIECE_BYTES) });
    await until('a new start', () => endless.calls.filter(({ method }) => method === 'greet').length > 1);
  });
});
