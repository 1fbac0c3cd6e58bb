import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

let hero: Awaited<ReturnType<typeof startHero>>;

beforeAll(async () => {
  hero = await startHero();
});
afterAll(async () => {
  await hero.close();
  expect(hero.slack.violations).toEqual([]);
});

const tmux = (...args) => execFileSync('tmux', ['-S', hero.paths.tmuxSocket, ...args], { encoding: 'utf8' });
const filesOf = (thread) => hero.slack.files.filter((file) => file.thread_ts === thread.card.ts);
const numbers = (count) => Array.from({ length: count }, (_, index) => `${index + 1}`);

/** The thread's pane, as someone at the terminal has it. */
async function terminalOf(thread) {
  const { paneId } = await thread.pane();
  const screen = () => tmux('capture-pane', '-p', '-t', paneId).trimEnd();
  return {
    paneId,
    type: (...keys) => tmux('send-keys', '-t', paneId, ...keys),
    shows: (pattern) => expect.poll(screen).toMatch(pattern),
  };
}

it('answers a quick command with one message and a reaction, and shows a failure', async () => {
  const thread = await hero.open('shell app');
  const message = thread.say("printf '\\033[31mred\\033[0m 日本語\\n10%%\\r100%%\\n'");
  await thread.sees('100%');
  await expect.poll(() => hero.slack.reactionsOf(message)).toEqual(['eyes']);
  expect(thread.replies().map(hero.slack.textOf)).toEqual(['```\nred 日本語\n100%\n```']);

  thread.say('(exit 7)');
  await thread.sees('exit code 7');
});

it('delivers replies that are sent while it is still starting, in order', async () => {
  const thread = await hero.open('shell app echo first > order', { ready: false });
  thread.say('echo second >> order');
  thread.say('cat order');
  await thread.sees('first\nsecond');
});

it('says "Done" once for a burst of silent commands', async () => {
  const thread = await hero.open('shell app');
  thread.say('!pause');
  await thread.reaches('paused');
  for (const command of ['mkdir burst', 'cd burst', 'export A=1', 'touch last']) thread.say(command);
  thread.say('!resume');
  await until('the last command', () => existsSync(join(hero.repo, 'burst/last')));
  await thread.sees('Done');
  thread.say('echo end-$A');
  await thread.sees('end-1');
  expect(thread.text().match(/Done/g)).toHaveLength(1);
});

it('blames only the user’s own text for an unclosed quote', async () => {
  const thread = await hero.open('shell app');
  thread.say('echo "unclosed');
  await thread.sees('exit code');
  expect(thread.text()).toContain('unexpected EOF');
  expect(thread.text()).not.toContain('}');
});

it('posts what fits in three messages as messages only', async () => {
  const thread = await hero.open('shell app');
  thread.say('seq 2000');
  await thread.sees('\n2000\n');
  expect(thread.text().match(/\d+/g)).toEqual(numbers(2000));
  expect(thread.replies().length).toBeLessThanOrEqual(3);
  expect(filesOf(thread)).toEqual([]);
});

it('gives 200,000 lines as an excerpt, and all of them in a file', async () => {
  const thread = await hero.open('shell app');
  thread.say('seq 200000');
  const file = await until('the file', () => filesOf(thread)[0], 60_000);
  expect(file.content === `${numbers(200_000).join('\n')}\n`).toBe(true);
  await thread.sees('(200,000 lines, 1.3 MB) is in the file below');
  expect(thread.text()).toMatch(/^```\n1\n2\n[\s\S]*\n199999\n200000\n```/);
  expect(thread.replies().length).toBeLessThanOrEqual(4);
});

it('holds a conversation with a REPL, and says once who is listening', async () => {
  const thread = await hero.open('shell app');
  thread.say('node');
  await thread.sees('Welcome to Node.js');
  thread.say('const six = 6');
  await thread.sees('undefined');
  // The note is only for a program that has run for a while.
  await until('the note', async () => {
    const answers = () => thread.text().split('\n42').length;
    const before = answers();
    thread.say('six * 7');
    await until('the answer', () => answers() > before);
    return thread.text().includes('Sent to node, which is still running');
  });
  thread.say('process.exit(4)');
  await thread.sees('exit code 4');
  expect(thread.text().match(/Sent to node/g)).toHaveLength(1);
});

it('shows a y/n prompt that has no newline, and takes the answer', async () => {
  const thread = await hero.open('shell app');
  thread.say('read -p "Go on? [y/n] " answer; echo "got $answer"');
  await thread.sees('Go on? [y/n]');
  thread.say('y');
  await thread.sees('got y');
});

