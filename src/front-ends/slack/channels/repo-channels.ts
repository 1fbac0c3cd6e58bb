import pLimit from 'p-limit';
import { z } from 'zod';
import type { RepoSettings } from '../../../config/settings.js';
import { HERO } from '../../../domain/actor.js';
import { type Finding, messageOf } from '../../../domain/errors.js';
import { pagesOf, reasonOf, slackErrorOf } from '../api.js';
import { callAudited, type SlackContext } from '../context.js';
import { openDirect } from './direct.js';

/** Whoever mends a channel in Slack need not touch Hero. */
const RETRY_MS = 60_000;
const FIRST_RETRY_MS = 2000;
const ANOTHER = 'or set another `channel` in hero.toml.';

const channelSchema = z.object({
  id: z.string(),
  name: z.string().optional(),
  is_member: z.boolean().optional(),
  is_archived: z.boolean().optional(),
});
const oneChannel = z.object({ channel: channelSchema });
const channelsPage = z.object({ channels: z.array(channelSchema) });

type Channel = z.output<typeof channelSchema>;

/** Slack's refusals after which a channel cannot be used, each with what it means and its fix. */
const UNUSABLE: [refusal: RegExp, detail: string, fix: string][] = [
  [
    /^name_taken$/,
    'The name is taken, most likely by a private channel that Hero is not in.',
    `Type \`/invite @Hero\` in that channel, ${ANOTHER}`,
  ],
  [/^is_archived$/, 'It is archived.', `Unarchive it in Slack, ${ANOTHER}`],
  [
    /^invalid_name/,
    'Slack does not accept the name.',
    'Set a `channel` in hero.toml of at most 80 lower-case letters, digits, hyphens and underscores.',
  ],
  [
    /^(restricted_action|no_permission)/,
    'This workspace does not let Hero create or join it.',
    'Create it yourself, and type `/invite @Hero` in it.',
  ],
];

const missingScope = z.object({ data: z.object({ error: z.literal('missing_scope'), needed: z.string() }) });

/** Hero saw for itself what Slack would refuse. The message is Slack's name for that. */
class Unusable extends Error {}

/** Gets the bot into each repo's channel, creating it if need be, and stores its id. Every pass is safe to repeat. */
export class RepoChannels {
  private readonly results = new Map<string, Finding>();
  private readonly inTurn = pLimit(1);
  private retry?: NodeJS.Timeout;
  private failures = 0;
  private directIsOpen = false;

  constructor(private readonly context: SlackContext) {}

  /** Resolves after a pass that began after this call. It never rejects. */
  bind(): Promise<void> {
    const { log, signal } = this.context;
    return this.inTurn(() => this.pass()).catch((error: unknown) => {
      if (!signal.aborted) log.error(`Could not set up the repos' channels: ${messageOf(error)}`);
    });
  }

  findings(): Finding[] {
    return this.context
      .settings()
      .repos.flatMap(({ name, channel }) => (channel && this.results.get(name)) || []);
  }

  private async pass(): Promise<void> {
    const { tables, settings, signal } = this.context;
    clearTimeout(this.retry);
    signal.throwIfAborted();
    const [admin] = settings().adminUsers;
    this.directIsOpen ||= !admin || (await openDirect(admin, this.context).then(Boolean, () => false));

    let listing: Promise<Channel[]> | undefined;
    for (const repo of settings().repos) {
      signal.throwIfAborted();
      if (repo.channel)
        await this.bindOne(repo, repo.channel, () => (listing ??= listChannels(this.context)));
      else tables.setChannelOf(repo, undefined);
    }

    const sound = this.directIsOpen && this.findings().every(({ level }) => level === 'ok');
    this.failures = sound ? 0 : this.failures + 1;
    const wait = Math.min(FIRST_RETRY_MS * this.failures ** 2, RETRY_MS);
    if (!sound) this.retry = setTimeout(() => void this.bind(), wait).unref();
  }

