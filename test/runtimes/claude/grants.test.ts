import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { permissionsOf } from '../../../src/runtimes/claude/grants.js';
import { startClaude } from './claude-rig.js';

const FOR_SESSION = { type: 'allow', scope: 'session' };

test('rules, folders and "all edits" outlast a restart of Claude Code, and open no sandbox', async () => {
  const claude = await startClaude({ session: { profile: 'workspace' } });
  const { rig, model, home, cwd } = claude;
  const outside = join(home, 'outside');
  mkdirSync(outside);
  writeFileSync(join(outside, 'file'), 'readable');
  const quoted = String.raw`sh -c 'touch ${outside}/made; echo "(hunter2\\)"'`;
  const write = (folder, name) => ({ write: { path: join(folder, name), content: 'x' } });
  const { scratch } = rig.policy.folders;

  const granted = [{ run: quoted }, { run: `touch ${outside}/made` }, write(scratch, 'one')];
  model.on('grant it', ...granted);
  await rig.deliver('grant it');
  for (const at of granted.keys()) await rig.driver.answer((await claude.request(at)).requestId, FOR_SESSION);
  await claude.ended();
  expect(JSON.stringify(rig.checkpoint)).not.toMatch(/hunter2|outside/);

  await rig.driver.setModel('haiku');
  claude.forget();
  model.on(
    'use it',
    { run: quoted },
    { run: `cat ${outside}/file` },
    write(scratch, 'two'),
    write(cwd, 'three'),
  );
  await rig.turn('use it');
  const results = model.turns.at(-1).toolResults.map(({ text }) => text);

  expect(rig.of('request.opened')).toEqual([]);
  expect(results.slice(0, 2)).toEqual([
    expect.stringContaining('(hunter2'),
    expect.stringContaining('readable'),
  ]);
  expect(readdirSync(outside)).toEqual(['file']);
  expect([join(scratch, 'two'), join(cwd, 'three')].map(existsSync)).toEqual([true, true]);
  expect(
    [join(home, '.claude', 'settings.json'), join(cwd, '.claude', 'settings.local.json')].filter(existsSync),
  ).toEqual([]);

  model.on('plan it', { tool: { name: 'EnterPlanMode', input: {} } }, { plan: '# Plan' }, write(cwd, 'four'));
  await rig.deliver('plan it');
  await rig.driver.answer((await claude.request()).requestId, { type: 'allow', scope: 'once' });
  await claude.ended(1);
  expect(existsSync(join(cwd, 'four'))).toBe(true);
});

const rule = (toolName, ruleContent?) => ({
  type: 'addRules',
  behavior: 'allow',
  rules: [{ toolName, ruleContent }],
});
const folder = (path) => ({ type: 'addDirectories', directories: [path] });
const SANDBOX = { writable: ['/repo'], domains: ['a.example', '*.b.example', 'c.example:8080'] };

test.each([
  [rule('mcp__lab__probe'), 'mcp__lab__probe', 'mcp__lab__probe'],
  [rule('Bash', 'echo a) Bash(*'), 'Bash(echo a\\) Bash\\(*)', 'Bash(echo a\\) Bash\\(*)'],
  [rule('Read', '/docs/**'), 'Read(//repo/docs/**)', 'Read(//repo/docs/**)'],
  [rule('Edit', '/.claude/**'), 'Edit(//repo/.claude/**)', ''],
  [rule('Edit', '~/notes/**'), 'Edit(~/notes/**)', ''],
  [rule('WebFetch', 'domain:a.example'), 'WebFetch(domain:a.example)', 'WebFetch(domain:a.example)'],
  [rule('WebFetch', 'domain:x.b.example'), 'WebFetch(domain:x.b.example)', 'WebFetch(domain:x.b.example)'],
  [rule('WebFetch', 'domain:c.example'), 'WebFetch(domain:c.example)', ''],
  [folder('/repo'), '/repo', '/repo'],
  [folder('/repo/link'), '/repo/link', 'Read(//repo/link/**)'],
  [folder('/srv/*'), '/srv/*', ''],
])('%j is launched as %j, and in a sandbox as %j', (grant, unconfined, confined) => {
  const entries = (sandbox?) =>
    Object.values(permissionsOf([grant], '/repo', sandbox))
      .flat()
      .join();
  expect([entries(), entries(SANDBOX)]).toEqual([unconfined, confined]);
});
