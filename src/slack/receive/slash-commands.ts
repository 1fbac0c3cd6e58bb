import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { AmbiguousSession, type Caller } from '../../commands/gateway.js';
import type { Rendered } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { Membership } from './membership.js';
import type { PrivateReplies } from './private-replies.js';
import { explained, ifQuick, isListed, type Receiving } from './receiving.js';
import { renderChoice } from './session-choice.js';
import { typedText } from './text/typed-text.js';

const commandSchema = z.object({
  text: z.string().default(''),
  user_id: z.string(),
  channel_id: z.string(),
  trigger_id: z.string().default(randomUUID),
  response_url: z.string().optional(),
});

/** `/hero ...`, answered privately. */
export class SlashCommands {
  private readonly membership: Membership;

  constructor(
    private readonly receiving: Receiving,
    private readonly privately: PrivateReplies,
  ) {
    this.membership = new Membership(receiving);
  }

  async handle(body: unknown, ack: (answer?: Rendered) => Promise<void>): Promise<void> {
    const { text, user_id: user, channel_id: channel, trigger_id, response_url } = commandSchema.parse(body);
    const trail = `slack:${channel}:${trigger_id}`;
    const answering = this.run(text, { actor: { via: 'slack', id: user }, trail, channel });

    const quick = await ifQuick(answering);
    const acknowledged = await ack(quick).then(
      () => true,
      () => false,
    );
    const answer = await answering;
    if (answer && !(quick && acknowledged)) {
      await this.privately.respond({ user, channel, trail }, response_url, answer);
    }
  }

  private async run(text: string, caller: Caller & { channel: string }): Promise<Rendered | undefined> {
    const { store, gateway, settings } = this.receiving;
    const { channel, actor } = caller;
    const line = typedText({ text }, { reads: 'commands' }).trim();
    try {
      store.disk.audit(undefined, { kind: 'slack.received', type: 'slash_command', channel, text }, caller);
      if (/^!?start\s/i.test(`${line} `) && isListed(actor.id, settings())) {
        await this.membership.ensure(channel, caller);
      }
      const reply = await gateway.runLine(line, caller);
      return reply.text || reply.block ? renderNotice(reply) : undefined;
    } catch (error) {
      if (error instanceof AmbiguousSession) return renderChoice(error, line);
      return renderNotice({ text: explained(error, this.receiving).message });
    }
  }
}
