// A home in the state that an upgrade finds at its worst: the last release is in the middle of everything.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { signIn } from '../dashboard/client.js';
import { AGENTS, openAgent } from '../e2e/agent-thread.js';
import { createRepo, threadOf } from '../support/hero.js';
import { until } from '../support/until.js';
import { connectIntegrated } from './release.js';

export const bridgeCall = (tool, input = {}) => ({ mcp: { server: 'hero', tool, input } });

/** A command that logs each of its runs in `<name>.runs`, and prints `<name>-ran`, which its own text lacks. */
export const logged = (name) => `echo run >> ${name}.runs; echo ${name}-"ran"`;

/** A command that both agents ask about, until it is allowed for the session. */
export const GRANTED = 'git commit --allow-empty -m granted';

async function threadWith(hero, channel, text) {
  const { slack } = hero;
  const card = await until(
    () => `a thread with ${text} in:\n${slack.messages(channel).map(slack.render).join('\n')}`,
    () => slack.messages(channel).find((root) => slack.render(root).includes(text)),
    60_000,
  );
  return threadOf(hero, /session (\w{6})\)/.exec(card.text)[1], card);
}

/**
 * Starts the daemon, and adds to `home` all that stays still until someone acts. `home` has `hero`, the user's own
 * `terminals`, and the `account` of the personal channel.
 */
export async function fillHome(home) {
  const { hero, account } = home;
  const { slack } = hero;
  const docs = join(hero.root, 'docs');
  createRepo(docs, hero.env);
  const settings = {
    defaults: { runtime: 'shell' },
    repos: { app: { channel: 'app' }, docs: { path: docs } },
    personal: { mcp_command: account.command, repo: 'app', poll_interval_secs: 5 },
  };
  writeFileSync(join(hero.cwd, 'hero.toml'), stringify(settings));
  await hero.start();
  await account.swept();
  home.selfNote = account.say('UME', `!start shell docs ${logged('personal')}`);
  home.channel = (await until('the channel', () => slack.channelNamed('app'))).id;
  slack.openHome();
  home.dashboard = await signIn(hero);

  home.open = {};
  home.stopped = {};
  await Promise.all([addShells(home).then(() => addOutsiders(home)), addAgents(home)]);
  await account.note(/personal-ran/);
}

async function addShells(home) {
  const { hero } = home;
  for (const name of ['streaming', 'confirming', 'paused', 'ended', 'offline', 'unsent', 'unconfirmed'])
    home[name] = await openAgent(hero, 'shell docs');

  home.streaming.say('kept=from-before; echo "set $kept"');
  await home.streaming.finishes('set from-before');

  // A function of that name takes the call, so the real program is never run.
  home.confirming.say(`mkfs() { ${logged('confirmed')}; }; mkfs disk.img`);
  await home.confirming.button('Allow');
  home.confirming.say(logged('behind'));

  home.paused.say('!pause');
  await home.paused.reaches('paused');
  home.paused.say(logged('paused'));
  await home.paused.sees('is held');

  home.ended.say('echo aard"vark"');
  await home.ended.finishes('aardvark');
  home.ended.say('!end');
  home.chainHead = /[\da-f]{64}/.exec(hero.slack.textOf(await home.ended.sees('Audit chain head')))[0];

  home.worktree = await openAgent(hero, 'shell docs --worktree');
  home.worktree.say('echo committed >> README.md; git commit -qam Edit; echo untracked > new.txt');
  await home.worktree.button('Diff');

  home.undecided = hero.slack.say({ channel: hero.slack.dm(), text: logged('chosen') });
  await until('the question', () => hero.slack.render(home.undecided).includes('Which repo'));
}

/** What Hero did not start: a service file, an MCP client with a worker, and an agent at the user's own terminal. */
async function addOutsiders(home) {
  const { hero, terminals } = home;
  for (const command of ['service install --manager systemd', 'integrate install cursor']) {
    const { code, stderr } = await hero.cli(...command.split(' '));
    if (code !== 0) throw new Error(`hero ${command} failed: ${stderr}`);
  }

  home.bridge = await connectIntegrated(hero);
  const started = await home.bridge.call('tmux_start_session', { repo: 'docs', command: 'own=outside' });
  home.outsideWorker = started.structuredContent.session;
  await hero.reaches(home.outsideWorker, 'idle');

  home.local = await terminals.run('claude', hero.repo, 'local words');
  home.mirror = await threadWith(hero, home.channel, 'You said: local words');
}

async function addAgents(home) {
  const { hero } = home;
  for (const agent of AGENTS) {
    const stopped = await openAgent(hero, `${agent} app`);
    await stopped.chat(`${agent} remembers this`);
    stopped.say('!stop');
    await stopped.reaches('closed');
    home.stopped[agent] = stopped;

    const open = await openAgent(hero, `${agent} app`);
    open.say('!invite <@USTRANGER>');
    open.prompt({ run: GRANTED }, { say: 'Granted.' });
    await open.click('Allow for session');
    await open.finishes('Granted.');
    open.prompt(bridgeCall('tmux_start_session', { command: `own=${agent}` }), { say: 'Delegated.' });
    await open.click('Allow');
    await open.finishes('Delegated.');
    open.worker = (await hero.sessions()).find(({ parentId }) => parentId === open.id).id;
    await hero.reaches(open.worker, 'idle');

    open.prompt({ run: `echo run | tee -a ${agent}.runs` }, { say: 'Approved.' });
    await open.button('Allow');
    open.say(`held for ${agent}`);
    await open.sees('is held');
    home.open[agent] = open;
  }
}

/** Stops the daemon while a command prints and Slack fails. Then replies, and gives a new message in the channel. */
export async function stopInMidFlow({ hero, channel, streaming, unsent, unconfirmed, offline }) {
  const { slack } = hero;
  streaming.say('n=0; until [ -e enough ]; do echo "line-$((++n))"; sleep 0.2; done; echo "total-$n"');
  await streaming.sees('line-2');

  const failing = (word, kind) =>
    slack.fail('chat.postMessage', kind, {
      times: Infinity,
      when: (args) => JSON.stringify(args).includes(word),
    });
  // Slack never gets the first post. It takes the second, and keeps Hero from finding that out.
  const posts = [failing('unsent-ran', 500), failing('unconfirmed-ran', 'drop-response')];
  const lookUp = slack.fail('conversations.replies', 500, {
    times: Infinity,
    when: ({ ts }) => ts === unconfirmed.card.ts,
  });
  unsent.say(logged('unsent'));
  unconfirmed.say(logged('unconfirmed'));
  await until('both posts to fail', () => posts.every(({ hits }) => hits), 60_000);

  await hero.kill('SIGTERM');
  await until('the connection to close', () => !slack.connections);
  for (const fault of [...posts, lookUp]) fault.release();
  offline.say(logged('offline'));
  return slack.say({ channel, text: logged('opening') });
}
