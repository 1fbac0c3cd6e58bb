// Gets a session's new worktree ready, before its program first starts.

import type { RepoSettings, Settings } from '../../config/settings.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { lastFilledLines, listed, listedFew, oneLine } from '../../domain/text.js';
import { requireRepository } from '../../host/git/git.js';
import { createWorktree, worktreeBranch } from '../../host/git/worktree.js';
import { copyIgnored } from '../../host/git/worktree-files.js';
import { refusedHosts } from '../../host/sandbox/network/hosts.js';
import { privatePaths } from '../../host/sandbox/private-paths.js';
import type { PaneSpec, SessionPanes } from '../../host/tmux/panes.js';
import type { SessionRecord } from './record.js';

const ROLE = 'setup';
const KEY = 'worktree-setup';
const LONGEST_MINUTES = 30;
/** Progress is shown this often at first, and more seldom as the command goes on. */
const PROGRESS_MS = 2000;
const PROGRESS_LINES = 5;
const FAILURE_LINES = 25;

/** Makes the worktree, unless it is made. */
export async function prepareWorktree(
  record: SessionRecord,
  repo: RepoSettings,
  settings: Settings,
): Promise<void> {
  const { id, cwd, worktree, profile } = record.session;
  if (!worktree || worktree.gitDir) return;
  const { fromFork } = worktree;

  const make = async (): Promise<{ gitDir: string; problems: string[] }> => {
    const { gitDir, missing } = await createWorktree(cwd, worktreeBranch(id), worktree);
    const problems =
      missing.length > 0
        ? [
            `The repo has no content for ${listedFew(missing)}. Fetch its submodules and LFS files there first.`,
          ]
        : [];
    if (fromFork || repo.worktreeCopy.length === 0) return { gitDir, problems };
    const from = await requireRepository(repo.path, 'Start a new session.');
    problems.push(
      ...(await copyIgnored(from, cwd, repo.worktreeCopy, await privatePaths(repo.path, settings))),
    );
    return { gitDir, problems };
  };
  const { gitDir, problems } = await make().catch((cause: unknown) => {
    throw new HeroError('unavailable', `Hero could not make the worktree. ${messageOf(cause)}`, { cause });
  });

  record.store.transaction(() => {
    record.update({ worktree: { ...worktree, gitDir } });
    if (problems.length > 0) record.notify('warning', `The worktree is not complete. ${problems.join(' ')}`);
    if (fromFork) {
      const text =
        "This is a fork's code. Agents' settings and instructions and git's hooks are left out of the worktree, and `worktree_copy` and `worktree_setup` are skipped.";
      record.notify('warning', text);
    } else if (repo.worktreeSetup && profile !== 'read-only')
      record.updateBookkeeping({ setup: { command: repo.worktreeSetup } });
  });
}

/** Runs `worktree_setup` in a pane of its own, so that it outlives the daemon. */
export class SetupCommand {
  private watch?: { stop(): void; code?: number };
  private timer?: NodeJS.Timeout;
  private shown?: string;

  /** `wake` has `advance` called again. */
  constructor(
    private readonly record: SessionRecord,
    private readonly panes: SessionPanes,
    private readonly dir: string,
    private readonly wake: () => void,
  ) {}

  /** Starts the command, or looks at it. True once nothing is left to wait for. `specOf` confines a command. */
  async advance(specOf: (role: string, argv: string[]) => Promise<PaneSpec>): Promise<boolean> {
    const { record } = this;
    const { setup } = record.bookkeeping;
    if (!setup) return true;
    const { command } = setup;
    const name = `\`${oneLine(command, 200)}\``;

    let { startedAt = Date.now() } = setup;
    let pane = await this.panes.find(ROLE);
    if (!pane || (await pane.status())?.dead) {
      this.release();
      startedAt = Date.now();
      record.updateBookkeeping({ setup: { command, startedAt } });
      pane = await this.panes.open(
        ROLE,
        await specOf(ROLE, ['/bin/sh', '-c', `exec </dev/null\n${command}`]),
      );
    }
    this.watch ??= {
      stop: pane.onExit((code) => {
        if (this.watch) this.watch.code = code;
        this.wake();
      }),
    };

    const { code } = this.watch;
    const screen = record.store.redact(await pane.screen({ history: 200, joined: true }));
    const last = (lines: number): string | undefined => lastFilledLines(screen, lines) || undefined;
    const ranMs = Date.now() - startedAt;
    if (code === undefined && ranMs < LONGEST_MINUTES * 60_000) {
      if (!this.timer) this.showProgress(`⏳ Setting up the worktree: ${name}`, last(PROGRESS_LINES), ranMs);
      return false;
    }

    this.release();
    const hosts = [...(await refusedHosts(this.dir)), ...(record.bookkeeping.deniedHosts ?? [])];
    const blocked =
      hosts.length > 0 ? ` The sandbox blocked ${listed(hosts)}: see \`allowed_domains\` in hero.toml.` : '';
    const how =
      code === undefined
        ? `ran for ${LONGEST_MINUTES} minutes, and was stopped`
        : `failed with exit code ${code}`;
    record.store.transaction(() => {
      record.updateBookkeeping({ setup: undefined });
      record.notify(
        'info',
        code === 0 ? `✓ Set up the worktree: ${name}` : `✗ Setting up the worktree: ${name}`,
        { key: KEY },
      );
      if (code !== 0)
        record.notify('error', `${name} ${how}.${blocked} The session starts without it.`, {
          block: last(FAILURE_LINES),
        });
    });
    return true;
  }

  /** Leaves the command running. */
  release(): void {
    clearTimeout(this.timer);
    this.watch?.stop();
    this.watch = undefined;
    this.timer = undefined;
  }

  private showProgress(text: string, block: string | undefined, ranMs: number): void {
    if (this.shown !== `${block}`) this.record.notify('info', text, { key: KEY, block });
    this.shown = `${block}`;
    const again = (): void => {
      this.timer = undefined;
      this.wake();
    };
    this.timer = setTimeout(again, Math.max(PROGRESS_MS, ranMs / 10)).unref();
  }
}
