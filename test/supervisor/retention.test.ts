import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { DAY_MS } from '../../src/domain/time.js';
import { KEPT_LOOSE_ENTRIES, looseEntriesDue } from '../../src/engine/journal/retention.js';
import { verifyChain } from '../../src/engine/journal/verify.js';
import { Store } from '../../src/engine/store.js';
import { runPass, Supervisor } from '../../src/engine/supervisor/supervisor.js';
import { threadUpkeep } from '../../src/front-ends/slack/tables.js';
import { TmuxServer } from '../../src/host/tmux/server.js';
import { scratch } from '../support/scratch.js';

const OWNER = { actor: { via: 'slack', id: 'UOWNER' } };

/** Two closed sessions: `ended`, and `kept`, which is only stopped. */
function rig() {
  const dir = scratch();
  const store = new Store(join(dir, 'hero.db'));
  onTestFinished(() => store.close());
  const sessionsDir = join(dir, 'sessions');
  const workDir = join(dir, 'work');
  const start = Date.now();
  const say = (id, event) => store.journal.append(id, event, OWNER);
  for (const id of ['ended', 'kept']) {
    store.sessions.insert({
      id,
      phase: id === 'ended' ? 'ended' : 'stopped',
      state: 'closed',
      activeAt: start,
      endedAt: id === 'ended' ? start : undefined,
    });
    mkdirSync(join(sessionsDir, id), { recursive: true });
    store.checkpoints.set(id, `secret of ${id}`);
    store.requests.save(id, {
      id: 'r1',
      status: 'closed',
      request: { type: 'plan', markdown: `secret of ${id}` },
    });
    say(id, {
      kind: 'request.answered',
      requestId: 'r1',
      answer: { type: 'deny', reason: `secret of ${id}` },
    });
    say(id, { kind: 'output', text: `secret of ${id}\n`.repeat(2000) });
  }
  const tmux = new TmuxServer({ socketPath: join(dir, 'tmux.sock'), env: process.env });
  const limits = { idleStopHours: 24, archiveAfterHours: 24, retentionDays: 30 };
  const passAfter = (days) =>
    runPass(
      { store, tmux, sessionsDir, workDir, limits, threads: threadUpkeep(store.db) },
      { now: start + days * DAY_MS },
    );
  return { store, tmux, limits, sessionsDir, workDir, say, passAfter };
}

test('an ended session is archived and then emptied, each in its time and once', async () => {
  const { store, sessionsDir, passAfter } = rig();
  expect(await passAfter(0.9)).toMatchObject({ archived: [], problems: [] });
  expect(await passAfter(1)).toMatchObject({ archived: ['ended'], purged: [] });
  expect(await passAfter(30.9)).toMatchObject({ archived: [], purged: [] });
  expect(await passAfter(31)).toMatchObject({ purged: ['ended'], prunedEntries: 2, problems: [] });
  const last = store.journal.lastSeq();
  expect(await passAfter(32)).toMatchObject({ purged: [], prunedEntries: 0 });
  expect(store.journal.lastSeq()).toBe(last);

  expect(['ended', 'kept'].map((id) => existsSync(join(sessionsDir, id)))).toEqual([false, true]);
  store.db.pragma('wal_checkpoint(TRUNCATE)');
  const file = readFileSync(store.path, 'latin1');
  expect([file.includes('secret of ended'), file.includes('secret of kept')]).toEqual([false, true]);
  expect(store.journal.readAudit({ sessionId: 'ended' })[0]).toMatchObject({
    ...OWNER,
    event: { kind: 'request.answered', pruned: true, gist: 'deny' },
  });
});

test('work folders go with their session, apart from a worktree', async () => {
  const { sessionsDir, workDir, passAfter } = rig();
  mkdirSync(join(sessionsDir, 'unknown'));
  for (const folder of ['ended/tmp/a', 'ended/attachments', 'kept/tmp', 'unknown/shelf', 'unknown/tree']) {
    mkdirSync(join(workDir, folder), { recursive: true });
  }
  await passAfter(1);
  expect(await passAfter(31)).toMatchObject({ purged: ['ended'], problems: [] });
  expect(readdirSync(workDir, { recursive: true }).sort()).toEqual([
    'kept',
    'kept/tmp',
    'unknown',
    'unknown/tree',
  ]);
});

test('a long transcript goes in batches, and a late reply goes too', async () => {
  const { store, say, passAfter } = rig();
  for (let line = 0; line < 1200; line++) say('ended', { kind: 'output', text: `${line}\n` });
  await passAfter(1);
  expect(await passAfter(31)).toMatchObject({ prunedEntries: 1202 });
  expect(store.journal.read({ kinds: ['journal.pruned'] })).toHaveLength(3);

  say('ended', { kind: 'slack.received', type: 'message', text: 'late' });
  expect(await passAfter(32)).toMatchObject({ prunedEntries: 1 });
  expect(await verifyChain(store)).toMatchObject({ intact: true, pruned: 1203 });
});

test('old entries without a session lose their text, and folders without one go', async () => {
  const { store, sessionsDir, say, passAfter } = rig();
  const seq = say(undefined, { kind: 'command', verb: 'start', input: { prompt: 'words' } });
  mkdirSync(join(sessionsDir, 'unknown'));
  expect(await passAfter(29)).toMatchObject({ prunedEntries: 0 });
  expect(existsSync(join(sessionsDir, 'unknown'))).toBe(true);

  expect(await passAfter(30.5)).toMatchObject({ prunedEntries: 1 });
  expect(existsSync(join(sessionsDir, 'unknown'))).toBe(false);
  expect(store.journal.readAudit({ after: seq - 1 })[0].event).toEqual({
    kind: 'command',
    pruned: true,
    gist: 'start',
  });
  expect(await verifyChain(store)).toMatchObject({ intact: true, pruned: 1 });
});

test.each([
  [`UPDATE journal SET actor = 'UOTHER' WHERE seq = 1`, 1, 'altered'],
  ['DELETE FROM journal WHERE seq = 2', 2, 'removed'],
  ['UPDATE journal SET body = NULL WHERE seq = 4', 4, 'altered'],
  [`UPDATE journal SET body = NULL WHERE kind = 'session.state'`, 5, 'altered'],
  [`UPDATE journal SET body = replace(body, 'deny', 'allow') WHERE kind = 'journal.pruned'`, 6, 'altered'],
])('after retention the chain still catches: %s', async (change, seq, fault) => {
  const { store, passAfter } = rig();
  await passAfter(1);
  await passAfter(31);
  store.db.run(change);
  expect(await verifyChain(store)).toMatchObject({ intact: false, seq, fault });
});

test('entries without a session are due by their number too', () => {
  const { store } = rig();
  const before = store.journal.lastSeq();
  store.db.run(
    `WITH RECURSIVE count (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM count WHERE n < ?)
     INSERT INTO journal (at, kind, via, actor, body_hash, hash) SELECT 1, 'command', 'cli', 'local', '', '' FROM count`,
    KEPT_LOOSE_ENTRIES + 7,
  );
  expect(looseEntriesDue(store, 0)).toBe(before + 7);
});

test("the daemon's timer runs the pass unasked", async () => {
  const { store, tmux, sessionsDir, limits } = rig();
  const supervisor = new Supervisor(
    { store, tmux, sessionsDir, limits: { ...limits, archiveAfterHours: 0 } },
    pino({ enabled: false }),
  );
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  supervisor.start();
  vi.runOnlyPendingTimers();
  vi.useRealTimers();
  await expect.poll(() => store.sessions.get('ended').state).toBe('archived');
  await supervisor.stop();
});
