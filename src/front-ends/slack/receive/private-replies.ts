import { HERO } from '../../../domain/actor.js';
import { failureOf, mayHaveWorked, reasonOf, slackErrorOf } from '../api.js';
import { callAudited, recordSent, type SlackContext } from '../context.js';
import type { Rendered } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import { type InboxContext, type InboxMessage, traceOf } from './inbox.js';

const QUIET_MS = 60_000;
const RESPONSE_TIMEOUT_MS = 10_000;

export const EDIT_NOT_RUN = 'Hero does not run an edited message. Send it again as a new message.';

export interface ReceiveContext extends InboxContext {
  privately: PrivateReplies;
}

interface Recipient {
  user: string;
  channel: string;
  /** Set if the answer belongs inside a thread. */
  threadTs?: string;
  traceId: string;
}

/** Answers that only one person sees. They are sent once, and a failure is audited rather than thrown. */
export class PrivateReplies {
  /** When each person was last told something in each thread, oldest first. */
  private readonly sentAt = new Map<string, number>();

  constructor(private readonly context: SlackContext) {}

  send(about: InboxMessage, text: string): Promise<boolean> {
    return this.show(about, renderNotice({ text }));
  }

  show(about: InboxMessage, message: Rendered): Promise<boolean> {
    return this.post({ ...about, threadTs: threadOf(about), traceId: traceOf(about) }, message);
  }

  /** Says the same thing at most once a minute to each person in each thread. */
  sendThrottled(about: InboxMessage, text: string): void {
    for (const [key, at] of this.sentAt) {
      if (performance.now() - at < QUIET_MS) break;
      this.sentAt.delete(key);
    }
    const key = [about.user, about.channel, threadOf(about), text].join();
    if (this.sentAt.has(key)) return;
    this.sentAt.set(key, performance.now());
    void this.send(about, text);
  }

  /** False if Slack did not take it. */
  post(to: Recipient, message: Rendered): Promise<boolean> {
    const { api, signal } = this.context;
    const args = { channel: to.channel, user: to.user, thread_ts: to.threadTs, ...message };
    return this.audited('chat.postEphemeral', to, api.call('chat.postEphemeral', args, signal));
  }

  /** Answers a command or a click at its `response_url`, which works even where the bot is no member. */
  async respond(to: Recipient, url: string | undefined, message: Rendered, replace = false): Promise<void> {
    const body = { ...message, response_type: 'ephemeral', replace_original: replace };
    const trusted = url !== undefined && isSlackAddress(url, this.context.settings().slackApiUrl);
    if (trusted && (await this.audited('response_url', to, postJson(url, body)))) return;
    await this.post(to, message);
  }

  private async audited(
    method: string,
    { channel, traceId }: Recipient,
    call: Promise<unknown>,
  ): Promise<boolean> {
    const error = await call.then(() => undefined, reasonOf);
    if (error) this.context.log.warn({ channel }, `Could not answer privately by ${method}: ${error}`);
    recordSent({ method, channel, error }, { actor: HERO, traceId }, this.context);
    return !error;
  }
}

function threadOf({ ts, threadTs }: InboxMessage): string | undefined {
  return threadTs === ts ? undefined : threadTs;
}

export function isSlackAddress(address: string, apiUrl: string): boolean {
  if (!URL.canParse(address)) return false;
  const { origin, protocol, hostname } = new URL(address);
  return origin === new URL(apiUrl).origin || (protocol === 'https:' && /(^|\.)slack\.com$/.test(hostname));
}

async function postJson(url: string, body: object): Promise<void> {
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
    redirect: 'error',
    signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS),
  });
  await response.text();
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
}

/**
 * Posts under a message that has no session yet, and so no delivery of its own. Gives the post's `ts`, or nothing
 * if Slack refuses it. Throws if it is worth trying again.
 */
export async function postUnder(
  about: InboxMessage,
  message: Rendered,
  context: SlackContext,
): Promise<string | undefined> {
  const args = { channel: about.channel, thread_ts: about.threadTs, ...message };
  try {
    return (await callAudited('chat.postMessage', args, { actor: HERO, traceId: traceOf(about) }, context))
      .ts;
  } catch (error) {
    if (mayHaveWorked(failureOf(error)) || !slackErrorOf(error)) throw error;
    return undefined;
  }
}