  private async bindOne(repo: RepoSettings, name: string, list: () => Promise<Channel[]>): Promise<void> {
    const { tables, log, signal } = this.context;
    let failure: unknown;
    try {
      const found = (await this.known(repo)) ?? (await list()).find((channel) => channel.name === name);
      if (found?.is_archived) throw new Unusable('is_archived');
      if (found && !found.is_member) await this.change('conversations.join', { channel: found.id });
      const id = found?.id ?? (await this.create(name));
      tables.setChannelOf(repo, id);
      await this.invite(name, id);
    } catch (error) {
      signal.throwIfAborted();
      if (explanationOf(error)) tables.setChannelOf(repo, undefined);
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
    const { tables, api, signal } = this.context;
    const channel = tables.channelOf(repo)?.id;
    if (!channel) return undefined;
    try {
      return oneChannel.parse(await api.call('conversations.info', { channel }, signal)).channel;
    } catch (error) {
      if (slackErrorOf(error) === 'channel_not_found') return undefined;
      throw error;
    }
  }

  private async create(name: string): Promise<string> {
    const { invitations } = this.context.tables;
    // Noted first: if the answer is lost, the next pass finds a channel that nobody else can see yet.
    invitations.set(name, []);
    try {
      const created = await this.change('conversations.create', { name, is_private: true });
      return oneChannel.parse(created).channel.id;
    } catch (error) {
      if (explanationOf(error)) invitations.delete(name);
      throw error;
    }
  }

  /** Only into a channel that Hero made, and each person once, so that they can leave it. */
  private async invite(name: string, channel: string): Promise<void> {
    const { tables, settings } = this.context;
    const invited = tables.invitations.get(name);
    if (!invited) return;
    const { allowedUsers, adminUsers } = settings();
    for (const user of new Set([...adminUsers, ...allowedUsers])) {
      if (invited.includes(user)) continue;
      await this.change('conversations.invite', { channel, users: user }).catch((error: unknown) => {
        const refusal = slackErrorOf(error) ?? '';
        if (!/^(already_in_channel|user_|cant_invite|ura_)/.test(refusal)) throw error;
        if (refusal !== 'already_in_channel')
          this.context.log.warn(`Could not invite ${user} to #${name}: ${refusal}`);
      });
      invited.push(user);
      tables.invitations.set(name, invited);
    }
  }

  private change(method: string, args: Record<string, unknown>): Promise<unknown> {
    return callAudited(method, args, { actor: HERO }, this.context);
  }
}

export async function listChannels(context: SlackContext): Promise<Channel[]> {
  const args = { types: 'public_channel,private_channel', limit: 999 };
  const all: Channel[] = [];
  for await (const page of pagesOf(context, 'conversations.list', args, channelsPage))
    all.push(...page.channels);
  return all;
}

function channelFinding(repo: string, channel: string, failure: unknown): Finding {
  const subject = `Slack channel #${channel}`;
  if (!failure) return { level: 'ok', subject, detail: `A message there starts a session in ${repo}.` };

  const [, detail, fix] = explanationOf(failure) ?? [];
  if (detail && fix) return { level: 'problem', subject, detail: `${repo} has no channel. ${detail}`, fix };

  const scope = missingScope.safeParse(failure).data?.data.needed;
  if (scope) {
    return {
      level: 'problem',
      subject,
      detail: `Setting it up for ${repo} needs the scope ${scope}.`,
      fix: `Add ${scope} under "OAuth & Permissions" in the app's settings, then reinstall the app.`,
    };
  }
  return {
    level: 'warning',
    subject,
    detail: `It could not be set up for ${repo}: ${reasonOf(failure)}.`,
    fix: 'Hero keeps trying. If this lasts, check the network and the bot token.',
  };
}

function explanationOf(error: unknown): (typeof UNUSABLE)[number] | undefined {
  const refusal = error instanceof Unusable ? error.message : (slackErrorOf(error) ?? '');
  return UNUSABLE.find(([pattern]) => pattern.test(refusal));
}
