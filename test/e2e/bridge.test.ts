import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { tokenFileOf } from '../../src/engine/bridge/identity.js';
import { askAsBridge } from '../../src/front-ends/control/client.js';
import { openBridge } from '../bridge/client.js';
import { createRepo, HERO_BIN, startHero, threadOf } from '../support/hero.js';
import { until } from '../support/until.js';

/** Of the right form, and no one's. */
const TOKEN = `ghp_${'a1B2'.repeat(9)}`;

let hero: Awaited<ReturnType<typeof startHero>>;
const bridges = [];

beforeAll(async () => {
  const toml = (repo) =>
    `[repos.app]\nprofile = "host"\nmodel = "opus"\n[repos.closed]\npath = "${repo}-closed"\nbridge = false\n`;
  hero = await startHero({ toml, start: false, env: { HERO_MAX_INPUTS_PER_MINUTE: '1000' } });
  createRepo(`${hero.repo}-closed`, hero.env);
  await hero.start();
});
afterAll(async () => {
  await Promise.all(bridges.map((bridge) => bridge.close()));
  await hero.close();
  expect(hero.slack.violations).toEqual([]);
});

async function connect(options = {}) {
  bridges.push(await openBridge(hero.paths.controlSocket, options));
  return bridges.at(-1);
}

const tokenFile = (id) => tokenFileOf(hero.paths.sessions, id);
const connectAs = (id) => connect({ args: ['--token-file', tokenFile(id)] });
const codeOf = async (call) => (await call).error?.code;

describe('a bridge outside every session', () => {
  let bridge;
  let session;
  const send = (input) => bridge.call('tmux_send_keys', { session, ...input });

  beforeAll(async () => {
    bridge = await connect();
    mkdirSync(join(hero.repo, "it's here"));
    session = await bridge.start({ repo: 'app', cwd: "it's here", command: 'seq 600; pwd' });
  });

  it('runs a worker in its folder, sandboxed though the repo is not, and finds output from before the wait', async () => {
    expect(await bridge.wait(session, { until: 'exit' })).toMatchObject({ outcome: 'exit', exit_code: 0 });
    expect(await bridge.wait(session, { text: "app/it's here\n" })).toMatchObject({ outcome: 'text' });
    expect(await hero.session(session)).toMatchObject({ profile: 'workspace', confined: true });
  });

  it('captures the lines that are asked for', async () => {
    const count = async (input) =>
      (await bridge.call('tmux_capture_pane', { session, ...input })).output.split('\n').length;
    expect([await count({}), await count({ lines: 1 }), await count({ lines: 500 })]).toEqual([80, 1, 500]);
    for (const lines of [0, 501, 1.5])
      expect(await codeOf(bridge.call('tmux_capture_pane', { session, lines }))).toBe('invalid_input');
  });

  it('redacts what a pane prints', async () => {
    writeFileSync(join(hero.repo, 'printed'), `${TOKEN}\n`);
    await send({ text: 'cat ../printed' });
    const seen = [await bridge.wait(session), await bridge.call('tmux_capture_pane', { session, lines: 5 })];
    for (const { output } of seen) expect(output).toContain('[redacted]');
    expect(JSON.stringify(seen)).not.toContain(TOKEN);
  });

  it('answers a prompt, presses keys, and tells a timeout and a failure from a match', async () => {
    const { cursor } = await send({ text: 'read -p "Name? " name; echo "hi $name"; sleep 600' });
    expect((await bridge.wait(session, { text: 'Name?' })).outcome).toBe('text');
    await send({ text: 'Ada', keys: ['Enter'] });
    expect((await bridge.wait(session, { text: 'hi Ada' })).outcome).toBe('text');
    expect((await bridge.wait(session, { timeout_seconds: 0.2 })).outcome).toBe('timeout');

    await send({ keys: ['ctrl+c'] });
    expect(await bridge.wait(session)).toMatchObject({ outcome: 'turn_end', exit_code: 130 });
    await send({ text: '(exit 3)' });
    expect(await bridge.wait(session, { text: 'hi Ada' })).toMatchObject({ outcome: 'exit', exit_code: 3 });
    expect((await bridge.wait(session, { text: 'hi Ada', after: cursor })).outcome).toBe('text');
  });

  it('refuses secrets, destructive text and what is too long, whole or in two parts', async () => {
    await send({ text: 'cat >/dev/null' });
    await hero.reaches(session, 'running');
    expect(await codeOf(send({ text: `echo ${TOKEN}` }))).toBe('invalid_input');
    expect(await codeOf(send({ text: 'rm -rf ~' }))).toBe('not_allowed');
    expect(await codeOf(send({ text: 'é'.repeat(6001) }))).toBe('invalid_input');
    expect(await codeOf(send({ keys: ['C-b'] }))).toBe('invalid_input');

    expect(await codeOf(send({ text: TOKEN.slice(0, 20) }))).toBeUndefined();
    expect(await codeOf(send({ text: TOKEN.slice(20) }))).toBe('invalid_input');
    for (const text of ['rm -rf build', 'cd ~', 'rm -rf \\'])
      expect(await codeOf(send({ text }))).toBeUndefined();
    expect(await codeOf(send({ text: '~' }))).toBe('not_allowed');
    await bridge.call('stop_session', { session });
    expect(await codeOf(send({ text: 'true' }))).toBe('wrong_state');
  });

  it('starts nothing outside its rights', async () => {
    symlinkSync(hero.root, join(hero.repo, 'link'));
    const before = (await hero.sessions()).length;
    const refusals = [
      [{ profile: 'host' }, 'not_allowed'],
      [{ profile: 'autonomous' }, 'not_allowed'],
      [{ repo: 'closed' }, 'not_allowed'],
      [{ repo: hero.root }, 'not_found'],
      [{ cwd: '..' }, 'not_allowed'],
      [{ cwd: 'link' }, 'not_allowed'],
      [{ command: 'x'.repeat(4001) }, 'invalid_input'],
      [{ command: 'mkfs.ext4 absent.img' }, 'not_allowed'],
      [{ agent: 'claude' }, 'invalid_input'],
      [{ parent: session }, 'invalid_input'],
    ];
    for (const [input, code] of refusals) {
      const call = bridge.call('tmux_start_session', { repo: 'app', command: 'true', ...input });
      expect([input, await codeOf(call)]).toEqual([input, code]);
    }
    expect(await hero.sessions()).toHaveLength(before);
    expect(await codeOf(bridge.call('notify', { text: 'hello' }))).toBe('wrong_state');
  });

  it("sees nothing of another bridge's workers", async () => {
    const other = await connect();
    expect(await other.call('tmux_list_sessions')).toEqual({ sessions: [] });
    for (const name of ['tmux_capture_pane', 'tmux_send_keys', 'wait_for_output', 'stop_session']) {
      expect(await other.call(name, { session })).toEqual(await other.call(name, { session: 'absent' }));
      expect(await codeOf(other.call(name, { session }))).toBe('not_found');
    }
  });

  it('reaches no other verb', async () => {
    const proof = {
      key: 'k'.repeat(32),
      pid: process.pid,
      parentPid: process.ppid,
      hasSessionVariable: false,
    };
    const ask = (verb) =>
      askAsBridge(hero.paths.controlSocket, verb, { proof, input: {} }, AbortSignal.timeout(60_000));
    await ask('workspace_status');
    for (const verb of ['answer', 'key', 'start', 'sessions', 'help'])
      await expect(ask(verb)).rejects.toThrow('There is no command');
  });
});

