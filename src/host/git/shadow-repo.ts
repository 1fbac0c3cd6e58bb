import { lstat, mkdir, mkdtemp, readdir, rm, utimes, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { readExactly } from '../files/untrusted-file.js';
import { PLACEHOLDERS } from '../sandbox/mount-points.js';
import { AGENT_SETTINGS } from '../sandbox/policy.js';
import { entriesOf, type GitOptions, type Repository, runGit } from './git.js';
import { assertNoLinks } from './refs.js';

const MOST_INDEX_BYTES = 256 * 1024 * 1024;
const MOST_EXCLUDE_BYTES = 1024 * 1024;

/**
 * A git folder of Hero's own over someone's checkout. It borrows their objects and has its own index and
 * settings, so no hook, filter, diff driver, include or remote of theirs exists for it, and nothing of theirs
 * is written. Use plumbing only: `add` and `status` run git inside submodules, with the settings found there.
 */
export class ShadowRepo {
  /** `env` is added to each call's. */
  constructor(
    readonly dir: string,
    readonly repository: Repository,
    readonly env: Record<string, string> = {},
  ) {}

  /** Replaces whatever is in `dir`. */
  async create(): Promise<void> {
    const { commonDir, objectFormat } = this.repository;
    await this.remove();
    for (const folder of ['objects/info', 'refs', 'info'])
      await mkdir(join(this.dir, folder), { recursive: true, mode: 0o700 });

    const files = {
      HEAD: 'ref: refs/heads/none',
      config: `[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = ${objectFormat}`,
      'objects/info/alternates': join(commonDir, 'objects'),
    };
    for (const [name, text] of Object.entries(files)) await writeFile(join(this.dir, name), `${text}\n`);
  }

  remove(): Promise<void> {
    return rm(this.dir, { recursive: true, force: true });
  }

  /** Starts from a copy of the checkout's index, whose timestamps save reading every file. */
  async copyIndex(): Promise<void> {
    const { gitDir } = this.repository;
    for (const name of (await readdir(gitDir)).filter((name) => /^(index|sharedindex\.\w+)$/.test(name))) {
      const { mtime } = await lstat(join(gitDir, name));
      const content = await readExactly(join(gitDir, name), MOST_INDEX_BYTES).catch(() => 'special');
      if (typeof content === 'string') continue;
      await writeFile(join(this.dir, name), content);
      // Git distrusts the timestamps of files that are as new as the index.
      await utimes(join(this.dir, name), mtime, mtime);
    }
  }

  git(args: string[], options: Partial<GitOptions> = {}): Promise<Buffer> {
    const { top, config } = this.repository;
    return runGit(args, {
      cwd: top,
      ...options,
      config: { ...config, 'core.quotePath': 'false', 'core.safecrlf': 'false', ...options.config },
      env: { GIT_CONFIG_NOSYSTEM: '1', GIT_DIR: this.dir, GIT_WORK_TREE: top, ...this.env, ...options.env },
    });
  }

  /** The output as text, without its last newline. */
  async ask(args: string[], options?: Partial<GitOptions>): Promise<string> {
    return (await this.git(args, options)).toString().replace(/\n$/, '');
  }

  /**
   * The paths in `folder` that differ from the index or are new and not ignored, from the checkout's top.
   * A repository inside the checkout is one path, which ends in a slash.
   */
  async changedPaths(folder: string, timeoutMs?: number): Promise<string[]> {
    const { top } = this.repository;
    await this.copyExcludes();
    const args = ['ls-files', '-z', '--full-name', '--modified', '--others', '--exclude-standard'];
    const paths = new Set(entriesOf(await this.git(args, { cwd: folder, timeoutMs })));
    for (const path of paths) if (await isPlaceholder(folder, join(top, path))) paths.delete(path);
    return [...paths];
  }

  /** The ignored files that a path, a folder or a pattern names. */
  async ignoredPaths(pattern: string): Promise<string[]> {
    await this.copyExcludes();
    return entriesOf(
      await this.git(['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--', pattern]),
    );
  }

  private async copyExcludes(): Promise<void> {
    const file = join(this.repository.commonDir, 'info/exclude');
    const excludes = await readExactly(file, MOST_EXCLUDE_BYTES).catch(() => '');
    await writeFile(join(this.dir, 'info/exclude'), typeof excludes === 'string' ? '' : excludes);
  }
}

/**
 * Runs `work` with a new shadow in `folder`, which no session may reach. Unlike other shadows it writes its objects
 * into the repo, so that the repo's refs can then point to them.
 */
export async function withWritingShadow<Result>(
  folder: string,
  repository: Repository,
  work: (shadow: ShadowRepo) => Promise<Result>,
): Promise<Result> {
  const { commonDir } = repository;
  assertNoLinks(commonDir, ['objects/pack']);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const env = { GIT_OBJECT_DIRECTORY: join(commonDir, 'objects') };
  const shadow = new ShadowRepo(await mkdtemp(join(folder, 'git-')), repository, env);
  try {
    await shadow.create();
    const shallow = await readExactly(join(commonDir, 'shallow'), MOST_EXCLUDE_BYTES).catch(() => '');
    if (typeof shallow !== 'string') await writeFile(join(shadow.dir, 'shallow'), shallow);
    return await work(shadow);
  } finally {
    await shadow.remove();
  }
}

/** A sandbox keeps empty, read-only files in the workspace while it runs. They are nobody's work. */
async function isPlaceholder(workspace: string, path: string): Promise<boolean> {
  const [name = ''] = relative(workspace, path).split('/');
  if (!PLACEHOLDERS.includes(name) && !AGENT_SETTINGS.includes(name)) return false;
  const found = await lstat(path).catch(() => undefined);
  return found?.size === 0 && !(found.mode & 0o222);
}
