// One script of actions that either release can run on a new home. It keeps all that a program could have read.
import { execFileSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { lastResults, openAgent } from '../e2e/agent-thread.js';
import { createRepo } from '../support/hero.js';
import { until } from '../support/until.js';
import { metricsIn } from './compare.js';
import { connectIntegrated } from './release.js';

/** An ended session is archived, and loses its text, at the next pass. */
export const EXERCISE_ENV = { HERO_ARCHIVE_AFTER_HOURS: '0', HERO_RETENTION_DAYS: '0' };

/** Gives, for each command, MCP tool and route, what it answered in each case. `account` is a `fakeAccount`. */
export async function exercise(hero, account) {
  const outputs = {};
  const keep = (name, when, output) => {
    outputs[name] = { ...outputs[name], [when]: output };
    return output;
  };
  const json = async (command, when, ...args) =>
    keep(`hero ${command}`, when, await hero.json(...command.split(' '), ...args)).printed;
  const run = { hero, keep, json };

  const untrusted = join(hero.root, 'untrusted');
  createRepo(untrusted, hero.env);
  const settings = {
    defaults: {
      allowed_tools: ['mcp__hero__workspace_status', 'mcp__hero__tmux_list_sessions', 'mcp__hero__notify'],
    },
    repos: { untrusted: { path: untrusted } },
    personal: { mcp_command: account.command, repo: 'app', response_mode: 'observe', poll_interval_secs: 5 },
  };
  writeFileSync(join(hero.cwd, 'hero.toml'), stringify(settings));
  await hero.start();
  await account.swept();
  account.say('UANN', 'which port?');

  // With its Enter key unbound, this shell never starts the next command, and Hero gives up on it meanwhile.
  const deaf = await openAgent(hero, 'shell untrusted');
  deaf.say(`bind -r '\\C-m'; bind -r '\\C-j'; echo unbound`);
  await deaf.finishes('unbound');
  deaf.say('echo never');

  const shell = await useShell(run);
  await useClaude(run);
  await useCodex(run);
  await useBridge(run);
  await deaf.sees('has not started this command');
  await useDashboard(run);
  await json('sessions', 'of every kind');
  await json('doctor', 'with a daemon');
  await json('service status', 'not installed', '--manager', 'systemd');
  await hero.cli('service', 'install', '--manager', 'systemd');
  await json('service status', 'installed');
  await floodWithNoDaemon(run, shell);

  await json('end', 'a shell', shell.id);
  await shell.sees('This session has ended');
  await json('status', 'ended', shell.id);
  const entries = await json('audit', 'before retention');
  // Retention leaves a session until Slack has its last card, which may take more than one pass.
  const passes = [await hero.json('supervise')];
  await until('retention', async () => {
    passes.push(await hero.json('supervise'));
    return passes.some(({ printed }) => printed.prunedEntries);
  });
  keep('hero supervise', 'with a daemon', { printed: passes });
  await json('status', 'archived', shell.id);
  await json('audit verify', 'after retention');
  const later = await json('audit', 'after retention', '--session', shell.id);
  return { outputs, entries, entriesAfterRetention: later, archived: shell.id };
}

async function useShell({ hero, json }) {
  const shell = await openAgent(hero, 'shell app --worktree');
  const { id } = shell;
  await json(
    'send',
    'waiting for it',
    id,
    'echo hi; echo more >> README.md; echo new > new.txt; (exit 3)',
    '--wait',
  );
  await shell.button('Diff');
  await json('diff', 'with changes', id);
  await json('get', 'a text file', id, 'new.txt');
  shell.say('!diff');
  shell.say('!get new.txt');
  await shell.file('new.txt');
  await json('screen', 'of a shell', id);

  const { pane } = await json('inspect', 'a shell', id);
  const tmux = ['-S', hero.paths.tmuxSocket, 'send-keys', '-t', pane.paneId];
  execFileSync('tmux', [...tmux, 'echo typed-$((1))', 'Enter'], { env: hero.env });
  await shell.finishes('typed-1');

  // A login that appears now is not hidden, which gives a warning in Hero's own name.
  if (process.platform === 'linux') {
    writeFileSync(join(hero.env.HOME, '.netrc'), '');
    shell.say('echo warned-$((1))');
    await shell.finishes('warned-1');
    await shell.sees('.netrc');
  }

  shell.say('read -s -p "Pass""word: "');
  await shell.sees('Password:');
  shell.say('not for a prompt');
  await shell.sees('asking for a password');
  await json('status', 'running', id);
  await json('key', 'a space', id, 'Space');
  await json('interrupt', 'a command', id);
  await shell.reaches('idle');

  await json('pause', 'a shell', id);
  shell.say('echo held-$((2))');
  await shell.sees('is held');
  await json('send', 'to a paused shell', id, 'echo held-$((3))');
  await json('resume', 'a paused shell', id);
  await shell.finishes('held-3');

  shell.say('echo late', { ageSeconds: 3600 });
  await shell.button('Deny');
  await json('status', 'with a confirmation', id);
  await shell.click('Deny');
  shell.say('!stop', { user: 'UMEMBER' });

  const started = await json('start', 'with a worktree and a command', 'shell', 'app', '--worktree', 'true');
  await hero.reaches(started.id, 'idle');
  await json('stop', 'a shell', started.id);
  await json('inspect', 'stopped', started.id);
  return shell;
}

/** An agent reports its usage a little after its answer. */
async function firstChat(hero, agent) {
  await agent.chat();
  await agent.waitFor('its usage', async () => (await hero.session(agent.id)).usage);
}

async function useClaude({ hero, json, keep }) {
  const claude = await openAgent(hero, 'claude app');
  const { id } = claude;
  const asks = async (what, label, ...responses) => {
    claude.prompt(...responses, { say: `Past ${what}.` });
    await claude.button(label);
    await json('status', `with ${what}`, id);
    await claude.click(label);
    await claude.finishes(`Past ${what}.`);
  };
  await firstChat(hero, claude);
  await asks('an approval', 'Allow', { run: 'touch by-claude' });
  await asks('a question', 'SQLite', {
    ask: [{ question: 'Which database?', header: 'Database', options: ['SQLite', 'Postgres'] }],
  });

  const calls = { workspace_status: {}, tmux_list_sessions: {}, notify: { text: 'A note.' } };
  for (const [tool, input] of Object.entries(calls)) {
    claude.prompt({ mcp: { server: 'hero', tool, input } }, { say: `Past ${tool}.` });
    await claude.finishes(`Past ${tool}.`);
    keep(tool, 'in a session', JSON.parse(/^\{.*\}/.exec(lastResults(hero))[0]));
  }

  await json('invite', 'a member', id, 'UMEMBER');
  await json('verbose', 'on', id, 'on');
  // Not an alias, which Claude Code replaces by the full name a moment later.
  await json('model', 'switching', id, 'claude-haiku-4-5');
  await claude.sees('now uses');
  await json('model', 'asking', id);
  await json('status', 'of an agent with a guest', id);
  await json('kick', 'a guest', id, 'UMEMBER');
  await json('compact', 'an agent', id);
  await json('clear', 'an agent', id);
  await claude.chat();

  const asking = await openAgent(hero, 'claude untrusted', { ready: false });
  await asking.button('Enter');
  await json('status', 'with a dialog', asking.id);
  await Promise.all([id, asking.id].map((session) => hero.ask('stop', { session })));
}

async function useCodex({ hero, json }) {
  const codex = await openAgent(hero, 'codex app');
  const { id } = codex;
  await firstChat(hero, codex);
  codex.prompt({ run: 'touch by-codex' });
  await codex.button('Deny');
  await json('status', "with Codex's approval", id);
  await codex.click('Deny');
  await codex.reaches('idle');
  codex.prompt({ fail: 400 });
  await codex.finishes('Scripted failure');

  hero.model.on('plan the move', { plan: '1. Move the files' });
  hero.model.on('Carry out this plan', { say: 'Moving.' });
  await json('plan', 'with a prompt', id, 'plan the move');
  await codex.button('Approve');
  await json('status', 'with a plan', id);
  await json('execute', 'a plan', id);
  await codex.finishes('Moving.');
  await hero.ask('stop', { session: id });
}

async function useBridge({ hero, json, keep }) {
  await json('integrate install', 'for the first time', 'cursor');
  await json('integrate status', 'installed', 'cursor');
  const bridge = await connectIntegrated(hero);
  const call = async (tool, when, input) => {
    const { content, ...result } = await bridge.call(tool, input);
    const parsed = content.map(({ text, ...part }) => ({ ...part, text: JSON.parse(text) }));
    return keep(tool, when, { ...result, content: parsed }).structuredContent;
  };
  try {
    keep('tools/list', 'all', (await bridge.client.listTools()).tools);
    const { session } = await call('tmux_start_session', 'a command', {
      repo: 'app',
      command: 'echo up; false',
    });
    await call('wait_for_output', 'an exit', { session, until: 'exit', timeout_seconds: 90 });
    await call('tmux_send_keys', 'text', { session, text: 'echo sent-$((4))' });
    await call('wait_for_output', 'a turn', { session, timeout_seconds: 90 });
    await call('wait_for_output', 'a text', { session, text: 'sent-4' });
    await call('wait_for_output', 'in vain', { session, text: 'never', timeout_seconds: 0 });
    await call('tmux_send_keys', 'keys', { session, keys: ['C-l'] });
    await call('tmux_capture_pane', 'a worker', { session });
    await call('tmux_list_sessions', 'outside a session');
    await call('workspace_status', 'outside a session');
    await call('notify', 'refused', { text: 'No thread.' });
    await call('stop_session', 'a worker', { session });
  } finally {
    await bridge.close();
  }
  await json('integrate remove', 'installed', 'cursor');
}

async function useDashboard({ json, keep }) {
  const { url } = await json('dashboard', 'a link');
  const { origin } = new URL(url);
  const signIn = await fetch(url, { redirect: 'manual' });
  const [cookie, ...attributes] = signIn.headers.get('set-cookie').split('; ');
  keep('the sign-in link', 'followed', {
    code: signIn.status,
    attributes: Object.fromEntries(attributes.map((attribute) => [attribute, true])),
  });

  const get = async (path, when, headers, read) => {
    const response = await fetch(origin + path, { headers });
    const type = response.headers.get('content-type').split(';')[0];
    keep(path, when, { code: response.status, [type]: read(await response.text()) });
  };
  await get('/healthz', 'healthy', {}, JSON.parse);
  await get('/metrics', 'with Slack', {}, metricsIn);
  // The manual promises the list, and none of its fields.
  await get('/api/sessions', 'signed in', { cookie }, (text) => JSON.parse(text).map(({ id }) => ({ id })));
  await get('/api/sessions', 'signed out', {}, () => ({}));
}

/** The shell prints more than its spool holds, so the next daemon has to skip some. */
async function floodWithNoDaemon({ hero, json }, shell) {
  const { cwd } = await hero.session(shell.id);
  shell.say('echo wait$((5)); until [ -e go ]; do sleep 0.1; done; head -c 17000000 /dev/zero; rm go');
  await shell.sees('wait5');
  await hero.kill('SIGTERM');
  writeFileSync(join(cwd, 'go'), '');
  await json('doctor', 'with no daemon');
  await json('supervise', 'with no daemon');
  await until('the flood to end', () => !existsSync(join(cwd, 'go')), 90_000);
  await hero.restart();
  await shell.reaches('idle');
}
