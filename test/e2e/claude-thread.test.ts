import { execFileSync } from 'node:child_process';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { startHero } from '../support/hero.js';
import { until } from '../support/until.js';

let hero: Awaited<ReturnType<typeof startHero>>;
let thread: Awaited<ReturnType<typeof hero.open>>;

beforeAll(async () => {
  hero = await startHero();
  thread = await hero.open('claude app');
});
afterAll(async () => {
  await hero.close();
  expect(hero.slack.violations).toEqual([]);
});

const tmux = (...args) => execFileSync('tmux', ['-S', hero.paths.tmuxSocket, ...args], { encoding: 'utf8' });

/** The prompts that reach the model for these replies. */
async function promptsFor(replies, options = {}) {
  const before = hero.model.prompts.length;
  for (const text of replies) {
    const message = thread.say(text, options);
    await until(
      () => `an answer in:\n${thread.render()}`,
      () =>
        thread.replies().some((reply) => reply.ts > message.ts && /You said/.test(hero.slack.textOf(reply))),
      60_000,
    );
    await thread.reaches('idle');
  }
  return hero.model.prompts.slice(before);
}

it('makes one prompt of a reply of two lines', async () => {
  expect(await promptsFor(['alpha\nbeta'])).toEqual(['alpha\nbeta']);
});

it("passes on unchanged what tmux could take for its own, and a phone's punctuation", async () => {
  const replies = ['SELECT 1;', ';', '-n x', 'say “this” — or that'];
  expect(await promptsFor(replies)).toEqual(replies);
});

it("undoes Slack's entities and links", async () => {
  const wire = ['a &amp;&amp; b &gt; c &amp;lt;', 'cat <http://setup.py|setup.py>'];
  expect(await promptsFor(wire, { raw: true })).toEqual(['a && b > c &lt;', 'cat setup.py']);
});

it('submits only the reply when someone has half typed a prompt, and keeps their draft', async () => {
  const { paneId } = await thread.pane();
  const screen = () => tmux('capture-pane', '-p', '-t', paneId);
  tmux('send-keys', '-t', paneId, '-l', 'half a thought');
  await expect.poll(screen).toContain('half a thought');

  expect(await promptsFor(['from the phone'])).toEqual(['from the phone']);
  await expect.poll(screen).toMatch(/You said: from the phone[\s\S]*half a thought/);
  tmux('send-keys', '-t', paneId, 'C-u');
  await expect.poll(screen).not.toContain('half a thought');
});

it('delivers a reply of two lines to a pane in copy mode', async () => {
  tmux('copy-mode', '-t', (await thread.pane()).paneId);
  expect(await promptsFor(['copy\nmode'])).toEqual(['copy\nmode']);
});

it('keeps a long code block intact across messages, with its fences balanced in each', async () => {
  const code = Array.from({ length: 450 }, (_, n) => `def f${n}(*args, **kw): return _x_  # note`);
  hero.model.on('write the module', {
    say: `Here:\n\n\`\`\`python\n${code.join('\n')}\n\`\`\`\n\nThat is all.`,
  });
  const { ts } = thread.say('write the module');
  await thread.sees('That is all.');
  await thread.reaches('idle');

  const parts = () =>
    thread
      .replies()
      .filter((reply) => reply.ts > ts)
      .map(hero.slack.textOf);
  const fenced = (part) => [...part.matchAll(/^```python\n([\s\S]*?)\n```$/gm)].map((match) => match[1]);
  await expect.poll(() => parts().flatMap(fenced).join('\n')).toBe(code.join('\n'));
  expect(parts().length).toBeGreaterThan(1);
  for (const part of parts()) expect(part.match(/^```/gm)).toHaveLength(2 * fenced(part).length);
});

it('lets no answer ping anyone', async () => {
  hero.model.on('call everyone', {
    say: 'Hey <!channel> <@UMEMBER> @here\n\n```\n<!everyone>\n```\n\nCalled.',
  });
  thread.say('call everyone');
  await thread.sees('Called.');
  await thread.reaches('idle');
  expect(thread.replies().flatMap(hero.slack.pings)).toEqual([]);
});

it('takes a reply to a dead pane into the same conversation, or says that it may not have', async () => {
  const { pid } = await thread.pane();
  const server = tmux('display-message', '-p', '#{pid}');
  process.kill(pid, 'SIGKILL');
  await until('the pane to die', async () => {
    const pane = await thread.pane();
    return !pane || pane.dead || pane.pid !== pid;
  });
  thread.say('are you there');
  await thread.sees(/You said: are you there|Delivery is uncertain/);
  await thread.reaches('idle');

  await promptsFor(['and now']);
  expect(hero.model.turns.at(-1).prompts).toContain('alpha\nbeta');
  expect(tmux('display-message', '-p', '#{pid}')).toBe(server);
});
