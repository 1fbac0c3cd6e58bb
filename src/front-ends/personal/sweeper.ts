import type { PersonalSettings } from '../../config/personal.js';
import { type Delivery, isAfter, type Scope, sortable, timeOf, tsAt } from '../../domain/personal.js';
import { HOUR_MS } from '../../domain/time.js';
import { modeFor } from '../../policy/response-modes.js';
import { fromMrkdwn } from '../slack/receive/typed-text.js';
import type { PersonalContext } from './context.js';
import { SWEEP, type SweptMessage, sweepResult } from './contract.js';
import { recogniseEcho } from './poster.js';
import { ACKNOWLEDGEMENT, bearsMarker, isNote } from './wording.js';

/** How far behind the cursor a backend that searches may still turn up a message. */
const LATE_MS = 15 * 60_000;
const TURNS_PER_HOUR = 20;

/** Polls for messages. It starts when the channel does: what was said while no daemon ran is never replayed. */
export class Sweeper {
  private cursor: string;
  /** When the last sweep was begun, whatever became of it. */
  private askedAt: string;
  /** A sweep looks back, and what a channel said before it was listed is not for Hero. */
  private listedAt = new Map<string, string>();

  constructor(
    private readonly context: PersonalContext,
    private readonly start: string,
  ) {
    this.cursor = start;
    this.askedAt = start;
  }

  async sweep(): Promise<void> {
    const { db, personal } = this.context;
    const backend = this.context.backend();
    const listed = personal().trigger === 'all' ? personal().channels : [];
    this.listedAt = new Map(listed.map((name) => [name, this.listedAt.get(name) ?? this.askedAt]));
    this.askedAt = tsAt(Date.now());

    const late = tsAt(Math.min(timeOf(this.cursor), Date.now()) - LATE_MS);
    const since = (await backend.takes(SWEEP, 'since_ts')) && (isAfter(late, this.start) ? late : this.start);
    const args = {
      after_ts: this.cursor,
      ...(since && { since_ts: since }),
      ...((await backend.takes(SWEEP, 'channels')) && { channels: listed }),
    };
    const { messages, self_dm: selfDm } = await backend.call(SWEEP, args, sweepResult);
    if (selfDm) this.learnSelfDm(selfDm);

    const floor = since || this.cursor;
    const fresh = messages
      .filter(({ ts }) => isAfter(ts, floor))
      .sort((a, b) => sortable(a.ts).localeCompare(sortable(b.ts)));
    db.transaction(() => {
      for (const message of fresh) this.take(message);
    });
    const newest = fresh.at(-1)?.ts;
    if (newest && isAfter(newest, this.cursor)) this.cursor = newest;
  }

  private take(message: SweptMessage): void {
    const { redact, messages, deliveries, personal } = this.context;
    const { workspace, channel, ts, user: sender, thread_ts: threadTs = ts } = message;
    if (message.is_self && message.is_self_dm) this.learnSelfDm(channel);
    if (messages.authorOf(channel, ts) || recogniseEcho(this.context, channel, threadTs, message)) return;

    // A backend may write notes of its own, as the shipped one does for drafts, so not every ts is on record.
    const isOwnNote = message.is_self_dm && isNote(message.text);
    messages.record(channel, ts, threadTs, message.is_self ? (isOwnNote ? 'hero' : 'user') : 'other');
    const scope = isOwnNote ? undefined : scopeOf(message, this.settingsAt(ts));
    const traceId = `slack:${channel}:${ts}`;
    if (!scope || this.context.isForBot({ channel, ts, threadTs })) return;

    const typed = fromMrkdwn(message.text).replaceAll('\u00a0', ' ');
    const text = redact(typed);
    const place = { workspace, channel, channelName: message.channel_name, threadTs, scope };
    const delivery: Delivery = {
      ...place,
      traceId,
      ts,
      sender,
      text,
      heldCredential: text !== typed,
      mode: modeFor(place, personal()),
      status: 'waiting',
      receivedAt: Date.now(),
    };
    deliveries.add(delivery);
    if (scope !== 'self') this.triage(delivery);
  }

  private learnSelfDm(channel: string): void {
    const { state } = this.context;
    if (state.get('selfDm') !== channel) state.set('selfDm', channel);
  }

  private settingsAt(ts: string): PersonalSettings {
    const settings = this.context.personal();
    const channels = settings.channels.filter((name) => isAfter(ts, this.listedAt.get(name) ?? this.askedAt));
    return { ...settings, channels };
  }

  /** Leaves it waiting only if it is to have an agent's turn. */
  private triage({ traceId, mode, sender, heldCredential }: Delivery): void {
    const { deliveries } = this.context;
    const turns = (): number =>
      deliveries
        .from(sender, Date.now() - HOUR_MS)
        .filter((each) => each.sessionId || each.status === 'waiting').length;

    if (mode === 'observe') deliveries.settle(traceId, 'observed');
    else if (mode === 'acknowledge')
      deliveries.update(traceId, { status: 'answered', answer: ACKNOWLEDGEMENT });
    else if (heldCredential)
      deliveries.settle(traceId, 'ignored', 'It seems to hold a credential, which was not stored.');
    else if (turns() > TURNS_PER_HOUR) {
      deliveries.settle(traceId, 'ignored', `This sender has had ${TURNS_PER_HOUR} agent turns in an hour.`);
    }
  }
}

/** Where a message counts, if it does. Hero's own echoes have been dropped before this is asked. */
export function scopeOf(message: SweptMessage, settings: PersonalSettings): Scope | undefined {
  const { channel, channel_name: channelName, user, text } = message;
  if (message.is_bot || user === 'USLACKBOT' || /^B[A-Z\d]{6,}$/.test(user)) return undefined;
  if (text.trim() === '' || bearsMarker(text)) return undefined;
  if (message.is_self || message.is_self_dm)
    return message.is_self && message.is_self_dm ? 'self' : undefined;

  const scope = message.is_dm ? 'dm' : 'channel';
  return modeFor({ scope, channel, channelName }, settings) && scope;
}