it('shows a full-screen program as a screen, and again below each key', async () => {
  const thread = await hero.open('shell app');
  thread.say('seq 500 > long; less long');
  await thread.sees(/\n1\n2\n.*A full-screen program/s);
  const key = thread.say('!key End');
  const screen = await thread.sees(/\n499\n500\n.*A full-screen program/s);
  expect(screen.ts > key.ts).toBe(true);
  thread.say('!key q');
  await thread.sees(/^✓ Done$/m);
  expect(thread.text().match(/\n(1\n2|499\n500)\n/g)).toHaveLength(2);
  // Once the program has ended, its screens offer no keys.
  await expect.poll(() => thread.replies().flatMap(hero.slack.buttonsOf)).not.toContain('Escape');
});

it('lets no output ping anyone or leave its code block', async () => {
  const thread = await hero.open('shell app');
  const lines = ['<!channel> <!here> <@UMEMBER> @everyone', '```', '<http://a.example|b> *c* &amp;'];
  thread.say(`echo ${Buffer.from(`${lines.join('\n')}\n`).toString('base64')} | base64 -d`);
  const message = await thread.sees('&amp;');
  expect(hero.slack.textOf(message)).toBe(['```', ...lines, '```'].join('\n'));
  expect(message.blocks.map(({ type }) => type)).toEqual(['rich_text']);
  expect(thread.replies().flatMap(hero.slack.pings)).toEqual([]);
});

it('runs only the reply when someone has half typed a command, and keeps theirs', async () => {
  const thread = await hero.open('shell app');
  const terminal = await terminalOf(thread);
  terminal.type('touch half-typed');
  await terminal.shows(/touch half-typed$/);
  thread.say('echo reply-$((1))');
  await thread.sees('reply-1');
  expect(existsSync(join(hero.repo, 'half-typed'))).toBe(false);

  // The bash of macOS cannot put a line back by itself.
  if (process.platform === 'darwin') terminal.type('C-y');
  await terminal.shows(/reply-1\n.*touch half-typed$/);
  terminal.type('Enter');
  await thread.sees(/Typed at the terminal\s+> touch half-typed/);
});

it('keeps a list of completions at the terminal out of the thread', async () => {
  const thread = await hero.open('shell app');
  thread.say('touch fruit-apple fruit-apricot');
  await thread.sees('Done');
  const terminal = await terminalOf(thread);
  terminal.type('ls fruit-ap', 'Tab', 'Tab');
  await terminal.shows(/fruit-apple +fruit-apricot\n.*ls fruit-ap$/);
  thread.say('echo after-$((1))');
  await thread.sees('after-1');
  expect(thread.text()).not.toContain('fruit');
});

it('delivers a reply to a pane in copy mode', async () => {
  const thread = await hero.open('shell app');
  tmux('copy-mode', '-t', (await terminalOf(thread)).paneId);
  thread.say('echo copied-$((1))');
  await thread.sees('copied-1');
});

it('runs a reply to a dead pane once in a fresh shell, or says that it may not have', async () => {
  const thread = await hero.open('shell app');
  const { pid } = await thread.pane();
  const server = tmux('display-message', '-p', '#{pid}');
  process.kill(pid, 'SIGKILL');
  await until('the pane to die', async () => {
    const pane = await thread.pane();
    return !pane || pane.dead || pane.pid !== pid;
  });
  thread.say('echo ran >> after-death');
  await thread.sees('Starting a fresh shell');
  thread.say('echo alive-$((1)) | tee -a after-death');
  await thread.sees('alive-1');

  const told = thread.text().includes('Delivery is uncertain');
  expect(readFileSync(join(hero.repo, 'after-death'), 'utf8')).toBe(told ? 'alive-1\n' : 'ran\nalive-1\n');
  expect(tmux('display-message', '-p', '#{pid}')).toBe(server);
});

it('does not call `exit` an interruption, and starts afresh on the next reply', async () => {
  const thread = await hero.open('shell app');
  thread.say('exit 3');
  await thread.sees('Reply to start a fresh shell');
  expect(thread.text()).not.toContain('Interrupted');
  thread.say('echo fresh-$((1))');
  await thread.sees('fresh-1');
});

it('audits the Slack input, its dispatch and the post of its output, with time and actor', async () => {
  const thread = await hero.open('shell app');
  const message = thread.say('echo audited-$((1))', { user: 'UOWNER' });
  await thread.sees('audited-1');
  const lines = async () =>
    (await hero.cli('audit', '--session', thread.id)).stdout
      .split('\n')
      .filter((line) => line.includes(`[slack:${message.channel}:${message.ts}]`))
      .join('\n');
  await expect.poll(lines).toMatch(/\dZ +\w+ +hero:daemon +slack\.sent +method=chat\.postMessage/);
  expect(await lines()).toMatch(
    /\dZ +\w+ +slack:UOWNER +slack\.received .*echo audited[\s\S]*\dZ +\w+ +slack:UOWNER +input\.dispatched/,
  );
});
