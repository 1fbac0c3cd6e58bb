import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { audit, type Caller } from '../../../api/engine.js';
import { namesVerb } from '../../../api/verbs.js';
import type { Cause } from '../../../domain/actor.js';
import { HeroError } from '../../../domain/errors.js';
import { slackErrorOf } from '../api.js';
import { callAudited, callerIn, explained, ifQuick, isListed } from '../context.js';
import type { Rendered } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { renderChoice } from './choices.js';
import type { ReceiveContext } from './private-replies.js';
import { typedText } from './typed-text.js';

/** A burst of starts in one channel shares one look-up. */
const REMEMBER_MS = 3000;
const INVITE =
  'Hero cannot post here, so nothing was started. Invite it with `/invite @Hero`, or use a channel that it is in, and try again.';
const MISSING_READ_SCOPE =
  "Hero's Slack app may not read this kind of conversation, so nothing was started. Use a channel or a direct message. `/hero doctor` says how to add group DMs.";
const ARCHIVED = 'This channel is archived, so nothing was started. Use another channel.';

const commandSchema = z.object({
  text: z.string().default(''),
  user_id: z.string(),
  channel_id: z.string(),
  trigger_id: z.string().default(randomUUID),
  response_url: z.string().optional(),
});

const infoSchema = z.object({
  channel: z.object({
    is_member: z.boolean().optional(),
    is_im: z.boolean().optional(),
    is_mpim: z.boolean().optional(),
    is_private: z.boolean().optional(),
    is_archived: z.boolean().optional(),
  }),
});

/** `/hero ...`, answered privately. */
export class SlashCommands {
  /** By channel, the check that the bot is in it. */
  private readonly checks = new Map<string, Promise<void>>();

  constructor(private readonly context: ReceiveContext) {}

  async handle(body: unknown, ack: (answer?: Rendered) => Promise<void>): Promise<void> {
    const { text, user_id: user, channel_id: channel, trigger_id, response_url } = commandSchema.parse(body);
    const traceId = `slack:${channel}:${trigger_id}`;
    const answering = this.run(text, channel, callerIn(channel, user, traceId, this.context));

    const quick = await ifQuick(answering);
    const acknowledged = await ack(quick).then(
      () => true,
      () => false,
    );
    const answer = await answering;
    if (answer && !(quick && acknowledged)) {
      await this.context.privately.respond({ user, channel, traceId }, response_url, answer);
    }
  }

  private async run(text: string, channel: string, caller: Caller): Promise<Rendered | undefined> {
    const { engine, settings } = this.context;
    const line = typedText({ text }, { inputKind: 'commands' }).trim();
    const received = { kind: 'slack.received', type: 'slash_command', channel, text } as const;
    try {
      audit(this.context, undefined, received, caller);
      if (namesVerb(line, 'start', 'schedule') && isListed(caller.actor.id, settings())) {
        await this.ensureMembership(channel, caller);
      }
      const reply = await engine.run({ caller, line });
      return reply.text || reply.block ? renderNotice(reply) : undefined;
    } catch (error) {
      if (error instanceof HeroError && error.choices) return renderChoice(error, line);
      return renderNotice({ text: explained(error, this.context).message });
    }
  }

  /** Gets the bot into a channel before a session's thread is started there. Throws what to do if it cannot. */
  private ensureMembership(channel: string, cause: Cause): Promise<void> {
    const known = this.checks.get(channel);
    if (known) return known;

    const check = this.join(channel, cause);
    const forget = (): boolean => this.checks.delete(channel);
    check.then(() => setTimeout(forget, REMEMBER_MS).unref(), forget);
    this.checks.set(channel, check);
    return check;
  }

  private async join(channel: string, cause: Cause): Promise<void> {
    const { api, botUser, signal } = this.context;
    const info = await api.call('conversations.info', { channel }, signal).catch(async (error: unknown) => {
      const refusal = slackErrorOf(error) ?? '';
      // To a bot, a private channel that it is not in does not exist.
      if (refusal === 'channel_not_found') throw new HeroError('unavailable', INVITE);
      if (refusal === 'missing_scope' && !(await botUser.hasScope('mpim:read')))
        throw new HeroError('unavailable', MISSING_READ_SCOPE);
      if (!/^(invalid_auth|token_revoked|token_expired|account_inactive)$/.test(refusal)) return;
      throw new HeroError(
        'unavailable',
        `Slack refuses Hero's bot token (\`${refusal}\`), so nothing was started. \`/hero doctor\` says how to fix it.`,
      );
    });
    // When Slack cannot say, the session starts, and delivery keeps trying to post its card.
    const found = infoSchema.safeParse(info).data?.channel;
    if (found?.is_archived) throw new HeroError('unavailable', ARCHIVED);
    if (!found || found.is_member || found.is_im || found.is_mpim) return;
    if (found.is_private) throw new HeroError('unavailable', INVITE);

    await callAudited('conversations.join', { channel }, cause, this.context).catch((error: unknown) => {
      throw new HeroError('unavailable', INVITE, { cause: error });
    });
  }
}
