// Times the dashboard with 1,000 sessions and a million journal entries: node scripts/run.js scripts/measure-dashboard.ts

import { loadavg } from 'node:os';
import { pino } from 'pino';
import { prepareHome } from '../src/config/paths.js';
import { Indexer } from '../src/dashboard/indexer.js';
import { sha256 } from '../src/domain/digest.js';
import { CHAIN_START, chainHash } from '../src/store/chain.js';
import { Store } from '../src/store/store.js';
import { launchChromium, openDashboard } from '../test/browser/chromium.js';
import { signIn } from '../test/dashboard/client.js';
import { startHero } from '../test/support/hero.js';

const SESSIONS = 1000;
const TURNS = 125_000;
const ENTRY_GAP_MS = 200;

const idOf = (number: number): string => `s${`${number}`.padStart(5, '0')}`;

function eventsOf(turn: number) {
  const turnId = `t${turn}`;
  return [
    { kind: 'input.queued', inputId: turn, text: `run the tests of module${turn}` },
    { kind: 'input.dispatched', inputId: turn },
    { kind: 'input.accepted', inputId: turn },
    { kind: 'turn.started', turnId },
    { kind: 'session.state', from: 'idle', to: 'running' },
    {
      kind: 'message',
      turnId,
      messageId: turnId,
      markdown: `All **${turn % 97} tests** of \`module${turn}\` pass.`,
    },
    { kind: 'turn.ended', turnId, outcome: 'done' },
    { kind: 'session.state', from: 'running', to: 'idle' },
  ];
}

function fill(store: Store, cwd: string): void {
  const start = Date.now() - TURNS * 8 * ENTRY_GAP_MS;
  const common = {
    runtime: 'claude',
    reads: 'prose',
    repo: 'app',
    cwd,
    profile: 'workspace',
    owner: 'local',
  };
  for (let number = 0; number < SESSIONS; number++) {
    store.sessions.insert({
      ...common,
      id: idOf(number),
      state: 'closed',
      createdAt: start,
      activeAt: start + number,
    });
  }
  let seq = 0;
  let hash = CHAIN_START;
  for (let turn = 0; turn < TURNS; turn++) {
    for (const event of eventsOf(turn)) {
      const body = JSON.stringify(event);
      const head = {
        seq: ++seq,
        at: start + seq * ENTRY_GAP_MS,
        session_id: idOf(turn % SESSIONS),
        kind: event.kind,
      };
      const row = { ...head, via: 'cli', actor: 'local', trail: `cli:${turn}`, body_hash: sha256(body) };
      hash = chainHash(hash, row);
      store.sql.run(
        'INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)',
        ...Object.values(row),
        hash,
        body,
      );
    }
  }
}

async function time(name: string, runs: number, work: () => unknown): Promise<void> {
  const times = [];
  for (let run = 0; run < runs; run++) {
    const started = performance.now();
    await work();
    times.push(performance.now() - started);
  }
  console.log(
    `${times
      .sort((a, b) => a - b)
      [runs >> 1].toFixed(0)
      .padStart(7)} ms  ${name}`,
  );
}

const hero = await startHero({ slack: false, start: false });
const browser = await launchChromium();
try {
  await prepareHome(hero.paths);
  const store = new Store(hero.paths.database);
  store.sql.pragma('cache_size = -500000');
  await time('writing the journal', 1, () => store.transaction(() => fill(store, hero.repo)));
  const indexer = new Indexer(store, pino());
  await time('indexing it, without rests', 1, () => {
    while (indexer.slice());
  });
  store.close();
  await time('starting the daemon', 1, () => hero.start());

  console.log(`Medians of 5, at a load average of ${loadavg()[0].toFixed(1)}:`);
  const client = await signIn(hero);
  const dayAgo = Date.now() - 86_400_000;
  for (const path of [
    ...['overview', 'sessions', 'sessions/s00500', 'sessions/s00500/details', 'audit', 'audit?kind=input'],
    ...['audit?session=s00500&kind=message', `audit?until=${dayAgo}`, 'audit?user=local&kind=notice'],
    ...['audit?trail=cli:5', 'search?q=module4242', 'search?q=tests', 'search?q=mod'],
  ]) {
    await time(`GET /api/${path}`, 5, () => client.get(`/api/${path}`));
  }
  await time('GET /metrics', 5, async () => (await client.fetch('/metrics')).text());
  await time('verifying the chain, once', 1, () => client.get('/api/audit/chain'));

  const { page } = await openDashboard(browser, hero);
  const pages = {
    '/no-such-page': '.empty',
    '/': '.sessions',
    '/sessions/s00500': '.markdown',
    '/audit': '.audit',
    '/search?q=tests': '.matches',
  };
  for (const [path, content] of Object.entries(pages)) {
    await time(`Chromium, from a fresh load to the content of ${path}`, 5, async () => {
      await page.goto(path);
      await page.waitForFunction((selector) => document.querySelector(selector), content);
    });
  }
} finally {
  await browser.close();
  await hero.close();
}
