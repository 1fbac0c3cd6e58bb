import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { connectEngine } from '../../src/front-ends/control/client.js';
import { gate } from '../support/model/index.js';
import { until } from '../support/until.js';
import { AGENTS, lastResults, openAgent, sharedHero, toldTo } from './agent-thread.js';

const hero = sharedHero({ slack: { profiles: { UMEMBER: { is_restricted: true } } } });

const newest = (thread) => hero.slack.thread(thread.card).at(-1);
const interrupters = (thread) =>
  thread.replies().filter((message) => hero.slack.buttonsOf(message).includes('Interrupt'));
/** Resolves once the progress line is the newest message, and the only one. */
const progressIsLast = (thread, wanted) =>
  thread.waitFor(`${wanted} last`, () => {
    const [line, ...others] = interrupters(thread);
    return line === newest(thread) && others.length === 0 && wanted.test(hero.slack.textOf(line)) && line;
  });
const home = async (wanted) => {
  hero.slack.openHome('UOWNER');
  const text = () => hero.slack.textOf(hero.slack.homeOf('UOWNER') ?? {});
  await until(
    () => `${wanted} in ${text()}`,
    () => wanted.test(text()),
  );
};

describe.each(AGENTS)('%s', (agent) => {
  let thread;
  beforeAll(async () => {
    thread = await openAgent(hero, `${agent} app`);
  });
  beforeEach(() => thread.skip());

  it('names the file in the notification of a change', async () => {
    thread.prompt({ write: { path: join(hero.repo, `${agent}-notes.txt`), content: 'notes' } });
    const card = await thread.button('Deny');
    expect(card.text).toContain(`${agent}-notes.txt`);
    await thread.click('Deny');
    await thread.reaches('idle');
  });

  it('names the command in the notification, drops a bare yes, and denies with the held replies', async () => {
    thread.prompt({ run: `touch ${agent}-old` }, { say: 'Understood.' });
    const card = await thread.button('Deny');
    expect(card.text).toMatch(new RegExp(`^<@UOWNER> Run a command: touch ${agent}-old`));

    thread.say('Yes please!');
    await thread.sees('Use the buttons on its card');
    const reply = thread.say(' /tmp no, use the other folder');
    await thread.sees('gives the agent your message as the reason');
    await hero.restart();
    await thread.click('Deny');
    // Codex takes a reason as a message, which the scripted model answers by itself.
    await thread.finishes(/Understood|You said: +\/tmp no/);

    const call = hero.model.turns.at(-1);
    expect(`${lastResults(hero)} ${call.prompt}`).toContain('no, use the other folder');
    expect(hero.slack.textOf(card)).toContain('no, use the other folder');
    await thread.waitFor('a reaction', () => hero.slack.reactionsOf(reply).includes('eyes'));
    const sent = JSON.stringify((await thread.chat()).body);
    expect(sent.match(/(?<!You said: +\/tmp )no, use the other folder/g)).toHaveLength(1);
    expect(sent).not.toContain('Yes please');
    expect(thread.exists(`${agent}-old`)).toBe(false);
  });

  it("drops a bare yes that comes with other people's words, and answers privately of another session", async () => {
    thread.prompt({ run: `touch ${agent}-quoted` });
    await thread.button('Deny');
    const engine = connectEngine(hero.paths.controlSocket);
    const caller = (traceId) => ({
      actor: { via: 'slack', id: 'UOWNER' },
      traceId: `${agent}-${traceId}`,
      sessionId: thread.id,
    });
    const reply = await engine.run({
      caller: { ...caller('yes'), attachments: [], earlier: [] },
      reply: 'yes',
    });
    expect(reply.text).toContain('that reply was dropped');
    await thread.click('Deny');
    await thread.reaches('idle');

    const { id } = (await hero.ask('start', { runtime: 'shell', repo: 'app' })).data;
    expect((await engine.run({ caller: caller('other'), reply: `!status ${id}` })).isPrivate).toBe(true);
    expect((await engine.run({ caller: caller('own'), reply: '!status' })).isPrivate).toBeUndefined();
    await hero.ask('end', { session: id });
  });

  it('calls the owner to a closing question, which counts as needing them until they reply', async () => {
    thread.prompt({ say: 'There are two databases.\n\nWhich one should I use?\n1. MySQL\n2. SQLite' });
    const call = await thread.sees('Waiting for your answer');
    expect(hero.slack.pings(call)).toEqual(['UOWNER']);
    expect(call.text).toContain('Which one should I use?');
    await home(/Needs you[\s\S]*Waiting for your answer/);

    await thread.chat('yes');
    expect((await hero.session(thread.id)).awaitsReply).toBe(false);
    expect(thread.having('Waiting for your answer')).toHaveLength(1);
  });
});

