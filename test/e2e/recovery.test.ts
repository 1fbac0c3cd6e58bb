import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startHero } from '../support/hero.js';
import { gate } from '../support/model/index.js';
import { until } from '../support/until.js';

let hero;
beforeAll(async () => {
  hero = await startHero({ env: { HERO_HEARTBEAT_SECONDS: '0.3' } });
});
afterAll(() => hero.close());
afterEach(() => expect(hero.slack.violations).toEqual([]));

const count = (text, part) => text.split(part).length - 1;
const inRepo = (name) => join(hero.repo, name);
const states = async (id) =>
  (await hero.audit('--session', id, '--kind', 'session.state')).map(({ event }) => event.to);

async function open(words) {
  const thread = await hero.open(words);
  onTestFinished(() => hero.ask('end', { session: thread.id }));
  return thread;
}

function processes() {
  return execFileSync('ps', ['-Ao', 'pid=,ppid=,args='], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((line) => /(\d+)\s+(\d+)\s+(.*)/.exec(line))
    .map(([, pid, parent, args]) => ({ pid: Number(pid), parent: Number(parent), args }));
}

function descendants(pid, all = processes()) {
  return all
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [child, ...descendants(child.pid, all)]);
}

function kill(victims) {
  expect(victims).not.toEqual([]);
  for (const { pid } of victims) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It went with its parent.
    }
  }
}

describe('when the daemon goes', () => {
  test.each(['SIGKILL', 'SIGTERM'])(
    'by %s, a command runs on in the same pane, and its output arrives once',
    async (signal) => {
      const thread = await open('shell app');
      thread.say(
        `echo before-$((1)); until [ -e go-${signal} ]; do sleep 0.1; done; echo after-$((2)); touch done-${signal}`,
      );
      await thread.sees('before-1');
      const { paneId, pid } = await thread.pane();

      await hero.kill(signal);
      writeFileSync(inRepo(`go-${signal}`), '');
      await until('the command to finish alone', () => existsSync(inRepo(`done-${signal}`)));
      await hero.start();
      await thread.reaches('idle');
      await thread.sees('after-2');

      expect(await thread.pane()).toMatchObject({ paneId, pid });
      expect([count(thread.text(), 'before-1'), count(thread.text(), 'after-2')]).toEqual([1, 1]);
      expect(await states(thread.id)).not.toContain('degraded');
    },
  );

  test('held input is delivered after the restart', async () => {
    const thread = await open('shell app');
    await hero.ask('pause', { session: thread.id });
    thread.say('echo once >> held.txt; echo held-$((3))');
    await expect.poll(() => hero.session(thread.id)).toMatchObject({ waiting: 1 });
    await hero.restart();
    await thread.click('Resume');
    await thread.sees('held-3');
    expect(readFileSync(inRepo('held.txt'), 'utf8')).toBe('once\n');
  });

  test('while Slack stalls the final post, the answer appears once', async () => {
    const thread = await open('shell app');
    const stall = hero.slack.fail('chat.postMessage', 'stall', {
      when: (args) => JSON.stringify(args).includes('final-4'),
    });
    thread.say('echo final-$((4))');
    await until('the post to stall', () => stall.hits);
    await hero.restart();
    stall.release();
    thread.say('echo next-$((5))');
    await thread.sees('next-5');
    expect(count(thread.text(), 'final-4')).toBe(1);
  });

  test('with tmux, as in a reboot, a reply revives the session', async () => {
    const thread = await open('shell app');
    await hero.kill();
    await hero.tmux.kill();
    await hero.start();
    await thread.reaches('closed');
    await thread.sees('Reply to start a fresh shell');
    thread.say('echo back-$((6))');
    await thread.sees('back-6');
  });
});

