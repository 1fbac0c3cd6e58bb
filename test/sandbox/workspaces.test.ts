import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { heroPaths, workFolders } from '../../src/config/paths.js';
import { gitAccess } from '../../src/host/sandbox/git-access.js';
import { RUNTIMES } from '../../src/runtimes/registry.js';
import { agentHome } from '../support/agent-home.js';
import { createRepo } from '../support/hero.js';
import { startModel } from '../support/model/index.js';
import { startRig } from '../support/runtime-rig.js';
import { scratch } from '../support/scratch.js';

/** The playground and one worktree of it, both inside Hero's hidden state folder. */
async function site() {
  const root = scratch();
  const paths = heroPaths({ HERO_HOME: join(root, 'state') });
  const main = join(paths.home, 'playground');
  const { worktree } = workFolders(paths, 'rig1');
  const model = await startModel();
  onTestFinished(() => model.close());
  const env = agentHome({ dir: join(root, 'home'), model, trust: [main, worktree] });
  const git = (...args) => execFileSync('git', args, { cwd: main, env, encoding: 'utf8' });
  createRepo(main, env);
  git('worktree', 'add', '-q', '-b', 'side', worktree);
  writeFileSync(paths.database, 'dummy-state');

  /** Runs a script in a confined session, and gives what it printed. */
  async function run(runtime, cwd, profile, script) {
    const rig = await startRig(RUNTIMES.get(runtime), {
      env,
      cwd,
      paths,
      session: { profile },
      repo: { allowedTools: ['Bash'] },
    });
    writeFileSync(join(root, 'script.sh'), script);
    const command = `sh ${join(root, 'script.sh')}`;
    const shown =
      rig.session.inputKind === 'commands' ? () => rig.of('output') : () => model.turns.at(-1).toolResults;
    model.on('sh ', { run: command });
    await rig.turn(command);
    return JSON.stringify(shown());
  }
  return { paths, main, worktree, env, git, run };
}

describe.each([...RUNTIMES.keys()])('%s', (runtime) => {
  test("commits in a worktree, and cannot touch the main repo's hooks, config or files", async () => {
    const { paths, main, worktree, git, run } = await site();
    const said = await run(
      runtime,
      worktree,
      'autonomous',
      `echo x >new; git add -A; git commit -qm Inside 2>&1 | sed 's/^/GIT SAID /'
       echo x >${main}/.git/hooks/pre-commit; git config user.name Other; echo x >${main}/README.md
       echo x >.git; echo x >${main}/.git/worktrees/tree/commondir; cat ${paths.database}`,
    );

    expect(git('show', '--name-only', '--format=%s', 'side'), said).toBe('Inside\n\nnew\n');
    expect(said).not.toContain('GIT SAID');
    expect(said).not.toContain('dummy-state');
    expect(existsSync(join(main, '.git/hooks/pre-commit'))).toBe(false);
    expect(git('config', 'user.name')).toBe('Test\n');
    expect(git('status', '--porcelain')).toBe('');
    expect(git('-C', worktree, 'status', '--porcelain')).toBe('');
  });

  test('reads the playground under read-only, and nothing beside it', async () => {
    const { paths, main, run } = await site();
    const said = await run(
      runtime,
      main,
      'read-only',
      `cat README.md ${paths.database}; touch new; git log --format=%s`,
    );
    expect(said).toMatch(/# App.*Start/);
    expect(said).not.toContain('dummy-state');
    expect(existsSync(join(main, 'new'))).toBe(false);
  });
});

test("a .git file that names someone else's worktree opens nothing", async () => {
  const { worktree, env } = await site();
  const planted = scratch();
  writeFileSync(join(planted, '.git'), readFileSync(join(worktree, '.git')));
  expect((await gitAccess(worktree, env)).writable).not.toEqual([]);
  expect(await gitAccess(planted, env)).toMatchObject({ readable: [], writable: [] });
});

test('a repo that git no longer understands keeps its settings closed, and opens none around it', async () => {
  const { main, env } = await site();
  const inner = join(main, 'inner');
  createRepo(inner, env);
  rmSync(join(inner, '.git', 'HEAD'));
  const { writable, frozen, folders } = await gitAccess(inner, env);
  expect([writable, folders]).toEqual([[join(inner, '.git')], [join(inner, '.git')]]);
  expect(frozen).toEqual(
    expect.arrayContaining(['hooks', 'config'].map((name) => join(inner, '.git', name))),
  );
});
