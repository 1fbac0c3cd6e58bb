// What programs read from Hero, compared between real runs of the last release and of today's build.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { fakeAccount } from '../personal/fake-account.js';
import { changedValues, lostFields } from './compare.js';
import { EXERCISE_ENV, exercise } from './exercise.js';
import { prepareHero, prepareRelease } from './release.js';

/** Every command of the last release that has `--json`. */
const COMMANDS = [
  ...['start', 'sessions', 'status', 'inspect', 'send', 'screen', 'key', 'interrupt', 'pause', 'resume'],
  ...['stop', 'end', 'model', 'clear', 'compact', 'plan', 'execute', 'verbose', 'invite', 'kick', 'diff'],
  ...['get', 'dashboard', 'doctor', 'supervise', 'audit verify', 'service status'],
  ...['integrate install', 'integrate status', 'integrate remove'],
];
const TOOLS = [
  ...['workspace_status', 'tmux_list_sessions', 'tmux_capture_pane', 'tmux_start_session'],
  ...['tmux_send_keys', 'wait_for_output', 'stop_session', 'notify'],
];
const ROUTES = ['the sign-in link', '/healthz', '/metrics', '/api/sessions'];
const KINDS = [
  ...['turn.started', 'turn.ended', 'prompt.typed', 'output', 'output.skipped', 'message', 'step'],
  ...['files.changed', 'file', 'notice', 'session.created', 'session.state', 'session.changed'],
  ...['session.ended', 'input.queued', 'input.held', 'input.dispatched', 'input.accepted', 'input.refused'],
  ...['input.uncertain', 'request.opened', 'request.answered', 'request.closed', 'slack.received'],
  ...['slack.sent', 'personal.received', 'personal.settled', 'command', 'command.refused', 'daemon'],
  ...['journal.erased', 'journal.pruned'],
];

const accounts = [fakeAccount(), fakeAccount()];
let upgraded;
let fresh;
let release;
let today;

beforeAll(async () => {
  upgraded = await prepareRelease({ env: EXERCISE_ENV });
  fresh = await prepareHero({ env: EXERCISE_ENV });
  const runs = await Promise.allSettled([exercise(upgraded, accounts[0]), exercise(fresh, accounts[1])]);
  [release, today] = runs.map(({ value, reason }, index) => {
    if (reason) throw new Error(`${['The last release', "Today's build"][index]} failed`, { cause: reason });
    return value;
  });
  await fresh.kill();
}, 900_000);

afterAll(async () => {
  await Promise.all([upgraded?.close(), fresh?.close()]);
  for (const account of accounts) account.close();
});

describe('the same actions give the same fields', () => {
  function lostFrom(name) {
    expect(release.outputs[name]).toBeDefined();
    return lostFields(release.outputs[name], today.outputs[name]);
  }

  test.each(COMMANDS)('hero %s --json', (command) => {
    for (const { printed } of Object.values(release.outputs[`hero ${command}`]))
      expect(printed).toBeTypeOf('object');
    expect(lostFrom(`hero ${command}`)).toEqual([]);
  });

  test.each(KINDS)('hero audit --json: %s', (kind) => {
    const [before, after] = [release, today].map(({ entries, entriesAfterRetention }) => ({
      // The last release sends edits that Slack refuses.
      whole: entries.filter((entry) => entry.kind === kind && entry.event.error !== 'block_mismatch'),
      afterRetention: entriesAfterRetention.filter((entry) => entry.kind === kind),
    }));
    expect([...before.whole, ...before.afterRetention]).not.toEqual([]);
    expect(lostFields(before, after)).toEqual([]);
  });

  test.each(TOOLS)('the result of the MCP tool %s', (tool) => {
    expect(lostFrom(tool)).toEqual([]);
  });

  test.each(TOOLS)('the schema of the MCP tool %s', (tool) => {
    const [before, after] = [release, today].map(({ outputs }) =>
      outputs['tools/list'].all.find(({ name }) => name === tool),
    );
    expect(before).toHaveProperty('inputSchema');
    expect(changedValues(before, after, ['description'])).toEqual([]);
    expect(after.inputSchema.required).toEqual(before.inputSchema.required);
  });

  test.each(ROUTES)('the dashboard: %s', (route) => {
    expect(lostFrom(route)).toEqual([]);
  });
});

describe('what the last release stored reads the same', () => {
  let before;
  let after;

  const read = async () => ({
    entries: (await upgraded.json('audit')).printed,
    archived: await upgraded.json('status', release.archived),
  });

  beforeAll(async () => {
    before = await read();
    await upgraded.kill();
    upgraded.rebuild();
    await upgraded.restart();
    after = await read();
  });

  test.each(KINDS)('hero audit --json: %s', (kind) => {
    const entries = before.entries.filter((entry) => entry.kind === kind);
    const again = (entry) => after.entries.find(({ seq }) => seq === entry.seq);
    expect(entries).not.toEqual([]);
    expect(entries.flatMap((entry) => changedValues(entry, again(entry), [], `${entry.seq}`))).toEqual([]);
  });

  test('an archived session', () => {
    expect(before.archived.printed).toMatchObject({ state: 'archived' });
    expect(changedValues(before.archived, after.archived)).toEqual([]);
  });

  test('the chain verifies across erased and pruned entries', async () => {
    const { pruned } = release.outputs['hero audit verify']['after retention'].printed;
    expect(pruned).toBeGreaterThan(0);
    expect(await upgraded.json('audit', 'verify')).toMatchObject({
      code: 0,
      printed: { intact: true, pruned },
    });
  });
});
