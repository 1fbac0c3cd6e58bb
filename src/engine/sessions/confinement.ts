import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { workFolders } from '../../config/paths.js';
import type { Settings } from '../../config/settings.js';
import { isWithin } from '../../domain/folders.js';
import { isLive, type Session, takesInput } from '../../domain/session.js';
import { assertSandbox } from '../../host/sandbox/check.js';
import { denialsIn, hostDenial, isPush, refusedHosts, showsBlockedGit } from '../../host/sandbox/denials.js';
import {
  createMountPoints,
  inodesOfProtected,
  removeMountPoints,
  uncovered,
} from '../../host/sandbox/mount-points.js';
import type { SandboxPolicy } from '../../host/sandbox/policy.js';
import { megabytesIn, removeTempFiles } from '../../host/sandbox/temp-folders.js';
import type { RuntimeEvent } from '../../runtimes/kit/runtime.js';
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
    await createMountPoints(policy);

    // An agent gets a new sandbox for each command. A shell keeps one.
    const lasts = process.platform === 'linux' && this.record.session.inputKind === 'commands';
    this.record.updateBookkeeping({ protectedPaths: lasts ? await inodesOfProtected(policy) : {} });
  }

  adopt(policy: SandboxPolicy | undefined): void {
    this.policy = policy;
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
      await this.warnOfUncovered();
      await this.boundDisk();
    } finally {
      this.measuring = false;
    }
  }

  private async warnOfUncovered(): Promise<void> {
    const { protectedPaths = {} } = this.record.bookkeeping;
    const paths = await uncovered(protectedPaths);
    if (paths.length === 0) return;
    const kept = Object.entries(protectedPaths).filter(([path]) => !paths.includes(path));
    this.record.updateBookkeeping({ protectedPaths: Object.fromEntries(kept) });
    this.record.notify(
      'warning',
      'These were created or replaced after this shell started, so its sandbox does not cover them. `!stop` and `!resume` mend that.',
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
  const others = denials.filter(({ key }) => key !== 'network' || hosts.length === 0);
  for (const { key, text } of [...hosts, ...others]) {
    const { explainedDenials = [] } = record.bookkeeping;
    if (explainedDenials.includes(key)) continue;
    record.store.transaction(() => {
      record.updateBookkeeping({ explainedDenials: [...explainedDenials, key] });
      if (!(isPushing && key.startsWith('network'))) record.notify('info', text);
    });
  }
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
