import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Caller, Reply } from '../../commands/gateway.js';
import { renderNotice } from '../render/notice.js';
import { commandOf } from './clicked-command.js';
import type { PrivateReplies } from './private-replies.js';
import { explained, type Receiving } from './receiving.js';
import { repoChoiceOf } from './repo-choice.js';
import type { RepoQuestions } from './repo-questions.js';
import { choiceOf } from './session-choice.js';

const clickSchema = z.object({
  user: z.object({ id: z.string() }),
  channel: z.object({ id: z.string() }),
  trigger_id: z.string().default(randomUUID),
  response_url: z.string().optional(),
  message: z.object({ ts: z.string(), thread_ts: z.string().optional() }).optional(),
});

/** Buttons. The thread shows what a click did; only a failure or a reply is told to whoever clicked. */
export class Clicks {
  constructor(
    private readonly receiving: Receiving,
    private readonly privately: PrivateReplies,
    private readonly questions: RepoQuestions,
  ) {}

  async handle(body: unknown): Promise<void> {
    const click = clickSchema.safeParse(body).data;
    if (!click) return;
    const { store } = this.receiving;
    const { message, response_url } = click;
    const [user, channel] = [click.user.id, click.channel.id];
    const trail = `slack:${channel}:${click.trigger_id}`;

    const choice = choiceOf(body);
    const sessionId =
      choice?.sessionId ?? (message && store.sessions.byThread(channel, message.thread_ts ?? message.ts)?.id);
    const caller: Caller & { channel: string } = {
      actor: { via: 'slack', id: user },
      trail,
      channel,
      sessionId,
    };
    const reply = await this.run(body, caller, message?.ts).catch(
      (error: unknown): Reply => ({ text: explained(error, this.receiving).message }),
    );

    const spoken = Boolean(reply.text || reply.block);
    if (choice) {
      const answer = renderNotice(spoken ? reply : { text: `Ran \`${choice.line}\` on \`${sessionId}\`.` });
      await this.privately.respond({ user, channel, trail }, response_url, answer, true);
    } else if (spoken) {
      // The card is clicked from the channel, where an answer inside its thread would go unseen.
      const threadTs = message?.thread_ts === message?.ts ? undefined : message?.thread_ts;
      await this.privately.post({ user, channel, threadTs, trail }, renderNotice(reply));
    }
  }

  private async run(body: unknown, caller: Caller & { channel: string }, ts?: string): Promise<Reply> {
    const { store, gateway } = this.receiving;
    const wanted =
      repoChoiceOf(body) ??
      choiceOf(body) ??
      commandOf(body, (session, request) => store.requests.get(session, request)?.request);
    if (!wanted) return { text: '' };

    const { sessionId, channel } = caller;
    store.disk.audit(sessionId, { kind: 'slack.received', type: 'click', channel, ts }, caller);
    if ('repo' in wanted) {
      this.questions.click(wanted, caller, ts);
      return { text: '' };
    }
    if ('problem' in wanted) return { text: wanted.problem };
    return 'line' in wanted
      ? gateway.runLine(wanted.line, caller)
      : gateway.run(wanted.verb, wanted.input, caller);
  }
}
