import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeAll, describe, expect, it } from 'vitest';
import { gate } from '../support/model/index.js';
import { AGENTS, lastResults, openAgent, sharedHero, toldTo } from './agent-thread.js';

describe.each(AGENTS)('%s asks', (agent) => {
  const hero = sharedHero({ env: { HERO_HEARTBEAT_SECONDS: '1' } });
  let thread: Awaited<ReturnType<typeof openAgent>>;

  beforeAll(async () => {
    thread = await openAgent(hero, `${agent} app`);
  });
  afterEach(() => thread.skip());

  const lastCall = () => hero.model.turns.at(-1);

  it('runs a command on Allow, calls the owner to it, and says who allowed it', async () => {
    thread.prompt([{ say: 'On it.' }, { run: 'git init -q allowed' }]);
    const card = await thread.button('Allow');
    expect(hero.slack.buttonsOf(card)).toEqual(['Allow', 'Allow for session', 'Deny']);
    expect(hero.slack.textOf(card)).toContain('git init -q allowed');
    expect(hero.slack.pings(card)).toEqual(['UOWNER']);
    expect(thread.exists('allowed')).toBe(false);

    await thread.click('Allow');
    await thread.finishes();
    expect(thread.exists('allowed')).toBe(true);
    expect(hero.slack.textOf(card)).toMatch(/Allowed by @UOWNER/);
  });

  it('makes `hero send --wait` say how to answer, and wait on', async () => {
    hero.model.on('from the command line', { run: 'git init -q awaited' }, { say: 'It is there.' });
    const sending = hero.cli('send', '--wait', thread.id, 'from the command line');
    await thread.click('Allow');
    expect(await sending).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('It is there.'),
      stderr: expect.stringContaining(`\`hero attach ${thread.id}\``),
    });
    await thread.finishes('It is there.');
  });

  it('holds a typed reply, which approves nothing, and runs nothing on Deny', async () => {
    thread.prompt({ run: 'touch denied' });
    await thread.button('Deny');
    for (const text of ['no, use another folder', 'y', '!key Enter']) thread.say(text);
    await thread.sees('is held');
    await thread.sees('a key could approve it');

    await thread.click('Deny');
    await thread.sees('Denied by @UOWNER');
    await thread.sees('that reply was dropped');
    await thread.waitFor('the reason', () =>
      hero.model.requests.some(({ body }) => JSON.stringify(body).includes('no, use another folder')),
    );
    await thread.reaches('idle');
    expect(hero.model.prompts).not.toContain('y');
    expect(thread.exists('denied')).toBe(false);
  });

  it("lets no denial's reason overtake a reply that the agent has yet to read", async () => {
    const held = gate();
    thread.prompt([{ stream: ['Looking.\n\n', 'Now.'], gate: held }, { run: 'touch overtaken' }]);
    await held.reached;
    const early = thread.say('the early reply');
    await thread.waitFor('its receipt', () => hero.slack.reactionsOf(early).length > 0);
    held.open();
    await thread.button('Deny');
    thread.say('the late reply');
    expect(hero.slack.textOf(await thread.sees('is held'))).not.toContain('as the reason');
    await thread.click('Deny');

    const sent = () => hero.model.turns.map(({ body }) => JSON.stringify(body));
    const first = await thread.waitFor('the late reply', () =>
      sent().find((body) => body.includes('the late reply')),
    );
    expect(first).toMatch(/the early reply.*the late reply/);
    await thread.reaches('idle');
  });

  it('asks once for what is allowed for the session', async () => {
    thread.prompt({ run: 'git commit --allow-empty -m again' }, { run: 'git commit --allow-empty -m again' });
    await thread.click('Allow for session');
    await thread.finishes();

    expect(lastResults(hero).match(/\] again/g)).toHaveLength(2);
    expect(thread.having('Run a command')).toEqual(thread.having('Allowed for the session by'));
  });

  it('still allows that after a stop and a revival', async () => {
    const run = { run: 'git tag --force revived' };
    thread.prompt(run);
    await thread.click('Allow for session');
    await thread.finishes();
    execFileSync('git', ['tag', '--delete', 'revived'], { cwd: hero.repo });
    thread.say('!stop');
    await thread.reaches('closed');

    thread.prompt(run, { say: 'Tagged again.' });
    await thread.finishes('Tagged again.');
    expect(thread.exists('.git/refs/tags/revived')).toBe(true);
    expect(thread.having('Allowed for the session by')).toHaveLength(1);
  });

  it("keeps a turn's work and its approval in the trail of its prompt, not of a reply that was held", async () => {
    const prompt = thread.prompt({ run: 'touch credited' }, { say: 'Touched it.' });
    await thread.button('Allow');
    const held = thread.say('and one more thing');
    await thread.sees('is held');
    const trailOf = ({ channel, ts }) => hero.audit('--trail', `slack:${channel}:${ts}`);
    const kindsIn = (trail) => trail.map(({ kind }) => kind);
    expect(kindsIn(await trailOf(held))).not.toContain('step');

    await thread.click('Allow');
    await thread.finishes(/You said: and one more thing|Touched it\./);
    const trail = await trailOf(prompt);
    expect(kindsIn(trail)).toEqual(expect.arrayContaining(['step', 'request.opened', 'request.closed']));
    expect(JSON.stringify(trail.find(({ kind }) => kind === 'request.answered'))).toContain('UOWNER');
    expect(kindsIn(await trailOf(held)).filter((kind) => /^(step|request\.)/.test(kind))).toEqual([]);
  });

  it('attaches the whole of a long command and of a long diff', async () => {
    const lines = Array.from({ length: 400 }, (_, n) => `this is line ${n}`);
    const command = `touch ${lines
      .join(' ')
      .replaceAll(' ', '-')
      .match(/.{1,100}/g)
      .join(' ')}`;
    thread.prompt(
      { run: command },
      { write: { path: join(hero.repo, 'long.txt'), content: lines.join('\n') } },
    );

    expect(hero.slack.textOf(await thread.button('Deny'))).toContain('Only the start is shown');
    expect((await thread.file('request.txt')).content).toBe(command);
    await thread.click('Deny');
    expect((await thread.file('change.diff')).content).toContain(lines.map((line) => `+${line}`).join('\n'));
    await thread.click('Allow');
    await thread.finishes();
    expect(readFileSync(join(hero.repo, 'long.txt'), 'utf8').trim()).toBe(lines.join('\n'));
  });

  it('takes the first click, and a second answers no later request', async () => {
    thread.prompt({ run: 'touch first' }, { run: 'touch second' });
    const stale = structuredClone(await thread.button('Allow'));
    await thread.click('Deny');
    await thread.sees('touch second');
    await thread.button('Allow');

    await hero.slack.click({ message: stale, label: 'Allow', stale: true });
    await expect.poll(() => toldTo(hero, 'UOWNER')).toContain('already settled');
    await thread.click('Deny');
    await thread.finishes();
    expect(['first', 'second'].filter(thread.exists)).toEqual([]);
  });

  it('closes the card when the terminal answers first', async () => {
    thread.prompt({ run: 'touch by-key' });
    const card = await thread.button('Allow');
    await thread.shows(/1\. Yes/);
    // Claude Code ignores a key that comes just as its dialog opens.
    await thread.waitFor(
      'the key to be taken',
      async () => thread.exists('by-key') || void (await thread.press('Enter')),
    );

    await thread.sees('Answered at the terminal');
    await thread.finishes();
    expect(hero.slack.buttonsOf(card)).toEqual([]);
  });

  it('refuses and audits the click of a stranger, and of a member who does not own the session', async () => {
    thread.prompt({ run: 'touch by-stranger' });
    const message = await thread.button('Allow');
    for (const user of ['USTRANGER', 'UMEMBER']) {
      await hero.slack.click({ message, label: 'Allow', user });
      await expect.poll(() => toldTo(hero, user)).not.toBe('');
    }

    expect(await refusedAnswers()).toEqual(['USTRANGER', 'UMEMBER']);
    await thread.click('Deny');
    await thread.finishes();
    expect(thread.exists('by-stranger')).toBe(false);
  });

  it('takes one click for a single choice', async () => {
    thread.prompt({ ask: [{ question: 'Which database?', options: ['SQLite', 'Postgres'] }] });
    await thread.click('Postgres');
    await thread.finishes();

    expect(lastResults(hero)).toContain('Postgres');
    expect(lastResults(hero)).not.toContain('SQLite');
    expect(thread.text()).not.toContain('is held');
  });

  it('takes a form of choices and free text', async () => {
    // Codex has no questions that take several choices.
    const multiple = agent === 'claude';
    const systems = multiple ? ['Linux', 'BSD'] : ['BSD'];
    thread.prompt({
      ask: [
        { question: 'Which systems?', header: 'Systems', options: ['Linux', 'macOS', 'BSD'], multiple },
        { question: 'Which name?', header: 'Name', options: ['alpha', 'beta'] },
      ],
    });
    const message = await thread.button('Submit');
    await hero.slack.choose({
      message,
      field: 'choice-0-0',
      ...(multiple ? { options: systems } : { option: 'BSD' }),
    });
    await hero.slack.click({ message, label: 'Submit' });
    await expect.poll(() => toldTo(hero, 'UOWNER')).toContain('Answer "Which name?"');

    await thread.click('Submit', { values: { 'text-1': 'my own name' } });
    await thread.finishes();
    // Codex gives the answers as a map, in any order.
    for (const answer of [systems.join(', '), 'my own name']) expect(lastResults(hero)).toContain(answer);
  });

  /** Goes by what the CLI shows, not by what Hero believes. */
  const PLAN_MODE = { claude: /plan mode on/, codex: /Plan mode *(\(|$)/m }[agent];
  const showsNoPlanMode = () =>
    thread.shows({ test: (screen) => /[❯›]/.test(screen) && !PLAN_MODE.test(screen) });

  /** Claude Code has its model write the plan to a file that it names, and shows that file. */
  function proposing(plan) {
    const fileIn = ({ body }) =>
      JSON.stringify(body.messages)
        .match(/\/[\w/.-]+\/plans\/[\w-]+\.md/g)
        .at(-1);
    const write = (request) => ({ write: { path: fileIn(request), content: plan } });
    return agent === 'claude' ? [write, { plan }] : [{ plan }];
  }

  it('plans on `!plan`, takes feedback, and goes to work on approval', async () => {
    const revised = proposing('# Smaller plan\n\n1. One thing');
    hero.model.on('tidy the app', ...proposing('# Big plan\n\n1. Everything'), ...revised, {
      say: 'Working.',
    });
    // Codex passes on the feedback and the approval as prompts.
    hero.model.on('do less', ...revised);
    hero.model.on('Implement the plan.', { say: 'Working.' });
    thread.say('!plan tidy the app');
    await thread.sees('Plan mode is on');
    await thread.sees('Big plan');

    await thread.click('Send feedback', { values: { feedback: 'do less' } });
    await thread.sees('Smaller plan');
    expect(JSON.stringify(lastCall().body)).toContain('do less');
    await thread.click('Approve');
    await thread.finishes('Working.');
    await showsNoPlanMode();
  });

  it('runs a waiting plan in a fresh context on `!execute`', async () => {
    hero.model.on('plan the move', ...proposing('1. Move the files'));
    hero.model.on('Carry out this plan', { say: 'Moving.' });
    thread.say('!plan plan the move');
    const card = await thread.button('Approve');
    thread.say('!execute');
    await thread.finishes('Moving.');

    expect(lastCall().prompts).toEqual([expect.stringContaining('1. Move the files')]);
    expect(hero.slack.buttonsOf(card)).toEqual([]);
    await showsNoPlanMode();
  });

  it('keeps plan mode across `!model` and `!stop`, still asks in it, drops a plan on `!interrupt`, and leaves on `!plan off`', async () => {
    thread.say('!plan');
    thread.say(`!model ${{ claude: 'haiku', codex: 'gpt-6.2-sol' }[agent]}`);
    await thread.sees('now uses');
    thread.say('!stop');
    await thread.reaches('closed');

    await thread.chat();
    await thread.shows(PLAN_MODE);

    thread.prompt({ run: 'touch while-planning' }, ...proposing('1. Nothing much'));
    await thread.click('Deny');
    await thread.button('Approve');
    thread.say('!interrupt');
    await thread.sees('Withdrawn');
    thread.say('!plan off');
    await thread.sees('Plan mode is off');
    await showsNoPlanMode();
    expect((await thread.chat()).prompts.length).toBeGreaterThan(1);
  });

  it('lets nobody approve once the allowlist is empty', async () => {
    thread.prompt({ run: 'touch by-nobody' });
    const message = await thread.button('Allow');
    hero.env.HERO_ALLOWED_USERS = '';
    await hero.restart();
    await hero.slack.click({ message, label: 'Allow' });

    await expect.poll(() => toldTo(hero, 'UOWNER')).toContain('HERO_ALLOWED_USERS');
    expect(await refusedAnswers()).toContain('UOWNER');
    expect((await hero.session(thread.id)).requests).toHaveLength(1);
    expect(thread.exists('by-nobody')).toBe(false);
  });

  async function refusedAnswers() {
    return (await hero.audit())
      .filter(
        ({ event }) =>
          event.kind === 'command.refused' && event.verb === 'answer' && event.code === 'not_allowed',
      )
      .map(({ actor }) => actor.id);
  }
});
