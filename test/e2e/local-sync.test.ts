import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { DUMMY_TOKENS } from '../support/dummy-secrets.js';
import { startHero, threadOf } from '../support/hero.js';
import { gate } from '../support/model/index.js';
import { until } from '../support/until.js';
import { AGENTS, openAgent, toldTo } from './agent-thread.js';
import { localTerminals } from './local-terminal.js';

describe.each(AGENTS)('%s, started outside Hero', (agent) => {
  let hero;
  let terminals;
  let channel;
  let local;
  let thread;
  let folder;

  const toml = (more = '') => `[repos.app]\nchannel = "app"\n${more}`;
  const everything = () => hero.slack.messages(channel).map(hero.slack.render).join('\n');
  const times = (text, wanted) => text.split(wanted).length - 1;
  const lastCall = () => hero.model.turns.at(-1);

  async function threadWith(text) {
    const card = await until(
      () => `a thread with ${text} in:\n${everything()}\n${hero.log}`,
      () => hero.slack.messages(channel).find((root) => hero.slack.render(root).includes(text)),
    );
    return threadOf(hero, /session (\w{6})\)/.exec(card.text)[1], card);
  }

  async function configure(more) {
    const before = times(hero.log, 'Reloaded hero.toml');
    writeFileSync(join(hero.cwd, 'hero.toml'), toml(more));
    await until('the reload', () => times(hero.log, 'Reloaded hero.toml') > before);
  }

  beforeAll(async () => {
    hero = await startHero({ toml: toml(), start: false, env: { HERO_MAX_SESSIONS: '1' } });
    // Both CLIs keep their files somewhere other than the usual place.
    const { HOME } = hero.env;
    Object.assign(hero.env, { CLAUDE_CONFIG_DIR: join(HOME, 'one'), CODEX_HOME: join(HOME, 'other') });
    renameSync(join(HOME, '.claude'), hero.env.CLAUDE_CONFIG_DIR);
    renameSync(join(HOME, '.claude.json'), join(hero.env.CLAUDE_CONFIG_DIR, '.claude.json'));
    renameSync(join(HOME, '.codex'), hero.env.CODEX_HOME);

    folder = join(hero.root, 'shortcut');
    mkdirSync(join(hero.repo, 'web ui'));
    symlinkSync(join(hero.repo, 'web ui'), folder);
    writeFileSync(join(folder, 'notes.txt'), `token ${DUMMY_TOKENS.github}\n`);
    execFileSync('git', ['checkout', '-qb', 'fix-login'], { cwd: hero.repo, env: hero.env });
    channel = hero.slack.createChannel({ name: 'app', botIsMember: true, members: ['UOWNER'] });
    terminals = localTerminals(hero);

    hero.model.titles.set('ancient words', 'An ancient title');
    await (await terminals.run(agent, folder, 'ancient words')).quit();
    await hero.start();
  });

  afterAll(async () => {
    await terminals.close();
    await hero.close();
    expect(hero.slack.violations).toEqual([]);
  });

  it('gets a thread with its branch and prompt, and none of its old history', async () => {
    local = await terminals.run(agent, folder, 'first words', { how: 'resume' });
    thread = await threadWith('You said: first words');

    expect(lastCall().prompts.join()).toContain('ancient words');
    expect(everything()).not.toContain('ancient');
    expect(thread.text()).toMatch(/Typed at the terminal\W+first words/);
    expect(hero.slack.textOf(thread.card)).toMatch(/fix-login.*local.*unconfined.*mirrors a local session/s);
    expect(await hero.session(thread.id)).toMatchObject({ owner: 'UOWNER', runtime: agent, repo: 'app' });
    expect(await hero.tmux.survey()).toEqual([]);
  });

  it('mirrors tools, answers and failures, redacted', async () => {
    const { github, aws } = DUMMY_TOKENS;
    hero.model.on(
      'look around',
      [{ say: 'Looking.' }, { run: 'cat notes.txt' }],
      [{ say: `Found ${github} here.` }],
    );
    hero.model.on('go wrong', { fail: 400 });

    await local.type(`look around with ${aws}`);
    await thread.sees(/Found .* here/);
    await local.type('go wrong');
    await thread.sees('Scripted failure 400');

    const audit = await hero.audit('--session', thread.id);
    expect(audit.findLast(({ event }) => event.kind === 'step').event).toMatchObject({
      title: expect.stringMatching(/^\w+: cat notes.txt$/),
      status: 'done',
      output: expect.stringContaining('token'),
    });
    const stored = ['', '-wal'].map((suffix) => readFileSync(hero.paths.database + suffix, 'latin1'));
    for (const secret of [github, aws])
      expect([everything(), hero.log, ...stored].join().includes(secret)).toBe(false);
  });

  it('offers the diff of a turn that changed files', async () => {
    const held = gate();
    hero.model.on('edit words', { stream: ['Edited ', 'it.'], gate: held });
    await local.type('edit words');
    await thread.sees('edit words');
    writeFileSync(join(folder, 'laptop.txt'), 'from the laptop\n');
    held.open();
    await hero.slack.click({ message: await thread.sees('`laptop.txt` changed'), label: 'Diff' });
    await thread.sees('+from the laptop');
  });

  it('shows each turn once and in order when the daemon is killed', async () => {
    const held = gate();
    hero.model.on('slow words', { stream: ['Slow ', 'answer.'], gate: held });
    await local.type('slow words');
    await thread.sees('slow words');
    await hero.kill();
    held.open();
    await local.shows('Slow answer.');
    await local.chat('unwatched words');
    await hero.restart();
    await local.chat('later words');
    await thread.sees('You said: later words');

    expect(thread.text().match(/(You said: )?(first|slow|unwatched|later) words|Slow answer/g)).toEqual([
      ...['first words', 'You said: first words', 'slow words', 'Slow answer'],
      ...['unwatched words', 'You said: unwatched words', 'later words', 'You said: later words'],
    ]);
    expect(hero.slack.messages(channel)).toHaveLength(1);
  });

  it('shows that a turn was interrupted at the terminal', async () => {
    const held = gate();
    hero.model.on('endless words', { stream: ['One line.\n\nAnother.\n', 'More.'], gate: held });
    await local.type('endless words');
    await local.shows('One line.');
    await local.press('Escape');
    await thread.sees('Interrupted');
    held.open();
  });

  it.each(['pause', 'stop', 'screen', 'interrupt'])('says why !%s cannot reach it', async (verb) => {
    thread.say(`!${verb}`);
    await expect
      .poll(() => toldTo(hero, 'UOWNER') + thread.text())
      .toMatch(new RegExp(`mirrors a local one, so \\W?${verb}`));
  });

  it('is forked by a reply while it still runs, and goes on in a new thread', async () => {
    await configure('profile = "read-only"');
    thread.say('phone words');
    await thread.sees('You said: phone words');
    expect(thread.text()).toContain('Hero forked its conversation');
    // The agent named the conversation before sync was on.
    expect((await hero.session(thread.id)).title).toBe('first words');
    expect(times(thread.text(), 'You said: later words')).toBe(1);
    expect(lastCall().prompts.join()).toContain('later words');
    expect(await thread.reaches('idle')).toMatchObject({ profile: 'read-only', confined: true });
    expect((await hero.ask('diff', { session: thread.id })).data.patch).toContain('+from the laptop');

    // The fork fills the session limit of one, which does not count mirrors.
    await local.chat('laptop words');
    expect(lastCall().prompts.join()).not.toContain('phone words');
    const next = await threadWith('You said: laptop words');
    expect(next.id).not.toBe(thread.id);
    expect(next.text()).not.toContain('later words');
    expect(hero.slack.messages(channel)).toHaveLength(2);
    await hero.ask('stop', { session: thread.id });
    thread = next;
  });

  it('shows only the new turns of a fork made at the terminal', async () => {
    const fork = await terminals.run(agent, folder, 'branching words', { how: 'fork' });
    const own = await threadWith('You said: branching words');
    expect(own.text().match(/\w+ words/g)).toEqual(['branching words', 'branching words']);

    await hero.ask('end', { session: own.id });
    await fork.chat('dismissed words');
    await fork.quit();
    await local.chat('parting words');
    await thread.sees('You said: parting words');
    expect(everything()).not.toContain('dismissed');
  });

  it('is resumed by a reply once it has ended', async () => {
    await local.quit();
    thread.say('train words');
    await thread.sees('You said: train words');
    expect(thread.text()).toContain('Hero resumed its conversation');
    expect(lastCall().prompts.join()).toContain('parting words');
    expect(times(everything(), 'You said: parting words')).toBe(1);
    expect(times(everything(), 'You said: train words')).toBe(1);
    await hero.ask('stop', { session: thread.id });
  });

  it("imports none of Hero's own conversations, even those begun while the daemon was down", async () => {
    const own = await openAgent(hero, `${agent} app`);
    await own.chat('own words');
    const pane = await hero.tmux.panesOf(own.id, join(hero.paths.sessions, own.id)).find('main');
    const shows = (wanted) => until(wanted, async () => wanted.test(await pane.screen()));
    await hero.kill();
    await pane.submit({ token: 'clear', pastes: ['/clear'] });
    await shows(/^(?!.*own words).*[❯›]/s);
    await pane.submit({ token: 'prompt', pastes: ['cleared words'] });
    await shows(/You said: cleared words/);
    await hero.restart();
    await own.sees('You said: cleared words');

    local = await terminals.run(agent, hero.repo, 'fresh words');
    thread = await threadWith('You said: fresh words');
    expect(everything()).not.toMatch(/own words|cleared words/);
  });

  it('mirrors a run without a terminal, in the repo and nowhere else', async () => {
    const print = (cwd, prompt) => {
      const words = agent === 'claude' ? ['-p'] : ['exec', '--skip-git-repo-check'];
      const run = promisify(execFile)(agent, [...words, prompt], { cwd, env: terminals.env });
      run.child.stdin.end();
      return run;
    };
    mkdirSync(`${hero.repo}-other`);
    await print(`${hero.repo}-other`, 'foreign words');
    await print(hero.repo, 'printed words');
    const { id } = await threadWith('You said: printed words');
    await expect.poll(async () => (await hero.session(id)).turnId).toBeUndefined();
    expect(everything()).not.toContain('foreign');
  });

  it('closes the turn of a process that was killed', async () => {
    const held = gate();
    hero.model.on('doomed words', { stream: ['Half ', 'said.'], gate: held });
    const doomed = await terminals.run(agent, hero.repo, 'doomed words', { shown: 'doomed words' });
    const { id } = await threadWith('doomed words');
    const isWorking = async () => (await hero.session(id)).turnId !== undefined;
    expect(await isWorking()).toBe(true);
    await doomed.kill();
    // Only Linux tells that Codex's lock is no longer held.
    if (agent === 'codex' && process.platform !== 'linux') await hero.ask('end', { session: id });
    await until('the turn to close', async () => !(await isWorking()), 60_000);
    held.open();
  });

  it('follows the switch in hero.toml without a restart, and never shows what was said while it was off', async () => {
    await configure('sync_local_sessions = false');
    await thread.sees('no longer sync');
    await local.chat('private words');
    await configure('');
    await local.chat('public words');
    await threadWith('You said: public words');
    expect(everything()).not.toContain('private');
  });
});