describe.each(['claude', 'codex'])('%s', (runtime) => {
  test('finishes its turn with no daemon, and the answer arrives once', async () => {
    const held = gate();
    hero.model.on(`slow ${runtime}`, { stream: ['First half.\n\n', 'Second half.'], gate: held });
    const thread = await open(`${runtime} app slow ${runtime}`);
    await held.reached;
    const { pid } = await thread.pane();
    await hero.kill();
    held.open();
    const pane = await hero.tmux.panesOf(thread.id, join(hero.paths.sessions, thread.id)).find('main');
    await until('the answer in the pane', async () => (await pane.screen()).includes('Second half.'));
    await hero.start();

    await thread.sees('Second half.');
    await thread.reaches('idle');
    expect([count(thread.text(), 'First half.'), count(thread.text(), 'Second half.')]).toEqual([1, 1]);
    expect(hero.model.prompts.filter((prompt) => prompt.includes(`slow ${runtime}`))).toHaveLength(1);
    expect((await thread.pane()).pid).toBe(pid);
  });

  test('has its open request answered once after a restart, and an old button answers no later one', async () => {
    const run = (name) => ({ run: `echo ran >> ${name}-${runtime}.txt`, escalate: true });
    hero.model.on(`two steps ${runtime}`, run('first'), run('second'), { say: 'Finished.' });
    const thread = await open(`${runtime} app two steps ${runtime}`);
    const old = structuredClone(await thread.button('Allow'));
    await hero.restart();

    await hero.slack.click({ message: old, label: 'Allow', stale: true });
    await thread.sees(`second-${runtime}.txt`);
    await hero.slack.click({ message: old, label: 'Allow', stale: true });
    await until(
      'the refusal',
      async () => (await hero.audit('--session', thread.id, '--kind', 'command.refused')).length,
    );
    await thread.click('Deny');
    await thread.reaches('idle');

    expect(readFileSync(inRepo(`first-${runtime}.txt`), 'utf8')).toBe('ran\n');
    expect(existsSync(inRepo(`second-${runtime}.txt`))).toBe(false);
  });

  test('is resumed after it is killed, and no shell runs the next reply', async () => {
    const thread = await open(`${runtime} app remember the ${runtime} walrus`);
    await thread.sees('You said: remember');
    await thread.reaches('idle');
    kill(descendants((await thread.pane()).pid));
    await thread.sees('Resuming the conversation');

    thread.say(`touch marker-${runtime}`);
    await thread.sees(`You said: touch marker-${runtime}`);
    expect(hero.model.turns.at(-1).prompts.join()).toContain(`${runtime} walrus`);
    expect(existsSync(inRepo(`marker-${runtime}`))).toBe(false);
    expect((await states(thread.id)).join()).toContain('degraded,recovering,idle');
    expect(count(thread.text(), 'Resuming the conversation')).toBe(1);
  });
});

describe('the heartbeat', () => {
  async function recovers(thread, words) {
    await thread.sees(words);
    thread.say('echo alive-$((7))');
    await thread.sees('alive-7');
    expect((await states(thread.id)).join()).toContain('degraded,recovering,idle');
    expect(thread.replies()).toHaveLength(2);
  }

  test('replaces a dead pane', async () => {
    const thread = await open('shell app');
    kill([await thread.pane()]);
    await recovers(thread, 'Starting a fresh shell');
  });

  test('replaces a dead tmux server', async () => {
    const thread = await open('shell app');
    const { pid } = await thread.pane();
    kill([{ pid: processes().find((entry) => entry.pid === pid).parent }]);
    await recovers(thread, 'Starting a fresh shell');
  });

  test('replaces a dead spool writer, and keeps the shell', async () => {
    const thread = await open('shell app');
    const { pid } = await thread.pane();
    const all = processes();
    const server = all.find((entry) => entry.pid === pid).parent;
    const writers = all.filter(
      ({ parent, args }) =>
        parent === server && args.includes(join(thread.id, 'spool')) && args.includes('spool-writer'),
    );
    kill(writers.flatMap((writer) => [writer, ...descendants(writer.pid, all)]));
    // tmux notices only when it next has something to write.
    await hero.ask('key', { session: thread.id, keys: 'C-l' });
    await recovers(thread, 'Output capture stopped');
    expect((await thread.pane()).pid).toBe(pid);
  });

  test('takes a tmux that does not answer for no death', async () => {
    const thread = await open('shell app');
    const { pid } = await thread.pane();
    const server = processes().find((entry) => entry.pid === pid).parent;
    process.kill(server, 'SIGSTOP');
    await until('a failed check', () => hero.log.includes('could not check the sessions'), 60_000).finally(
      () => process.kill(server, 'SIGCONT'),
    );
    thread.say('echo still-$((8))');
    await thread.sees('still-8');
    expect(await states(thread.id)).not.toContain('degraded');
  });

  test('gives up on a program that keeps dying, and Retry starts it again', async () => {
    const thread = await open('shell app --profile host');
    const rc = join(hero.env.HOME, '.bashrc');
    writeFileSync(rc, 'kill -9 $$\n');
    thread.say('kill -9 $$');
    await thread.reaches('error').finally(() => renameSync(rc, `${rc}.off`));
    await thread.sees('Hero gave up');
    expect(count(thread.text(), 'Starting a fresh shell')).toBe(1);
    expect((await hero.ask('doctor')).text).toContain(`session ${thread.id}`);

    await thread.click('Retry');
    await thread.reaches('idle');
  });
});
