import { existsSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { workFolders } from '../../config/paths.js';
import type { Settings } from '../../config/settings.js';
import { isWithin } from '../../domain/folders.js';
import { isLive, type Session, takesInput } from '../../domain/session.js';
import { assertSandbox } from '../../host/sandbox/check.js';
import {
  type Denial,
  denialsIn,
  hostDenial,
  isPush,
  OLD_SANDBOX,
  showsBlockedGit,
} from '../../host/sandbox/denials.js';
import {
  createMountPoints,
  inodesOfProtected,
  removeMountPoints,
  uncovered,
} from '../../host/sandbox/mount-points.js';
import { refusedHosts } from '../../host/sandbox/network/hosts.js';
import type { SandboxPolicy } from '../../host/sandbox/policy.js';
import { megabytesIn, removeTempFiles } from '../../host/sandbox/temp-folders.js';
import { prepareToolchains } from '../../host/sandbox/toolchains.js';
import type { RuntimeEvent } from '../../runtimes/kit/runtime.js';
import { hostCards } from './host-cards.js';
import type { SessionRecord } from './record.js';
import { beginStop } from './transitions.js';

/** A session that does nothing is measured only once in this many heartbeats. */
const QUIET_BEATS = 60;

/** Looks after one session's sandbox, from the launch to the tidying up, and its share of the disk. */
export class Confinement {
  private policy?: SandboxPolicy;
  private measuring = false;
  /** The session's `activeAt` when it was last measured. */
  private measuredActivity?: number;
  private quietBeats = 0;

  constructor(
    private readonly record: SessionRecord,
    private readonly dir: string,
    private readonly settings: () => Settings,
  ) {}

  /** Before a launch. Throws if the machine cannot confine it. */
  async prepare(policy: SandboxPolicy | undefined, env: Record<string, string>): Promise<void> {
    this.policy = policy;
    this.measuredActivity = this.record.session.activeAt;
    if (!policy) return;
    await assertSandbox(env);
    await this.createFiles(policy);
    if (policy.git.problem) explainOnce(this.record, { key: 'git folder', text: policy.git.problem });

    // An agent gets a new sandbox for each command. A shell keeps one.
    const lasts = process.platform === 'linux' && this.record.session.inputKind === 'commands';
    this.record.updateBookkeeping({
      asksForHosts: true,
      protectedPaths: lasts ? await inodesOfProtected(policy) : {},
    });
  }

  async adopt(policy: SandboxPolicy | undefined): Promise<void> {
    this.policy = policy;
    // A preview, or a change of model, builds today's sandbox beside an older one.
    if (policy && !this.record.bookkeeping.asksForHosts) await this.createFiles(policy).catch(() => {});
  }

  private async createFiles(policy: SandboxPolicy): Promise<void> {
    await createMountPoints(policy);
    await prepareToolchains(policy.cache, policy.folders.support, this.settings().environment);
  }

  /**
   * Git makes no `commondir` in a main git folder, and would take its settings from where one points. A sandbox
   * cannot protect a name that must not exist.
   */
  removePlantedSettings(): void {
    for (const file of this.policy?.git.folders.map((folder) => join(folder, 'commondir')) ?? []) {
      if (!existsSync(file)) continue;
      rmSync(file, { recursive: true, force: true });
      const text = `Hero removed \`${file}\`, which could have made git run a command outside the sandbox. Look at what this session did.`;
      this.record.notify('warning', text, { mention: true });
    }
  }

  /** After its processes have ended. */
  async tidy(): Promise<void> {
    const { id, cwd, confined } = this.record.session;
    if (!confined) return;
    const { files, paths, limits } = this.settings();

    const { sessions } = this.record.store;
    const isShared = sessions
      .current()
      .filter(
        (other) =>
          other.id !== id &&
          other.confined &&
          (isLive(other.state) || sessions.bookkeeping(other.id).launchedAt),
      )
      .some((other) => isWithin(other.cwd, cwd) || isWithin(cwd, other.cwd));
    if (!isShared) removeMountPoints(cwd, [...files.env, ...files.toml]);

    const folders = workFolders(paths, id);
    await removeTempFiles(folders);
    if (this.record.bookkeeping.launchedAt && (await this.isOver(limits.diskMb))) {
      await rm(folders.scratch, { recursive: true, force: true });
    }
    this.removePlantedSettings();
    await this.boundCache();
  }

  /** A repo's cache is emptied when it has passed the limit, and none of the repo's sessions runs. */
  private async boundCache(): Promise<void> {
    const { record, policy } = this;
    const { diskMb } = this.settings().limits;
    const { repo } = record.session;
    const isInUse = (): boolean =>
      record.store.sessions
        .current()
        .some((other) => other.id !== record.id && other.repo === repo && isLive(other.state));
    if (!policy || diskMb === 0 || !record.bookkeeping.launchedAt || isInUse()) return;
    if ((await megabytesIn([policy.cache])) > diskMb && !isInUse())
      await rm(policy.cache, { recursive: true, force: true });
  }

  /** At each heartbeat. */
  async inspect({ activeAt, turnId }: Session): Promise<void> {
    this.measuredActivity ??= activeAt;
    const isBusy = turnId !== undefined || activeAt !== this.measuredActivity;
    if (!this.policy || this.measuring || (!isBusy && ++this.quietBeats < QUIET_BEATS)) return;

    this.measuring = true;
    this.measuredActivity = activeAt;
    this.quietBeats = 0;
    try {
      this.removePlantedSettings();
      await this.warnOfUncovered();
      await this.boundDisk();
    } finally {
      this.measuring = false;
    }
  }

  async warnOfUncovered(): Promise<void> {
    const found = await uncovered(this.record.bookkeeping.protectedPaths ?? {});
    const { protectedPaths = {} } = this.record.bookkeeping;
    const paths = found.filter((path) => path in protectedPaths);
    if (paths.length === 0) return;
    const kept = Object.entries(protectedPaths).filter(([path]) => !paths.includes(path));
    this.record.updateBookkeeping({ protectedPaths: Object.fromEntries(kept) });
    this.record.notify(
      'warning',
      'These were created or replaced after this shell started, so its sandbox does not cover them. `!stop` and `!resume` fix that.',
      { block: paths.join('\n') },
    );
  }

  private async boundDisk(): Promise<void> {
    const { diskMb } = this.settings().limits;
    if (!(await this.isOver(diskMb)) || !takesInput(this.record.session.state)) return;
    this.record.store.transaction(() => {
      this.record.notify(
        'warning',
        `This session's temporary files passed ${diskMb} MB, so Hero stops it and empties \`$TMPDIR\`. The workspace is untouched. \`HERO_DISK_LIMIT_MB\` sets the limit.`,
      );
      beginStop(this.record, 'It passed its disk limit.');
    });
  }

  /** The spool has a bound of its own. */
  private async isOver(diskMb: number): Promise<boolean> {
    if (diskMb === 0) return false;
    const { paths } = this.settings();
    const { id, runtime } = this.record.session;
    return (await megabytesIn([workFolders(paths, id).scratch, join(this.dir, runtime)])) > diskMb;
  }
}

/** Explains, once each, the denials that these stored events show. `dir` is the session's private folder. */
export async function explainDenials(
  record: SessionRecord,
  policy: SandboxPolicy,
  dir: string,
  events: RuntimeEvent[],
): Promise<void> {
  const { session } = record;
  // Allowing its host would not help a push, which has no login either.
  const isPushing = explainPush(record, events);
  const denials = events.flatMap((event) => denialsIn(errorTextIn(event), policy, session));
  if (denials.length === 0 && !events.some(({ kind }) => kind === 'turn.ended')) return;

  // The proxy names the host, which says more than any error text.
  const hosts = (await refusedHosts(dir)).map((host) => hostDenial(host, session));
  const { deniedHosts, grantedHosts, asksForHosts } = record.bookkeeping;
  const hasAsked = deniedHosts || grantedHosts || hostCards(record).length > 0;
  const others = denials.filter(({ key }) => key !== 'network' || (hosts.length === 0 && !hasAsked));
  for (const denial of [...hosts, ...others]) {
    const isNetwork = denial.key.startsWith('network');
    explainOnce(record, isNetwork && !asksForHosts ? OLD_SANDBOX : denial, isPushing && isNetwork);
  }
}

function explainOnce(record: SessionRecord, { key, text }: Denial, silently = false): void {
  const { explainedDenials = [] } = record.bookkeeping;
  if (explainedDenials.includes(key)) return;
  record.store.transaction(() => {
    record.updateBookkeeping({ explainedDenials: [...explainedDenials, key] });
    if (!silently) record.notify('info', text);
  });
}

/** Whether these events show a `git push` that the sandbox stopped. The thread is told once for each input. */
function explainPush(record: SessionRecord, events: RuntimeEvent[]): boolean {
  const { store, id: sessionId } = record;
  const failures = events.filter((event) => showsBlockedGit(outputOf(event)));
  if (failures.length === 0) return false;
  const [input] = store.journal.read({ sessionId, kinds: ['input.dispatched'], newestFirst: true, limit: 1 });
  const typed = store.journal.queuedIn(input?.traceId)?.event.text ?? '';
  if (!failures.some((event) => isPush(event.kind === 'step' ? event.title : typed))) return false;

  if (record.bookkeeping.explainedPush === (input?.seq ?? 0)) return true;
  store.transaction(() => {
    record.updateBookkeeping({ explainedPush: input?.seq ?? 0 });
    record.notify('info', 'A sandboxed session has no login, so it cannot push. Hero can, after a card.', {
      buttons: [{ label: 'Push', verb: 'push' }],
    });
  });
  return true;
}

function outputOf(event: RuntimeEvent): string {
  return event.kind === 'step' ? (event.output ?? '') : errorTextIn(event);
}

function errorTextIn(event: RuntimeEvent): string {
  if (event.kind === 'output') return event.text;
  return event.kind === 'step' && event.status === 'failed' ? (event.output ?? '') : '';
}
