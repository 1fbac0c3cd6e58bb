// Faults beyond a killed daemon: of the disk, the database, the temp folder and the clock.
import { existsSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { isAlive } from '../../../src/host/tmux/processes.js';
import { createRedactor, redactedJson } from '../../../src/policy/redaction.js';
import { DUMMY_TOKENS } from '../../support/dummy-secrets.js';
import { gate } from '../../support/model/index.js';
import { until } from '../../support/until.js';
import { killServer, otherClient, serverPid, startCodex } from './codex-rig.js';

const ONCE = { type: 'allow', scope: 'once' };

const disk = { full: false };
const redact = createRedactor();
/** Stores as the session manager does. */
const alter = (context) => ({
  ...context,
  report(events, checkpoint) {
    if (disk.full) throw new Error('database or disk is full');
    context.report(events, JSON.parse(redactedJson(checkpoint, redact)));
  },
});

const codex = await startCodex({ profile: 'host', shared: true, alter });
const { rig, model } = codex;
let since = codex.mark();
let promptsBefore = 0;
const said = () => since('message').map(({ markdown }) => markdown);
const notices = () => since('notice').map(({ text }) => text);
const prompts = () => model.prompts.slice(promptsBefore);
const lastCall = () => model.turns.at(-1);
const answered = (text) => until(text, () => said().includes(`You said: ${text}`) && !rig.session.turnId);

/** Begins a turn that waits in the middle of its message. */
async function stall(prompt) {
  const held = gate();
  model.on(prompt, { stream: ['so ', 'far'], gate: held });
  await rig.deliver(prompt);
  await until('the draft', () => rig.draft);
  return held;
}

/** As the session manager does after a crash. */
async function recover(whileDown?) {
  await codex.next('exited');
  rig.session.turnId = undefined;
  whileDown?.();
  await rig.relaunch();
}

/** Gives a function that puts the database back as it is now. */
function backUp() {
  const { checkpoint, session } = structuredClone({ checkpoint: rig.checkpoint, session: rig.session });
  return async () => {
    await rig.restartDaemon(() => Object.assign(rig, { checkpoint, session }));
    since = codex.mark();
    await rig.ready();
  };
}

beforeEach(async () => {
  await rig.ready();
  since = codex.mark();
  promptsBefore = model.prompts.length;
});
afterEach(() => {
  disk.full = false;
  vi.useRealTimers();
});
afterAll(() => codex.close());

describe('a message on its way', () => {
  test('is sent once, wherever its connection is cut', async () => {
    const replies = Array.from({ length: 12 }, (_, n) => `cut ${n}`);
    for (const [n, text] of replies.entries()) {
      const client = await otherClient(rig);
      const clientId = `hero-cut-${n}`;
      await rig.restartDaemon(async () => {
        rig.checkpoint.outbox.push({ clientId, text });
        const input = [{ type: 'text', text }];
        const call = client.call('turn/start', { clientUserMessageId: clientId, input }).catch(() => {});
        if (n % 3 === 1) await new Promise(setImmediate);
        if (n % 3 === 2) await call;
        client.connection.close();
      });
      await answered(text);
    }

    expect([prompts(), notices()]).toEqual([replies, []]);
  });

  // Only Linux says whether the machine has restarted.
  const hasBootId = process.platform === 'linux';
  test.each([
    ['a crash', hasBootId],
    ['a power cut', false],
  ])('and unread at %s is sent again only if the history proves that', async (fault, isProven) => {
    await stall(`work until ${fault}`);
    await rig.deliver(`unread at ${fault}`);
    await killServer(rig);
    await recover(() => fault === 'a power cut' && Object.assign(rig.checkpoint, { boot: 'an earlier one' }));
    await rig.ready();
    const kinds = rig.events.map(({ kind }) => kind);
    expect(kinds.slice(kinds.lastIndexOf('exited'), kinds.lastIndexOf('ready'))).not.toContain(
      'turn.started',
    );
    if (isProven) await answered(`unread at ${fault}`);
    await rig.turn('next');

    expect(prompts()).toEqual([`work until ${fault}`, ...(isProven ? [`unread at ${fault}`] : []), 'next']);
    expect(since('notice')).toMatchObject(
      isProven ? [] : [{ text: expect.stringContaining('cannot tell'), block: `unread at ${fault}` }],
    );
  });
});

describe('a full disk', () => {
  test('lets an interrupt end the turn and its command, and all is told once afterwards', async () => {
    const pidFile = join(rig.cwd, 'pid');
    model.on('fill it', [{ say: 'Before.' }, { run: 'echo $$ > pid; exec sleep 600' }]);
    const client = await otherClient(rig);
    await rig.deliver('fill it');
    const { requestId } = await codex.next('request.opened');
    await rig.driver.answer(requestId, ONCE);
    await rig.deliver('not read yet');
    disk.full = true;
    const pid = await until(
      'the command',
      () => existsSync(pidFile) && Number(readFileSync(pidFile, 'utf8')),
    );

    await rig.restartDaemon();
    await rig.driver.interrupt();
    expect((await client.gets('turn/completed')).params.turn.status).toBe('interrupted');
    await until('the command to end', () => !isAlive(pid));

    disk.full = false;
    await rig.driver.catchUp();
    await answered('not read yet');
    expect(said()).toEqual(['Before.', 'You said: not read yet']);
    expect(since('turn.ended').map(({ outcome }) => outcome)).toEqual(['interrupted', 'done']);
    expect(prompts()).toEqual(['fill it', 'not read yet']);
  });

  test('lets an interrupt reach a turn whose start was never stored, and keeps its unfinished words', async () => {
    const held = gate();
    model.on('unstored', [{ say: 'One.' }, { stream: ['Two', 'never'], gate: held }]);
    const client = await otherClient(rig);
    disk.full = true;
    await client.call('turn/start', { input: [{ type: 'text', text: 'unstored' }] });
    await until('the second message', () =>
      client.connection.inbox.some(({ params }) => params.delta === 'Two'),
    );
    await rig.driver.interrupt();
    await client.gets('turn/completed');
    await expect(rig.send('refused by the disk', { id: 900 })).rejects.toThrow('disk is full');

    disk.full = false;
    await rig.deliver('refused by the disk', { id: 900, maybeSent: true });
    await answered('refused by the disk');
    expect(said()).toEqual(['One.', 'Two', 'You said: refused by the disk']);
    expect(since('prompt.typed')).toHaveLength(1);
  });
});

describe('a redacted checkpoint', () => {
  test('sends a secret whole while the daemon lives, and never a message with a hole in it', async () => {
    const text = `use ${DUMMY_TOKENS.github}`;
    await stall('busy once');
    await rig.deliver(text);
    await rig.driver.interrupt();
    await answered(text);

    await stall('busy twice');
    await rig.deliver(`again, ${text}`);
    await rig.deliver('what does [redacted] mean?');
    await rig.restartDaemon();
    await rig.driver.interrupt();
    await answered('what does [redacted] mean?');

    expect(prompts()).toEqual(['busy once', text, 'busy twice', 'what does [redacted] mean?']);
    expect(since('notice')).toMatchObject([
      { text: expect.stringContaining('without its secret'), block: 'again, use [redacted]' },
    ]);
  });
});

describe('a restored database', () => {
  test('sends nothing again, and takes new input', async () => {
    await stall('at the backup');
    await rig.deliver('in the outbox');
    const restore = backUp();
    await rig.driver.interrupt();
    await answered('in the outbox');
    await rig.deliver('after the backup', { id: 901 });
    await answered('after the backup');

    await restore();
    expect(await rig.send('after the backup', { id: 901 })).toEqual({ status: 'accepted' });
    await rig.turn('after the restore');
    expect(prompts()).toEqual(['at the backup', 'in the outbox', 'after the backup', 'after the restore']);
    expect(notices()).toEqual([]);
  });

  test('does not send an input again that Codex holds unread', async () => {
    const held = await stall('still working');
    const restore = backUp();
    await rig.deliver('held by Codex', { id: 902 });
    await restore();

    expect(await rig.send('held by Codex', { id: 902, maybeSent: true })).toMatchObject({
      status: 'uncertain',
    });
    held.open();
    await answered('held by Codex');
    expect(prompts()).toEqual(['still working', 'held by Codex']);
  });

  test('lets an old answer settle no other request, and does not blame the terminal for it', async () => {
    model.on('two steps', { run: 'echo x >> first' }, { run: 'touch second' });
    await rig.deliver('two steps');
    const first = await codex.next('request.opened');
    const restore = backUp();
    await rig.driver.answer(first.requestId, ONCE);
    const second = await codex.next('request.opened');

    await restore();
    expect(await rig.driver.answer(first.requestId, ONCE)).toBe('gone');
    expect(since('request.closed')).toMatchObject([{ requestId: first.requestId, how: 'unknown' }]);
    expect(since('request.opened')).toEqual([second]);
    await rig.driver.answer(second.requestId, { type: 'deny' });
    await codex.next('turn.ended');
    expect(readFileSync(join(rig.cwd, 'first'), 'utf8')).toBe('x\n');
    expect(existsSync(join(rig.cwd, 'second'))).toBe(false);
  });
});

describe('a checkpoint of release 0.1', () => {
  test('goes on in mid-turn, with its unread message and its open request', async () => {
    await rig.turn('earlier');
    const held = gate();
    model.on('old work', [{ stream: ['On ', 'it.'], gate: held }, { run: 'touch old' }]);
    await rig.deliver('old work');
    await rig.deliver('old reply');
    held.open();
    const { requestId } = await codex.next('request.opened');
    await rig.restartDaemon(() => {
      const {
        launch,
        threadId,
        terminal,
        model,
        lastTurnId,
        highestOldId: floor,
        delivered,
        answered,
      } = rig.checkpoint;
      const { id, emittedAs: toldAs, emitted: told, running } = rig.checkpoint.turn;
      const turn = { id, toldAs, told, running };
      rig.checkpoint = {
        ...{ launch, threadId, terminal, model, lastTurnId, floor, turn, delivered, answered },
        outbox: rig.checkpoint.outbox.map(({ clientId, text, taken }) => ({ clientId, text, taken })),
        requests: [{ id: requestId, source: 'server', turnId: turn.id }],
      };
    });

    expect(await rig.driver.answer(requestId, ONCE)).toBe('applied');
    await answered('old reply');
    expect(said()).toEqual(['You said: earlier', 'On it.', 'You said: old reply']);
    expect([since('request.opened').length, notices()]).toEqual([1, []]);
  });
});

describe('a checkpoint that does not parse', () => {
  test.each([
    ['a wrong field', (checkpoint) => ({ ...checkpoint, outbox: 7 })],
    ['nothing to salvage', () => null],
  ])('with %s is adopted in mid-turn, with a notice', async (what, damage) => {
    await rig.turn(`remember ${what}`);
    const held = await stall(`work with ${what}`);
    await rig.restartDaemon(() => Object.assign(rig, { checkpoint: damage(rig.checkpoint) }));
    await codex.next('notice');
    held.open();
    await codex.next('turn.ended');
    await rig.turn('and now');

    expect(notices()).toEqual([expect.stringMatching(/damaged\. The conversation goes on/)]);
    expect(said()).toEqual([`You said: remember ${what}`, 'so far', 'You said: and now']);
    expect(lastCall().prompts).toContain(`remember ${what}`);
  });

  test('is launched on its thread if that can be read, and else on a new one, with a notice each', async () => {
    await rig.turn('remember the walrus');
    await rig.driver.detach();
    rig.checkpoint = JSON.stringify(rig.checkpoint).slice(0, -20);
    await rig.relaunch();
    await rig.turn('salvaged');
    expect(lastCall().prompts).toContain('remember the walrus');

    await rig.driver.detach();
    rig.checkpoint = { threadId: 'no id' };
    await rig.relaunch();
    await rig.turn('anew');
    expect(lastCall().prompts).toEqual(['anew']);
    expect(notices()).toEqual([
      expect.stringContaining('goes on'),
      expect.stringContaining('a new conversation'),
    ]);
    expect(said()).toEqual(['remember the walrus', 'salvaged', 'anew'].map((text) => `You said: ${text}`));
  });
});

describe('a cleaned temp folder', () => {
  const removeSocket = () => rmSync(realpathSync(join(rig.dir, 'codex.sock')));
  const removeHardLink = () => rmSync(join(rig.dir, 'codex.sock.link'));

  test('costs nothing, also for a server that release 0.1 started', async () => {
    const pid = await serverPid(rig.panes);
    await rig.restartDaemon(removeHardLink);
    await rig.ready();

    await rig.restartDaemon(removeSocket);
    await rig.turn('still there');
    removeSocket();
    await rig.driver.clear();
    await rig.turn('and the terminal');
    await codex.shows('You said: and the terminal');
    removeSocket();
    expect(await rig.driver.checkChannels()).toEqual([]);
    expect([await serverPid(rig.panes), notices()]).toEqual([pid, []]);
  });

  test('with no hard link is reported, and Codex is restarted once Hero has to connect', async () => {
    removeHardLink();
    removeSocket();
    expect(await rig.driver.checkChannels()).toEqual([expect.stringContaining('socket is gone')]);
    await rig.driver.catchUp();
    await rig.turn('over the open connection');

    const pid = await serverPid(rig.panes);
    await rig.restartDaemon();
    await recover(() => expect(isAlive(pid)).toBe(false));
    await rig.turn('restarted');
    expect(since('exited')).toMatchObject([{ crashed: true }]);
    expect(since('exited')[0].reason).toContain('has to restart Codex');
    expect(lastCall().prompts.slice(-2)).toEqual(['over the open connection', 'restarted']);
  });

  test('is told apart from a server that hangs', async () => {
    const pid = await serverPid(rig.panes);
    process.kill(pid, 'SIGSTOP');
    const problems = await rig.driver.checkChannels().finally(() => process.kill(pid, 'SIGCONT'));

    expect(problems).toEqual([expect.stringContaining('does not answer')]);
  });
});

describe('a jump of the clock', () => {
  test('backwards, which gives new turns lower ids, loses and repeats nothing', async () => {
    const client = await otherClient(rig);
    await rig.restartDaemon(async () => {
      rig.checkpoint.highestOldId = 'ffffffff-ffff-7fff-bfff-ffffffffffff';
      rig.checkpoint.outbox.push({ clientId: 'hero-early', text: 'an hour ago' });
      const input = [{ type: 'text', text: 'an hour ago' }];
      await client.call('turn/start', { clientUserMessageId: 'hero-early', input });
      await client.gets('turn/completed');
    });
    await answered('an hour ago');
    await rig.driver.clear();
    await rig.deliver('in a new thread');
    await rig.restartDaemon();
    await answered('in a new thread');

    expect(prompts()).toEqual(['an hour ago', 'in a new thread']);
  });

  test('forwards does not make a start look stuck', async () => {
    vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
    await rig.relaunch();
    vi.setSystemTime(Date.now() + 3_600_000);
    await rig.ready();

    expect(since('request.opened')).toEqual([]);
  });
});

test('a history that has lost the last told turn is not told again', async () => {
  await rig.turn('told once');
  await rig.restartDaemon(() => {
    rig.checkpoint.highestOldId = '';
    rig.checkpoint.lastTurnId += '-lost';
  });
  await rig.turn('next');

  expect(said()).toEqual(['You said: told once', 'You said: next']);
});
