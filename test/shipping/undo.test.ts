import { chmodSync, existsSync, lstatSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { until } from '../support/until.js';
import { sharedForge } from './forge.js';

const forge = sharedForge({
  prepare: (repo) => repo.commit({ 'a.txt': 'one\n', 'b.txt': 'one\n', '.gitignore': '*.log\n' }),
});

async function open(runtime = 'shell') {
  const thread = await forge.open(`${runtime} app --worktree --profile autonomous`);
  const summaries = () =>
    thread.replies().filter((message) => forge.hero.slack.buttonsOf(message).includes('Diff'));
  return {
    ...thread,
    read: (name) =>
      existsSync(join(thread.tree.path, name))
        ? readFileSync(join(thread.tree.path, name), 'utf8')
        : undefined,
    /** Resolves with the turn's summary. */
    turn(command) {
      const before = summaries().length;
      if (runtime === 'shell') thread.say(command);
      else thread.prompt({ run: command });
      return thread.waitFor('a summary', () => summaries()[before]);
    },
    async undo(command = '!undo', label = 'Undo') {
      const done = () => thread.having(/Put back \d|Brought back/).length;
      const before = done();
      const card = await thread.cardOf(command, label);
      await thread.click(label);
      await thread.waitFor('the outcome', () => done() > before);
      return card;
    },
  };
}

test("each turn's Diff button shows that turn, a path shows one file, and a large diff lists its files", async () => {
  const { slack } = forge.hero;
  const thread = await open();
  const first = await thread.turn('echo first >> a.txt');
  await thread.turn(
    "mkdir many; for n in $(seq 10 35); do seq 100 > many/$n.txt; done; echo second > 'My notes.txt'",
  );
  await slack.click({ message: first, label: 'Diff' });
  expect(slack.textOf(await thread.sees('`a.txt` changed (+1 −0) in that turn'))).not.toContain('second');

  thread.say('!diff “My notes.txt”');
  expect(slack.textOf(await thread.sees('+second'))).not.toContain('first');
  thread.say('!diff nowhere.txt');
  await thread.sees('Nothing has changed at `nowhere.txt`');

  thread.say('!diff');
  await thread.tap('More files');
  await thread.tap('many/35.txt');
  await thread.sees('`many/35.txt` changed (+100 −0) since');
  expect(
    (await forge.hero.cli('diff', thread.id, 'many', '--turn', '2')).stdout.match(/^diff /gm),
  ).toHaveLength(26);
});

test('undo puts back one turn after another, uncommitted and untracked files too, and can be taken back', async () => {
  const thread = await open();
  await thread.turn('echo two >> a.txt; echo untracked > u.txt');
  // What someone else did before the turn is not the turn's, even in a file that it changes.
  thread.tree.put('b.txt', 'by hand\n');
  await thread.turn(
    'echo more >> b.txt; rm u.txt; mkdir -p x/y; ln -s ../../a.txt x/y/link; chmod +x a.txt; echo kept > out.log',
  );

  await forge.hero.restart();
  expect(await thread.undo()).toMatch(/Changes 4 files.*cannot take back commits, pushes, ignored files/);
  expect(['b.txt', 'u.txt', 'x', 'out.log'].map(thread.read)).toEqual([
    'by hand\n',
    'untracked\n',
    undefined,
    'kept\n',
  ]);
  expect(lstatSync(join(thread.tree.path, 'a.txt')).mode & 0o100).toBe(0);
  await thread.undo();
  expect(['a.txt', 'u.txt'].map(thread.read)).toEqual(['one\n', undefined]);
  thread.say('!undo');
  await thread.told('Nothing to undo');

  await thread.undo('!undo --redo', 'Redo');
  expect((await forge.hero.cli('undo', thread.id, '--redo', '--yes')).code).toBe(0);
  expect(['x/y/link', 'b.txt', 'u.txt'].map(thread.read)).toEqual([
    'one\ntwo\n',
    'by hand\nmore\n',
    undefined,
  ]);
});

test('undo leaves alone what was edited since, before or after the card, and what it has no copy of', async () => {
  const thread = await open();
  await thread.turn('echo 2 | tee -a a.txt b.txt > c.txt; head -c 3000000 /dev/zero > big.bin');
  thread.tree.put('a.txt', 'theirs\n');
  expect(await thread.cardOf('!undo', 'Undo')).toMatch(
    /Changes 2 files.*edited since: `a\.txt`.*too large.*`big\.bin`/s,
  );
  thread.tree.put('b.txt', 'theirs too\n');
  await thread.click('Undo');
  await thread.sees('Nothing was changed, because');
  expect(thread.read('c.txt')).toBe('2\n');

  await thread.click('Undo');
  await thread.sees('Put back 1 file');
  expect(['a.txt', 'b.txt', 'c.txt'].map(thread.read)).toEqual(['theirs\n', 'theirs too\n', undefined]);
  expect(thread.read('big.bin')).toHaveLength(3_000_000);

  thread.say('sleep 600');
  await thread.reaches('running');
  thread.say('!undo');
  await thread.told('A turn is running');
  await thread.skip();
});

test('undo deletes no file that was ignored before the turn, and keeps a private file private', async () => {
  const thread = await open();
  for (const name of ['edited.log', 'moved.log']) thread.tree.put(name, `precious ${name}\n`);
  chmodSync(join(thread.tree.path, 'a.txt'), 0o600);
  const madeAt = Date.now();
  await until("the file system's clock to move on", () => Date.now() > madeAt + 20);
  await thread.turn(
    'echo dist > .gitignore; sed -i.bak s/e/E/ edited.log; rm *.bak; mv moved.log moved.txt; mv b.txt c.txt; echo 2 >> a.txt',
  );
  expect(await thread.undo()).toMatch(
    /It deletes `c\.txt`\..*ignored before it: `edited\.log`, `moved\.txt`/s,
  );
  expect(['edited.log', 'moved.txt', 'b.txt'].map(thread.read)).toEqual([
    'prEcious edited.log\n',
    'precious moved.log\n',
    'one\n',
  ]);
  expect(lstatSync(join(thread.tree.path, 'a.txt')).mode & 0o777).toBe(0o600);
});

test.each(['claude', 'codex'])('%s is told of an undo with the next prompt, once', async (agent) => {
  const { model } = forge.hero;
  const thread = await open(agent);
  await thread.turn('echo two >> a.txt');
  await thread.turn('echo two >> b.txt');
  await thread.undo();
  expect(['a.txt', 'b.txt'].map(thread.read)).toEqual(['one\ntwo\n', 'one\n']);
  await thread.chat();
  expect(model.prompts.at(-1)).toMatch(/the user undid one of your turns.*\["b\.txt"\]/);
  await thread.chat();
  expect(model.prompts.at(-1)).not.toContain('undid');
});
