import { type FSWatcher, watch } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import writeFileAtomic from 'write-file-atomic';
import type { Settings } from '../../config/settings.js';
import { HERO } from '../../domain/actor.js';
import { SharedRun } from '../../domain/async.js';
import { takesInput } from '../../domain/session.js';
import { listed } from '../../domain/text.js';
import { type HostRules, isListed, networkFiles } from '../../host/sandbox/network/hosts.js';
import { askForHost, hostCards, hostOf, isPushingTo, mayAskForHosts } from './host-cards.js';
import { storeInput } from './inputs.js';
import type { SessionRecord } from './record.js';
import { closeRequest, runtimeRequests } from './requests.js';
import { restart } from './transitions.js';

/** Keeps a sandbox's proxy in step with `allowed_domains` and the answered cards, and asks about the hosts that wait. */
export class HostAccess {
  private readonly files: ReturnType<typeof networkFiles>;
  private readonly job = new SharedRun(() => this.update());
  private watcher?: FSWatcher;
  private written?: HostRules;
  /** The hosts that are refused with no card, for as long as a command pushes to them. */
  private pushedTo: string[] = [];
  private isOutOfDate = true;

  /** `wake` has the session's worker call `sync`. */
  constructor(
    private readonly record: SessionRecord,
    dir: string,
    private readonly settings: () => Settings,
    private readonly wake: () => void,
  ) {
    this.files = networkFiles(dir);
  }

  /** Before a sandbox is built, or picked up. On a full disk a later heartbeat makes up for it. */
  async start(): Promise<void> {
    this.written = undefined;
    this.isOutOfDate = true;
    try {
      await mkdir(this.files.waiting, { recursive: true, mode: 0o700 });
      this.watcher ??= watch(this.files.waiting, { persistent: false }, () => this.refresh()).on(
        'error',
        () => this.stop(),
      );
    } catch {
      // Without file events, the heartbeat finds the hosts that wait.
    }
    await this.sync().catch(() => {});
  }

  stop(): void {
    this.watcher?.close();
    this.watcher = undefined;
  }

  /** Says that the settings, the answers or the hosts that wait may have changed. */
  refresh(): void {
    this.isOutOfDate = true;
    this.wake();
  }

  /** Costs nothing unless there may be news. A refusal of a push ends with that push, which any event may show. */
  async sync(): Promise<void> {
    if (this.isOutOfDate || this.written?.denied.length) await this.job.request();
  }

  /** A denial keeps a command that tries again from asking again. The next turn may ask anew. */
  async forgetDenials(): Promise<void> {
    const { bookkeeping, session } = this.record;
    if (session.turnId || (!bookkeeping.deniedHosts && this.pushedTo.length === 0)) return;
    this.record.updateBookkeeping({ deniedHosts: undefined });
    this.pushedTo = [];
    await this.job.request();
  }

  /** All that it may reach. */
  get domains(): string[] {
    const { listed, granted } = this.rules;
    return [...new Set([...listed, ...granted])].sort();
  }

  /** Starts a program whose domains are fixed again, between two turns, if they have changed. True if it does. */
  restartIfOutdated(): boolean {
    const { record } = this;
    const { launchedDomains, hostsToRetry = [] } = record.bookkeeping;
    if (!launchedDomains) return false;
    const { state, turnId } = record.session;
    const isBusy = turnId || record.store.inputs.next(record.id)?.status === 'dispatched';
    if (!takesInput(state) || isBusy || runtimeRequests(record).length > 0) return false;

    const isOutdated = !isDeepStrictEqual(launchedDomains, this.domains);
    if (!isOutdated && hostsToRetry.length === 0) return false;
    record.store.transaction(() => {
      record.updateBookkeeping({ hostsToRetry: undefined });
      if (isOutdated) {
        record.notify(
          'info',
          'The hosts that it may reach have changed, so the agent restarts. It keeps its conversation.',
        );
        restart(record, 'Its allowed hosts are changing.');
      }
      if (hostsToRetry.length === 0) return;
      const text = `The user has allowed ${listed(hostsToRetry)}. Try again what the sandbox blocked.`;
      storeInput(record, { text, summary: 'Asked the agent to try again.', cause: { actor: HERO } });
    });
    return true;
  }

  private get rules(): HostRules {
    const { record } = this;
    const { grantedHosts = [], deniedHosts = [] } = record.bookkeeping;
    const { repo: name } = record.session;
    const listed = this.settings().repos.find((repo) => repo.name === name)?.allowedDomains ?? [];
    return { listed, granted: grantedHosts, denied: deniedHosts, asks: mayAskForHosts(record) };
  }

  private async update(): Promise<void> {
    const { record } = this;
    this.isOutOfDate = false;
    if (!record.session.confined) return;
    const waiting = await readdir(this.files.waiting).catch(() => undefined);
    if (!waiting) return;
    const isOpen = (host: string): boolean => isListed(this.rules.listed, host);
    for (const host of waiting) if (!isOpen(host)) askForHost(record, host, true);
    for (const card of hostCards(record))
      if (card.status === 'open' && isOpen(hostOf(card))) closeRequest(record, card.id, 'withdrawn');

    const { rules } = this;
    this.pushedTo = [...new Set([...waiting, ...this.pushedTo])].filter((host) => isPushingTo(record, host));
    rules.denied = [...new Set([...rules.denied, ...this.pushedTo])];
    if (!isDeepStrictEqual(rules, this.written)) {
      await writeFileAtomic(this.files.rules, JSON.stringify(rules), { mode: 0o600, fsync: false });
      this.written = rules;
    }
    const isDecided = (host: string): boolean =>
      isListed(rules.listed, host) || rules.granted.includes(host) || rules.denied.includes(host);
    for (const host of waiting.filter(isDecided)) await rm(join(this.files.waiting, host), { force: true });
  }
}
