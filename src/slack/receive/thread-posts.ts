import { z } from 'zod';
import { HERO } from '../../domain/actor.js';
import type { InboxMessage } from '../../store/slack-inbox.js';
import { slackErrorOf } from '../api.js';
import type { Rendered } from '../render/blocks.js';
import { failureOf, mayHaveWorked } from '../send/failure.js';
import { callAudited } from './audit.js';
import { callerOf } from './intake.js';
import type { Receiving } from './receiving.js';

const posted = z.object({ ts: z.string() });

/** Hero's words under a message that has no session yet, and so no delivery of its own. */
export class ThreadPosts {
  constructor(private readonly receiving: Receiving) {}

  /** Gives the post's `ts`, or nothing if Slack refuses it. Throws if it is worth trying again. */
  async post(about: InboxMessage, message: Rendered): Promise<string | undefined> {
    try {
      return await this.call('chat.postMessage', about, { thread_ts: about.threadTs, ...message });
    } catch (error) {
      if (mayHaveWorked(failureOf(error)) || !slackErrorOf(error)) throw error;
      return undefined;
    }
  }

  /** A failure is only audited. */
  async remove(about: InboxMessage, ts: string): Promise<void> {
    await this.call('chat.delete', about, { ts }).catch(() => {});
  }

  private async call(method: string, about: InboxMessage, args: object): Promise<string> {
    const cause = { actor: HERO, trail: callerOf(about).trail };
    return posted.parse(await callAudited(method, { channel: about.channel, ...args }, cause, this.receiving))
      .ts;
  }
}
