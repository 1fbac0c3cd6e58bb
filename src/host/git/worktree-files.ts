// Fills a new worktree from what the repo has already. Nothing is fetched, and no session has worked there yet.

import { existsSync } from 'node:fs';
import { lstat, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { realPathSoFar } from '../../config/paths.js';
import { isWithin } from '../../domain/folders.js';
import { listedFew } from '../../domain/text.js';
import { type Placement, placeFiles } from '../files/place-files.js';
import { readExactly } from '../files/untrusted-file.js';
import { hooksFolderOf } from '../sandbox/git-access.js';
import { commitOf, entriesOf, type Repository } from './git.js';
import { copyObject, MOST_POINTER_BYTES, objectIdIn } from './lfs.js';
import { assertNoLinks } from './refs.js';
import { ShadowRepo } from './shadow-repo.js';
import { filtersOf, SUBMODULE_MODE } from './trees.js';

export const WHOLE_TREE_TIMEOUT_MS = 300_000;
const MOST_COPIES = 1000;
const MOST_COPIED_MEGABYTES = 100;
const DEEPEST_SUBMODULE = 5;

/** At any depth, an agent takes settings, hooks or instructions from these. */
const AGENT_FILES = /(^|\/)(\.claude|\.codex|\.agents|\.mcp\.json|(claude|agents)(\.\w+)?\.md)(\/|$)/i;

/** Tells the paths of a checkout from which an agent or git would load something by itself. */
export async function agentSettingsOf(top: string): Promise<(path: string) => boolean> {
  const { PATH = '', HOME = '' } = process.env;
  const hooks = (await hooksFolderOf(top, { PATH, HOME }))?.toLowerCase();
  return (path) => {
    const full = join(top, path).toLowerCase();
    // Husky's folder is `.husky/_`, and runs the scripts beside it. A link above the folder would lead anywhere.
    const isHook = hooks && (isWithin(full, hooks.replace(/\/_$/, '')) || isWithin(hooks, full));
    return AGENT_FILES.test(path) || Boolean(isHook);
  };
}

/** Runs `work` with a shadow of the checkout at `dir`, which is out of the session's reach. */
export async function inShadow<Result>(
  dir: string,
  repository: Repository,
  work: (shadow: ShadowRepo) => Promise<Result>,
): Promise<Result> {
  const shadow = new ShadowRepo(dir, repository);
  await shadow.create();
  return work(shadow).finally(() => shadow.remove());
}

/** By path, the commit of each submodule in the shadow's index. */
export async function submodulesIn(
  shadow: ShadowRepo,
  env?: Record<string, string>,
): Promise<Map<string, string>> {
  const entries = entriesOf(await shadow.git(['ls-files', '-z', '--stage'], { env }));
  const links = entries.filter((entry) => entry.startsWith(SUBMODULE_MODE));
  return new Map(links.map((entry) => [entry.slice(entry.indexOf('\t') + 1), entry.split(' ')[1] ?? '']));
}

interface Filling {
  /** A folder for the shadow. */
  dir: string;
  /** The paths to leave out, as a sparse checkout does. */
  omit?: (path: string) => boolean;
  depth?: number;
}

/** Writes the files and the index of `commit` into an empty checkout. Gives the paths that the repo has no content for. */
export function fillCheckout(
  repository: Repository,
  commit: string,
  { dir, omit, depth = 0 }: Filling,
): Promise<string[]> {
  const options = {
    env: { GIT_INDEX_FILE: join(repository.gitDir, 'index') },
    timeoutMs: WHOLE_TREE_TIMEOUT_MS,
  };
  return inShadow(dir, repository, async (shadow) => {
    const each = (args: string[], paths: string[], more = {}) =>
      shadow.git([...args, '-z', '--stdin'], {
        ...options,
        input: paths.map((path) => `${path}\0`).join(''),
        ...more,
      });

    await shadow.git(['read-tree', '--reset', commit], options);
    const all = entriesOf(await shadow.git(['ls-files', '-z'], options));
    const kept = all.filter((path) => !omit?.(path));
    if (omit) await each(['update-index', '--skip-worktree'], all.filter(omit));
    await shadow.git(['checkout-index', '--all', '--force', '--index'], options);

    const { filled, missing } = await gatherLfsObjects(shadow, kept);
    // Git writes them itself, so that the index has their real sizes and they do not look modified.
    const smudge = { 'filter.lfs.smudge': `cat "$GIT_DIR/objects/lfs/$(sed -n 's/^oid sha256://p')"` };
    for (const path of filled) await rm(join(repository.top, path));
    if (filled.length > 0) await each(['checkout-index', '--force', '--index'], filled, { config: smudge });

    for (const [path, pinned] of await submodulesIn(shadow, options.env)) {
      if (omit?.(path)) continue;
      const inner = depth < DEEPEST_SUBMODULE && (await linkSubmodule(shadow, commit, path, pinned));
      const lacking = inner
        ? await fillCheckout(inner, pinned, { dir: join(dir, 'inner'), omit, depth: depth + 1 })
        : [''];
      missing.push(...lacking.map((name) => join(path, name)));
    }
    return missing;
  });
}

async function gatherLfsObjects(
  shadow: ShadowRepo,
  paths: string[],
): Promise<{ filled: string[]; missing: string[] }> {
  const { top, commonDir } = shadow.repository;
  const found: { filled: string[]; missing: string[] } = { filled: [], missing: [] };
  for (const [path, filter] of await filtersOf(shadow, paths)) {
    const content =
      filter === 'lfs' && (await readExactly(join(top, path), MOST_POINTER_BYTES).catch(() => ''));
    const id = content && typeof content !== 'string' && objectIdIn(content);
    if (id)
      found[
        (await copyObject(commonDir, id, join(shadow.dir, 'objects/lfs', id))) ? 'filled' : 'missing'
      ].push(path);
  }
  return found;
}

/**
 * Gives a submodule a git folder where git would put it, which borrows the objects of the repo's own copy. The result
 * has that copy as its `commonDir`. Nothing if the repo has no copy with this commit.
 */
async function linkSubmodule(
  shadow: ShadowRepo,
  commit: string,
  path: string,
  pinned: string,
): Promise<Repository | undefined> {
  const { repository } = shadow;
  const query = [
    'config',
    '-z',
    '--blob',
    `${commit}:.gitmodules`,
    '--get-regexp',
    String.raw`^submodule\..*\.path$`,
  ];
  const entries = entriesOf(await shadow.git(query).catch(() => ''));
  const name = entries
    .find((entry) => entry.endsWith(`.path\n${path}`))
    ?.slice('submodule.'.length, -`.path\n${path}`.length);
  if (!name || /(^|\/)\.\.?(\/|$)/.test(name)) return undefined;

  const source = join(repository.commonDir, 'modules', name);
  const gitDir = join(repository.gitDir, 'modules', name);
  const top = join(repository.top, path);
  if (realPathSoFar(source) !== source || !existsSync(source) || existsSync(gitDir)) return undefined;
  if (!(await commitOf({ gitDir: source }, pinned))) return undefined;

  assertNoLinks(repository.gitDir, [join('modules', name)]);
  await new ShadowRepo(gitDir, { ...repository, commonDir: source }).create();
  await writeFile(join(gitDir, 'HEAD'), `${pinned}\n`);
  await writeFile(join(top, '.git'), `gitdir: ${relative(top, gitDir)}\n`, { flag: 'wx' });
  return { ...repository, top, gitDir, commonDir: source };
}

/** Copies the ignored files that match `patterns` from the repo's checkout. Gives a sentence for each problem. */
export function copyIgnored(
  from: Repository,
  tree: string,
  patterns: string[],
  hidden: string[],
): Promise<string[]> {
  return inShadow(`${tree}.shadow`, from, async (shadow) => {
    await shadow.copyIndex();
    const problems: string[] = [];
    const paths = new Set<string>();
    for (const pattern of patterns) {
      const found = await shadow.ignoredPaths(pattern).catch(() => []);
      if (found.length === 0) problems.push(`No ignored file matches \`${pattern}\`.`);
      else if (paths.size + found.length > MOST_COPIES)
        problems.push(`\`${pattern}\` would pass the limit of ${MOST_COPIES} files.`);
      else for (const path of found) paths.add(path);
    }

    const placements: Placement[] = [];
    const left: string[] = [];
    let room = MOST_COPIED_MEGABYTES * 1e6;
    for (const path of paths) {
      const file = join(from.top, path);
      const content = hidden.some((each) => isWithin(file, each))
        ? ''
        : await readExactly(file, room).catch(() => '');
      if (typeof content === 'string' || existsSync(join(tree, path))) {
        left.push(path);
        continue;
      }
      const source = join(shadow.dir, `copy-${placements.length}`);
      await writeFile(source, content, { mode: (await lstat(file)).mode & 0o777 });
      placements.push({ path, source });
      room -= content.length;
    }
    await placeFiles(tree, placements);
    if (left.length > 0)
      problems.push(
        `Not copied: ${listedFew(left)}. Hero copies no links, no logins or settings of its own, and ${MOST_COPIED_MEGABYTES} MB at most.`,
      );
    return problems;
  });
}
