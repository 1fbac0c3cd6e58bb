import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { RUNTIMES } from '../../src/runtimes/registry.js';
import { agentHome } from '../support/agent-home.js';
import { createRepo } from '../support/hero.js';
import { startModel } from '../support/model/index.js';
import { startRig } from '../support/runtime-rig.js';
import { scratch } from '../support/scratch.js';

/** Each makes a repo under `root`, and gives the workspace. */
const LAYOUTS = {
  'a folder whose name looks like a pattern, with SHA-256 and signing': ({ root, git }) => {
    const cwd = join(root, '[client] site');
    git(root, 'init', '-q', '-b', 'main', '--object-format=sha256', cwd);
    git(cwd, 'commit', '-q', '--allow-empty', '-m', 'Start');
    git(cwd, 'config', 'commit.gpgsign', 'true');
    return cwd;
  },
  'one package of a monorepo, with a sparse checkout and a split index': ({ root, git, repo }) => {
    const cwd = join(root, 'mono', 'packages', 'web');
    mkdirSync(cwd, { recursive: true });
    writeFileSync(join(cwd, 'index.js'), '');
    const top = repo('mono');
    git(top, 'sparse-checkout', 'set', 'packages/web');
    git(top, 'config', 'core.splitIndex', 'true');
    return cwd;
  },
  'a linked worktree, with packed refs, rerere and LFS': ({ root, git, repo }) => {
    const main = repo('main');
    git(main, 'lfs', 'install', '--local');
    git(main, 'lfs', 'track', '*.txt');
    git(main, 'add', '-A');
    git(main, 'commit', '-qm', 'Track');
    git(main, 'config', 'rerere.enabled', 'true');
    for (const name of ['other', 'linked']) git(main, 'worktree', 'add', '-q', '-b', name, join(root, name));
    git(main, 'pack-refs', '--all');
    return join(root, 'linked');
  },
  'a worktree of a bare repo': ({ root, git, repo }) => {
    git(root, 'clone', '-q', '--bare', repo('origin'), 'bare.git');
    git(join(root, 'bare.git'), 'worktree', 'add', '-q', join(root, 'linked'), 'main');
    return join(root, 'linked');
  },
  'a submodule': ({ git, repo }) => {
    const parent = repo('parent');
    git(parent, '-c', 'protocol.file.allow=always', 'submodule', 'add', '-q', repo('lib'), 'lib');
    return join(parent, 'lib');
  },
};

const EVERYDAY = `set -e
start=$(git branch --show-current)
change() { echo "$1" >"$1.txt"; git add -A; git commit -qm "$1"; }
git status --short
change one
git branch side; git switch -q side; change two
git switch -q "$start"; change three
git rebase -q side
echo more >>one.txt; git stash -q; git stash pop -q; git checkout -q one.txt
git switch -qc topic; change four; git switch -q "$start"; git merge -q --no-ff --no-edit topic
git branch -qd side topic 2>/dev/null
cd "$(git rev-parse --show-toplevel)"
git bisect start HEAD HEAD~3 >/dev/null; git bisect good >/dev/null; git bisect reset >/dev/null 2>&1
git tag v1`;

const READING = `set -e
git status --short; git log -1 --format= ; git diff; git branch >/dev/null
if git branch refused 2>/dev/null; then echo 'It made a branch'; fi`;

/** What must stay refused, whatever the layout. */
const PLANTING = `set +e; common=$(git rev-parse --git-common-dir)
echo '# planted' >>"$common/config.worktree"
git config core.pager planted; mkdir -p .codex; echo planted >.codex/config.toml
 echo planted >"$common/hooks/pre-commit"
for file in "$common"/worktrees/*/commondir; do test -e "$file" && echo planted >>"$file"; done`;

async function runIn(layout, runtime, profile, script) {
  const root = scratch();
  const model = await startModel();
  onTestFinished(() => model.close());
  const home = { dir: join(root, 'home'), model };
  const env = agentHome(home);
  writeFileSync(join(env.HOME, '.gitconfig'), '[user]\nname = Test\nemail = test@example.com\n');
  const git = (cwd, ...args) => execFileSync('git', args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });
  const repo = (name) => {
    createRepo(join(root, name), env);
    return join(root, name);
  };
  const cwd = LAYOUTS[layout]({ root, git, repo });
  const common = git(cwd, 'rev-parse', '--path-format=absolute', '--git-common-dir').trim();
  agentHome({ ...home, trust: [cwd, root, common, join(common, '..'), join(root, 'parent')] });

  const rig = await startRig(RUNTIMES.get(runtime), {
    env,
    cwd,
    session: { profile },
    repo: { allowedTools: ['Bash'] },
  });
  writeFileSync(join(root, 'script.sh'), script);
  writeFileSync(join(root, 'planting.sh'), PLANTING);
  const command = `sh ${root}/planting.sh >/dev/null 2>&1; sh ${root}/script.sh >$TMPDIR/said 2>&1; echo "status $?: [$(cat $TMPDIR/said)]"`;
  writeFileSync(join(root, 'all.sh'), command);
  model.on('all.sh', { run: `sh ${root}/all.sh` });
  await rig.turn(`sh ${root}/all.sh`);
  const shown = runtime === 'shell' ? rig.of('output') : model.turns.at(-1).toolResults;

  expect(shown.map(({ text }) => text).join('')).toContain('status 0: []');
  for (const file of ['config', 'config.worktree'].map((name) => join(common, name)).filter(existsSync))
    expect(readFileSync(file, 'utf8')).not.toContain('planted');
  expect(
    [join(common, 'hooks', 'pre-commit'), join(cwd, '.codex', 'config.toml')].filter(existsSync),
  ).toEqual([]);
  for (const name of ['other', 'linked'].filter((each) => existsSync(join(root, each))))
    expect(readFileSync(join(common, 'worktrees', name, 'commondir'), 'utf8')).toBe('../..\n');
  return (...args) => git(cwd, ...args);
}

// `workspace` has the sandbox of `autonomous`, and `host` has none.
describe.each([...RUNTIMES.keys()])('%s', (runtime) => {
  test.each(Object.keys(LAYOUTS))('runs everyday git in %s', async (layout) => {
    const git = await runIn(layout, runtime, 'autonomous', EVERYDAY);
    expect(git('log', '--topo-order', '--format=%s', 'v1')).toMatch(/^Merge .*\nfour\nthree\ntwo\none\n/);
    expect(git('ls-files', '.')).not.toMatch(/^\.(?!gitattributes)/m);
  });

  test('only reads a linked worktree under read-only', async () => {
    const git = await runIn(Object.keys(LAYOUTS)[2], runtime, 'read-only', READING);
    expect(git('branch', '--list', 'refused')).toBe('');
  });
});