describe("a session's bridge", () => {
  let parent;
  let bridge;

  beforeAll(async () => {
    parent = await hero.open('shell app --profile workspace', { user: 'UOWNER' });
    bridge = await connectAs(parent.id);
  });

  async function threadOfWorker(id) {
    const isCard = (message) => hero.slack.textOf(message).includes(id);
    return threadOf(hero, id, await until('its card', () => hero.slack.messages().find(isCard)));
  }

  /** What a globally installed bridge answers when it runs in that shell, with no environment. */
  async function statusInside(thread, flags = '') {
    const out = join(hero.root, `status-${thread.id}-${flags.length}`);
    const call = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"workspace_status"}}';
    const program = `env -i ${process.execPath} ${HERO_BIN} mcp --socket ${hero.paths.controlSocket} ${flags}`;
    await hero.ask('send', {
      session: thread.id,
      text: `echo '${call}' | ${program} >${out}.new; mv ${out}.new ${out}`,
    });
    await until('the answer', () => existsSync(out), 60_000);
    return JSON.parse(readFileSync(out, 'utf8')).result.structuredContent;
  }

  it('sees itself, and can neither type into itself nor widen its profile or change its repo', async () => {
    expect((await bridge.call('tmux_list_sessions')).sessions).toMatchObject([
      { session: parent.id, you: true },
    ]);
    expect((await bridge.call('tmux_capture_pane', { session: parent.id })).error).toBeUndefined();
    expect(await codeOf(bridge.call('tmux_send_keys', { session: parent.id, keys: ['y'] }))).toBe(
      'not_allowed',
    );
    for (const input of [{ profile: 'host' }, { repo: 'closed' }]) {
      expect(await codeOf(bridge.call('tmux_start_session', { command: 'true', ...input }))).toBe(
        'not_allowed',
      );
    }
  });

  it('posts a note as text, and a file from the workspace only', async () => {
    await bridge.call('notify', { text: 'Half way <!channel>', file: 'README.md' });
    expect(hero.slack.pings(await parent.sees('Note from the agent: Half way'))).toEqual([]);
    await until('the file', () => hero.slack.files.find((file) => file.thread_ts === parent.card.ts));
    expect(await codeOf(bridge.call('notify', { file: tokenFile(parent.id) }))).toBeDefined();
  });

  it("hands an agent a task, whose approval is the owner's alone", async () => {
    hero.model.on('make a repo', { run: 'git init -q made' }, { say: 'It is made.' });
    const session = await bridge.start({ agent: 'claude', prompt: 'make a repo' });
    const worker = await threadOfWorker(session);
    expect(hero.slack.pings(await worker.button('Allow'))).toEqual(['UOWNER']);

    for (const input of [{ keys: ['Enter'] }, { keys: ['Escape'] }, { text: '1' }]) {
      expect(await codeOf(bridge.call('tmux_send_keys', { session, ...input }))).toBe('not_allowed');
    }
    expect((await bridge.wait(session, { timeout_seconds: 0 })).waiting_for_a_person).toContain('approval');
    expect(existsSync(join(hero.repo, 'made'))).toBe(false);

    await worker.click('Allow');
    expect(await bridge.wait(session)).toMatchObject({ outcome: 'turn_end', output: 'It is made.\n' });
    expect(await codeOf(bridge.call('tmux_send_keys', { session, keys: ['Enter'] }))).toBe('not_allowed');
    await bridge.call('tmux_send_keys', { session, text: 'and now?' });
    expect((await bridge.wait(session)).output).toBe('You said: and now?\n');
    expect((await bridge.call('stop_session', { session })).stopped).toEqual([session]);
  });

  it("lets a worker read the files attached in its parent's thread", async () => {
    parent.say('', { files: [{ name: 'crash.log', content: 'out of cheese' }] });
    await parent.sees('crash.log');
    const session = await bridge.start({ command: `cat ${/\/\S+crash\.log/.exec(parent.text())[0]}` });
    expect((await bridge.wait(session)).output).toContain('out of cheese');
    await bridge.call('stop_session', { session });
  });

  it("gives the repo's model to the repo's own agent only", async () => {
    for (const [agent, inherits] of [
      ['claude', true],
      ['codex', false],
    ]) {
      const session = await bridge.start({ agent, prompt: 'hello' });
      expect(/opus/.test((await hero.session(session)).model)).toBe(inherits);
      await bridge.call('stop_session', { session });
    }
  });

  it("starts a worker in its parent's worktree, with no way into the main checkout", async () => {
    const { id } = await hero.open('shell app --profile workspace --worktree');
    onTestFinished(() => hero.ask('end', { session: id }));
    const own = await connectAs(id);
    const worker = await own.start({ command: `touch here ${hero.repo}/there; git branch --show-current` });

    const { cwd, branch } = await hero.session(id);
    expect((await own.wait(worker)).output).toContain(branch);
    expect([existsSync(join(cwd, 'here')), existsSync(join(hero.repo, 'there'))]).toEqual([true, false]);
  });

  it('gets nothing from a bare session id or a wrong token', async () => {
    const forged = join(hero.root, 'forged');
    writeFileSync(forged, `herobridge_${'0'.repeat(64)}_${parent.id}`);
    const attempts = [
      { env: { HERO_SESSION: parent.id } },
      { args: ['--token-file', forged] },
      { args: ['--token-file', `${forged}-absent`] },
    ];
    for (const options of attempts) {
      expect(await codeOf((await connect(options)).call('workspace_status'))).toBe('not_allowed');
    }
  });

  it("gives a globally installed bridge inside a session that session's rights, or none", async () => {
    const [open, closed] = [await hero.open('shell app'), await hero.open('shell closed --profile host')];
    onTestFinished(() => Promise.all([open, closed].map(({ id }) => hero.ask('end', { session: id }))));
    expect((await statusInside(open)).you.session).toBe(open.id);
    expect((await statusInside(open, `--token-file ${tokenFile(parent.id)}`)).error.code).toBe('not_allowed');
    expect((await statusInside(closed)).error.message).toContain('The bridge is off');
    expect(existsSync(tokenFile(closed.id))).toBe(false);
  });

  it('keeps its identity over a restart, is audited without its token, and ends with its workers', async () => {
    const child = await bridge.start({ command: 'sleep 600', profile: 'read-only' });
    await hero.reaches(child, 'running');
    const childBridge = await connectAs(child);
    const grandchild = await childBridge.start({ command: 'sleep 600' });
    expect(await hero.reaches(grandchild, 'running')).toMatchObject({
      profile: 'read-only',
      owner: 'UOWNER',
    });
    expect(await codeOf(childBridge.call('tmux_capture_pane', { session: parent.id }))).toBe('not_found');
    const deeper = (await connectAs(grandchild)).call('tmux_start_session', { command: 'true' });
    expect(await codeOf(deeper)).toBe('limit_reached');

    await hero.restart();
    expect((await bridge.call('tmux_capture_pane', { session: grandchild })).parent).toBe(child);
    const audit = await hero.audit('--session', grandchild);
    expect(audit.findLast(({ kind }) => kind === 'command')).toMatchObject({
      actor: { via: 'bridge', id: parent.id },
    });
    expect(JSON.stringify(audit) + hero.log).not.toContain('herobridge_');

    await hero.ask('end', { session: parent.id });
    for (const id of [child, grandchild]) expect((await hero.reaches(id, 'closed')).endedAt).toBeDefined();
    expect(await codeOf(bridge.call('workspace_status'))).toBe('not_allowed');
  });
});