it('keeps the progress line below an answer and a reply, and its button interrupts only that turn', async () => {
  const thread = await openAgent(hero, 'claude app --profile autonomous');
  const held = gate();
  thread.prompt([{ say: 'Building now.' }, { run: 'sleep 300' }]);
  await thread.sees('Building now.');
  await progressIsLast(thread, /Bash: sleep 300 · 1 step · \d+ s/);
  thread.say('!status');
  await thread.sees('is running');
  const line = await progressIsLast(thread, /sleep 300/);
  const stale = structuredClone(line);

  await hero.slack.click({ message: line, label: 'Interrupt' });
  await thread.finishes('Interrupted');
  await thread.waitFor('the button to go', () => interrupters(thread).length === 0);

  thread.prompt({ stream: ['One.\n', 'Two.\n'], gate: held });
  await held.reached;
  await progressIsLast(thread, /Writing|Thinking/);
  await hero.slack.click({ message: stale, label: 'Interrupt', stale: true });
  await until('a private word', () => toldTo(hero, 'UOWNER').includes('That turn has ended already'));
  held.open();
  await thread.finishes('Two.');
  await thread.waitFor('the line to go', () => thread.having('⏳').length === 0);
});

describe('a shell', () => {
  let thread;
  beforeAll(async () => {
    thread = await openAgent(hero, 'shell app');
  });
  beforeEach(() => thread.skip());

  it('shows how long a command has run, across a restart too', async () => {
    thread.say('echo begun-$((1+1)); sleep 300');
    const line = await progressIsLast(thread, /Running sleep · \d+ s/);
    await hero.restart();
    const shown = hero.slack.textOf(line);
    await thread.waitFor('the clock to move', () => hero.slack.textOf(line) !== shown);
    await hero.slack.click({ message: line, label: 'Interrupt' });
    await thread.finishes('Interrupted');
    await thread.waitFor('the line to go', () => interrupters(thread).length === 0);
  });

  it('commits through vim with replies, `!type` and the buttons of its screen', async () => {
    writeFileSync(join(hero.repo, 'new.txt'), 'new\n');
    thread.say('git add new.txt && GIT_EDITOR=vi git commit');
    const screen = await thread.button('Escape');
    expect(hero.slack.buttonsOf(screen)).toEqual([
      'Escape',
      'Enter',
      'Up',
      'Down',
      'Left',
      'Right',
      'Ctrl-C',
    ]);
    const stale = structuredClone(screen);

    thread.say('!type iAdd a file');
    const typed = await thread.sees(/^(```\n)?Add a file/m);
    await hero.slack.click({ message: typed, label: 'Escape' });
    await thread.waitFor('insert mode to end', () => !hero.slack.textOf(typed).includes('INSERT'));
    expect(newest(thread)).toBe(typed);
    // This key changes nothing on the screen.
    thread.say('!key Escape');
    await thread.waitFor(
      'the keys to come back',
      () => newest(thread) !== typed && hero.slack.buttonsOf(newest(thread)).includes('Enter'),
    );
    thread.say(':wq');
    await thread.finishes('1 file changed');
    expect(execFileSync('git', ['log', '-1', '--format=%B'], { cwd: hero.repo }).toString().trim()).toBe(
      'Add a file',
    );
    await thread.waitFor(
      'the keys to go',
      () => !thread.replies().some((each) => hero.slack.buttonsOf(each).includes('Enter')),
    );

    await hero.slack.click({ message: stale, label: 'Enter', stale: true });
    await until('a private word', () => toldTo(hero, 'UOWNER').includes('That program has ended'));
    thread.say('!type rm -f new.txt');
    await thread.sees('No program is running');
  });

  it('needs its owner while a command waits at a question, and takes a bare y for it', async () => {
    thread.say('read -p "Overwrite all? [y/N] " reply; echo "got-$reply"');
    const call = await thread.sees('Waiting for your answer');
    expect(call.text).toBe('<@UOWNER> Overwrite all? [y/N]');
    await home(/Needs you[\s\S]*shell[\s\S]*Waiting for your answer/);
    await hero.restart();
    expect((await hero.cli('sessions')).stdout.split('\n')[0]).toMatch(
      new RegExp(`^${thread.id} .* running, needs you`),
    );

    thread.say('y');
    await thread.finishes('got-y');
    expect(thread.having('Waiting for your answer')).toHaveLength(1);
    expect((await hero.session(thread.id)).awaitsReply).toBe(false);
  });

  it('still needs its owner after a reply to a password prompt was refused', async () => {
    thread.say('read -sp "Password: " secret');
    await thread.sees('Waiting for your answer');
    thread.say('hunter2');
    await thread.sees('does not pass those on');
    await until('it to need its owner', async () => (await hero.session(thread.id)).awaitsReply);
    thread.say('!interrupt');
    await thread.finishes('Interrupted');
  });

  it('no longer needs anyone when the command goes on by itself', async () => {
    thread.say('read -t 3 -p "Name: "; echo; echo going-on; sleep 300');
    await thread.sees('Waiting for your answer');
    await progressIsLast(thread, /Running sleep/);
    expect((await hero.session(thread.id)).awaitsReply).toBe(false);
  });

  it('does not run `yes` for a yes to its own confirmation', async () => {
    await thread.reaches('idle');
    thread.say('mkfs.ext4 no-such-file');
    await thread.button('Deny');
    thread.say('yes');
    await thread.sees('that reply was dropped');
    await thread.click('Deny');
    await thread.sees('It was denied');
    expect((await hero.session(thread.id)).waiting).toBe(0);
  });
});

it('types into no dialog of an agent', async () => {
  const [{ id }] = await hero.sessions();
  await expect(hero.ask('type', { session: id, text: '1' })).rejects.toThrow('is for a shell');
});

describe('finding a session again', () => {
  const search = async (words, user) => {
    const { ack, replies } = await hero.slack.slash({ text: `sessions ${words}`, user });
    return JSON.stringify(ack?.blocks ? ack : await until('the list', () => replies[0]));
  };

  it('has a title from its first prompt, which `!title` changes everywhere', async () => {
    const thread = await openAgent(hero, 'shell app echo kumquat-$((6*7))');
    await thread.waitFor('the title', () => hero.slack.textOf(thread.card).includes('echo kumquat-$((6*7))'));
    thread.say('!title “Fix <!channel> & the quince”');
    await thread.waitFor('the new title', () =>
      hero.slack.textOf(thread.card).includes('Fix <!channel> & the quince'),
    );
    expect(hero.slack.pings(thread.card)).not.toContain('channel');
    await home(/Fix <!channel> & the quince/);
    expect((await hero.cli('sessions')).stdout).toContain('Fix <!channel> & the quince');

    const link = `https://hero-test.slack.com/archives/${thread.card.channel}/p${thread.card.ts.replace('.', '')}`;
    expect(await search('QUINCE fix')).toContain(link);
    await until('the index', async () => (await search('kumquat-42')).includes(link));
    const found = JSON.parse((await hero.cli('sessions', 'kumquat-42', '--json')).stdout);
    expect(found).toMatchObject([
      { id: thread.id, url: link, excerpt: expect.stringContaining('kumquat-42') },
    ]);
  });

  it('shows a member nothing from threads that they cannot read', async () => {
    const { slack } = hero;
    const channels = {
      direct: slack.dm(),
      closed: slack.createChannel({ name: 'closed', private: true, members: ['UOWNER'] }),
      // A guest account cannot open a public channel that it is not in.
      unjoined: slack.createChannel({ name: 'unjoined', members: ['UOWNER'] }),
      joined: slack.createChannel({ name: 'joined', private: true }),
    };
    const threads = {};
    for (const [name, channel] of Object.entries(channels))
      threads[name] = await hero.open(`shell app echo medlar ${name}word`, { channel });
    await until('the index', async () => (await hero.ask('sessions', { words: 'medlar' })).data.length === 4);

    for (const text of [await search('medlar', 'UMEMBER'), await search('', 'UMEMBER')]) {
      expect(text).toContain('medlar joinedword');
      expect(text).not.toMatch(/(direct|closed|unjoined)word/);
    }
    expect(await search('closedword', 'UMEMBER')).toContain('No session');
    const status = await slack.slash({ text: `status ${threads.closed.id}`, user: 'UMEMBER' });
    expect(JSON.stringify(status)).not.toContain('closedword');

    // In a thread, the list is for its caller alone.
    threads.joined.say('!sessions medlar');
    await until('a private list', () => toldTo(hero, 'UOWNER').includes('closedword'));
    expect(threads.joined.text()).not.toContain('closedword');
  });
});

it('speaks plainly of a slip, a stop, an invitation and an end, and groups its help', async () => {
  const { slack } = hero;
  const answer = async (text) => slack.textOf((await slack.slash({ text })).ack);
  expect(await answer('start ap')).toContain('There is no repo `ap`. Did you mean `start claude app`?');
  expect(await answer('start cluade app')).toContain('Did you mean `claude`?');
  expect(await answer('start shell apq')).toContain('Did you mean `app`?');
  expect(await answer('help push')).toMatch(/^`!push .*\n`--force`/);

  const thread = await openAgent(hero, 'claude app');
  thread.say('!help');
  expect(slack.textOf(await thread.sees('these are commands'))).toMatch(
    /\n\nLook:\n`!status`[\s\S]*\n\nShip:\n`!push/,
  );
  thread.say('!invite <@UMEMBER>');
  expect(slack.pings(await thread.sees('may now send prompts'))).toEqual(['UMEMBER']);
  thread.say('!stauts');
  await thread.sees('Did you mean `!status`?');
  thread.say('!stop');
  await thread.waitFor('the card', () => slack.textOf(thread.card).includes('*stopped*'));
  thread.say('!end');
  expect(slack.textOf(await thread.sees('has ended'))).toBe(
    'This session has ended. `/hero start` opens a new one.',
  );
  const [, head] = await thread.waitFor('the hash', () => /--head (\w{64})/.exec(slack.textOf(thread.card)));
  expect((await hero.cli('audit', 'verify', '--head', head)).code).toBe(0);
});
