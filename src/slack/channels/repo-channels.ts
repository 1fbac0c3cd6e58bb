import pLimit from 'p-limit';
import { z } from 'zod';
import type { RepoSettings } from '../../config/settings.js';
import { HERO } from '../../domain/actor.js';
import { messageOf } from '../../domain/errors.js';
import type { Finding } from '../../domain/finding.js';
import { channelOfRepo, setChannelOfRepo } from '../../store/channels.js';
import { slackErrorOf } from '../api.js';
import { pagesOf } from '../pages.js';
import { callAudited } from '../receive/audit.js';
import type { Receiving } from '../receive/receiving.js';
import { openDirect } from './direct.js';
import { channelFinding, isUnusable, Unusable } from './trouble.js';

/** Whoever mends a channel in Slack need not touch Hero. */
const RETRY_MS = 60_000;
const FIRST_RETRY_MS = 2000;

const channelSchema = z.object({
  id: z.string(),
  name: z.string().optional(),
  is_member: z.boolean().optional(),
  is_archived: z.boolean().optional(),
});
const oneChannel = z.object({ channel: channelSchema });
const channelsPage = z.object({ channels: z.array(channelSchema) });
const invitedSchema = z.array(z.string()).optional();

type Channel = z.output<typeof channelSchema>;

/** Gets the bot into each repo's channel, creating it if need be, and stores its id. Every pass is safe to repeat. */
export class RepoChannels {
  private readonly results = new Map<string, Finding>();
  private readonly inTurn = pLimit(1);
  private retry?: NodeJS.Timeout;
  private failures = 0;
  private directIsOpen = false;

  constructor(private readonly receiving: Receiving) {}

  /** Resolves after a pass that began after this call. It never rejects. */
  bind(): Promise<void> {
    const { log, signal } = this.receiving;
    return this.inTurn(() => this.pass()).catch((error: unknown) => {
      if (!signal.aborted) log.error(`Could not set up the repos' channels: ${messageOf(error)}`);
    });
  }

  findings(): Finding[] {
    return this.receiving
      .settings()
      .repos.flatMap(({ name, channel }) => (channel && this.results.get(name)) || []);
  }

  private async pass(): Promise<void> {
    const { store, settings, signal } = this.receiving;
    clearTimeout(this.retry);
    signal.throwIfAborted();
    const [admin] = settings().adminUsers;
    this.directIsOpen ||= !admin || (await openDirect(admin, this.receiving).then(Boolean, () => false));

    let listing: Promise<Channel[]> | undefined;
    for (const repo of settings().repos) {
      signal.throwIfAborted();
      if (repo.channel) await this.bindOne(repo, repo.channel, () => (listing ??= this.list()));
      else setChannelOfRepo(store, repo, undefined);
    }

    const sound = this.directIsOpen && this.findings().every(({ level }) => level === 'ok');
    this.failures = sound ? 0 : this.failures + 1;
    const wait = Math.min(FIRST_RETRY_MS * this.failures ** 2, RETRY_MS);
    if (!sound) this.retry = setTimeout(() => void this.bind(), wait).unref();
  }

  private async bindOne(repo: RepoSettings, name: string, list: () => Promise<Channel[]>): Promise<void> {
    const { store, log, signal } = this.receiving;
    let failure: unknown;
    try {
      const found = (await this.known(repo)) ?? (await list()).find((channel) => channel.name === name);
      if (found?.is_archived) throw new Unusable('is_archived');
      if (found && !found.is_member) await this.change('conversations.join', { channel: found.id });
      const id = found?.id ?? (await this.create(name));
      setChannelOfRepo(store, repo, id);
      await this.invite(name, id);
    } catch (error) {
      signal.throwIfAborted();
      if (isUnusable(error)) setChannelOfRepo(store, repo, undefined);
      failure = error;
    }

    const finding = channelFinding(repo.name, name, failure);
    if (finding.level !== 'ok' && finding.detail !== this.results.get(repo.name)?.detail) {
      log.warn(`${finding.subject}: ${finding.detail} ${finding.fix}`);
    }
    this.results.set(repo.name, finding);
  }

  /** By its id, so that renaming it in Slack changes nothing. */
  private async known(repo: RepoSettings): Promise<Channel | undefined> {
    const { store, api, signal } = this.receiving;
    const channel = channelOfRepo(store, repo);
    try {
      return channel
        ? oneChannel.parse(await api.call('conversations.info', { channel }, signal)).channel
        : undefined;
    } catch (error) {
      if (slackErrorOf(error) === 'channel_not_found') return undefined;
      throw error;
    }
  }

  private async list(): Promise<Channel[]> {
    const args = { types: 'public_channel,private_channel', limit: 999 };
    const all: Channel[] = [];
    for await (const page of pagesOf(this.receiving, 'conversations.list', args, channelsPage)) {
      all.push(...page.channels);
    }
    return all;
  }

  private async create(name: string): Promise<string> {
    const { cursors } = this.receiving.store;
    // Noted first: if the answer is lost, the next pass finds a channel that nobody else can see yet.
    cursors.set(invitedName(name), []);
    try {
      return oneChannel.parse(await this.change('conversations.create', { name, is_private: true })).channel
        .id;
    } catch (error) {
      if (isUnusable(error)) cursors.remove(invitedName(name));
      throw error;
    }
  }

  /** Only into a channel that Hero made, and each person once, so that they can leave it. */
  private async invite(name: string, channel: string): Promise<void> {
    const { store, settings } = this.receiving;
    const invited = invitedSchema.parse(store.cursors.get(invitedName(name)));
    if (!invited) return;
    const { allowedUsers, adminUsers } = settings();
    for (const user of new Set([...adminUsers, ...allowedUsers])) {
      if (invited.includes(user)) continue;
      await this.change('conversations.invite', { channel, users: user }).catch((error: unknown) => {
        const refusal = slackErrorOf(error) ?? '';
        if (!/^(already_in_channel|user_|cant_invite|ura_)/.test(refusal)) throw error;
        if (refusal !== 'already_in_channel')
          this.receiving.log.warn(`Could not invite ${user} to #${name}: ${refusal}`);
      });
      invited.push(user);
      store.cursors.set(invitedName(name), invited);
    }
  }

  private change(method: string, args: Record<string, unknown>): Promise<unknown> {
    return callAudited(method, args, { actor: HERO }, this.receiving);
  }
}

function invitedName(channelName: string): string {
  return `channel-invited:${channelName}`;
}
