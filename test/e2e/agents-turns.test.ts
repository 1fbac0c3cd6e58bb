import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { gate } from '../support/model/index.js';
import { AGENTS, openAgent, sharedHero } from './agent-thread.js';

describe.each(AGENTS)('%s in a thread', (agent) => {
  const hero = sharedHero({ toml: '[defaults]\nallowed_tools = ["Bash"]\nprofile = "autonomous"\n' });
  let thread: Awaited<ReturnType<typeof openAgent>>;

  beforeAll(async () => {
    hero.model.on('first words', { say: 'Hello.' });
    thread = await openAgent(hero, `${agent} app first words`);
  });
  afterEach(() => thread.skip());

  const waitsFor = (file) => ({ run: `until [ -e ${file} ]; do sleep 0.1; done` });
  const create = (file) => writeFileSync(join(hero.repo, file), '');

  it('answers a quick prompt with a reaction and one message', async () => {
    await thread.finishes('Hello.');
    await thread.skip();
    const message = thread.prompt({ say: 'Quick.' });
    await thread.finishes('Quick.');

    await expect.poll(() => hero.slack.reactionsOf(message)).toEqual(['eyes']);
    expect(thread.text()).toBe('Quick.');
  });

  it('shows an answer as it is written, in one message, and keeps replies meanwhile in order', async () => {
    const held = gate();
    thread.prompt({ stream: ['First half.\n\n', 'Second half.'], gate: held });
    const message = await thread.sees('First half.');
    const replies = ['one', 'two', 'three'].map((word) => thread.say(`meanwhile ${word}`));
    await expect.poll(() => hero.slack.reactionsOf(replies[0])).toEqual(['eyes']);
    held.open();
    await thread.finishes('meanwhile three');

    expect(hero.slack.textOf(message)).toBe('First half.\n\nSecond half.');
    expect(thread.having('First half.')).toHaveLength(1);
    expect(hero.model.prompts.join().match(/(?<=meanwhile )\w+/g)).toEqual(['one', 'two', 'three']);
  });

  it('keeps tool activity to one line, edited in place', async () => {
    thread.prompt(waitsFor('step-1'), waitsFor('step-2'));
    const line = await thread.sees(/⏳.*step-1/);
    create('step-1');
    expect(await thread.sees(/⏳.*step-2/)).toBe(line);
    create('step-2');
    await thread.finishes();

    expect(await thread.sees('2 steps in')).toBe(line);
    expect(thread.replies()).toHaveLength(2);
  });

  it('lists each step with its output after `!verbose`', async () => {
    thread.say('!verbose');
    thread.prompt({ run: 'cat README.md' }, { run: 'ls nowhere' });
    await thread.finishes();
    await thread.sees(/✓.*cat README.md\n```\n# App/);
    await thread.sees(/✗.*ls nowhere/);
    thread.say('!verbose off');
    await thread.sees('one progress line');
  });

  it('splits a long answer between lines, with its code and table intact', async () => {
    const code = Array.from({ length: 500 }, (_, n) => `def f${n}(**kw): return kw  # note ${n}`);
    const table = '| name | size |\n| --- | --- |\n| a | 1 |';
    thread.prompt({ say: `# Report\n\n\`\`\`python\n${code.join('\n')}\n\`\`\`\n\n${table}\n\nThe end.` });
    await thread.finishes('The end.');

    const parts = thread.replies().map(hero.slack.textOf);
    expect(parts.length).toBeGreaterThan(1);
    for (const part of parts) expect((part.match(/^```/gm) ?? []).length % 2).toBe(0);
    expect(thread.text().match(/^def .*/gm)).toEqual(code);
    expect(thread.text()).toContain(table);
  });

  it('attaches an answer that is too long for three messages', async () => {
    const answer = Array.from({ length: 1500 }, (_, n) => `Paragraph ${n} of a very long answer.`).join(
      '\n\n',
    );
    thread.prompt({ say: answer });
    expect((await thread.file('answer.md')).content).toBe(answer);
    await thread.finishes('Paragraph 1499');
  });

  it('takes as prose what the terminal would run', async () => {
    for (const text of ['!touch marker', '/clear', 'exit', 'ends in \\']) {
      hero.model.on(text, { say: `Read ${text.length}.` });
      thread.say(`!send ${text}`);
      await thread.finishes(`Read ${text.length}.`);
    }
    const { prompts } = await thread.chat('alpha\nbeta');
    expect(prompts.at(-1).trim()).toBe('alpha\nbeta');
    expect(prompts.join()).toContain('first words');
    expect(thread.exists('marker')).toBe(false);
  });

  it('stops at once on `!interrupt`, and keeps what was written', async () => {
    const held = gate();
    thread.prompt({ stream: ['So far.\n\n', 'Never seen.'], gate: held });
    await thread.sees('So far.');
    thread.say('!interrupt');
    await thread.finishes('Interrupted');
    held.open();

    await thread.chat();
    expect(thread.having('So far.')).toHaveLength(1);
    expect(thread.text()).not.toContain('Never seen.');
  });

  it('shows a prompt typed at the terminal as such, with its answer', async () => {
    await thread.type('from the keyboard');
    await thread.sees('Typed at the terminal\n> from the keyboard');
    await thread.finishes('You said: from the keyboard');
  });

  it('shows and switches the model, and gives the usage', async () => {
    const name = { claude: 'haiku', codex: 'gpt-6.2-sol' }[agent];
    const before = (await thread.chat()).model;
    thread.say('!model');
    await thread.sees(`This session uses \`${before}`);
    thread.say(`!model ${name}`);
    const call = await thread.chat();
    expect(before).not.toContain(name);
    expect(call.model).toContain(name);
    expect(call.prompts.join()).toContain('first words');

    await expect.poll(() => hero.slack.textOf(thread.card)).toContain(name);
    thread.say('!status');
    const status = hero.slack.textOf(
      await thread.sees(/[1-9][\d,]+ tokens in, [1-9][\d,]* out · \d+% of context/),
    );
    expect(status.includes('cost $')).toBe(agent === 'claude');
  });

  it.each([
    [429, /rate limit.*Wait a minute/],
    [529, /overloaded.*`!model`/],
    [401, /login has expired.*Hero's machine/],
  ])('tells of an HTTP %i with the way out, and goes on', async (status, words) => {
    thread.prompt({ fail: status });
    expect(hero.slack.pings(await thread.sees(words))).toEqual(['UOWNER']);
    await thread.reaches('idle');
    thread.prompt({ say: 'Back.' });
    await thread.finishes('Back.');
  });

  it('revives the same conversation with a reply, after `!stop` and after an exit', async () => {
    thread.say('!stop');
    await thread.reaches('closed');
    expect((await thread.chat()).prompts.join()).toContain('first words');

    await thread.type('/exit');
    await thread.reaches('closed');
    expect((await thread.chat('touch revived')).prompts.join()).toContain('first words');
    expect(thread.exists('revived')).toBe(false);
  });

  it('goes on from a summary after `!compact`', async () => {
    thread.say('!compact');
    await thread.sees('Compacted');
    expect(hero.model.requests.findLast(({ kind }) => kind !== 'title').kind).toBe('compaction');
    expect(JSON.stringify((await thread.chat()).body)).toContain('A scripted summary');
  });

  it('keeps two sessions in one folder apart across `!clear`', async () => {
    const other = await openAgent(hero, `${agent} app`);
    const { model } = await other.chat('other before');
    expect(model).not.toBe((await thread.chat()).model);

    thread.say('!clear');
    const [mine, theirs] = await Promise.all([thread.chat('mine after'), other.chat('other after')]);
    expect(mine.prompts.map((prompt) => prompt.trim())).toEqual(['mine after']);
    expect(theirs.prompts).toHaveLength(2);
    expect(thread.text()).not.toContain('other');
    expect(other.text()).not.toContain('mine');
  });

  it('delivers what the agent says unprompted', async () => {
    // Claude Code takes a turn by itself when a background command ends, and Codex when it has a goal.
    const [start, finish] = {
      claude: [{ name: 'Bash', input: { command: waitsFor('later').run, run_in_background: true } }],
      codex: [
        { name: 'exec', input: 'text(await tools.goals__create_goal({ objective: "Finish the job" }))' },
        { name: 'exec', input: 'text(await tools.goals__update_goal({ status: "complete" }))' },
      ],
    }[agent];
    const script = [
      { tool: start },
      { say: 'Started.' },
      ...(finish ? [{ tool: finish }] : []),
      { say: 'The job has ended.' },
    ];
    const next = () => script.shift();
    hero.model.on('', next, next, next);
    thread.say('start the job');
    await thread.sees('Started.');
    create('later');

    await thread.finishes('The job has ended.');
    expect(thread.text()).not.toContain('Typed at the terminal');
  });
});
