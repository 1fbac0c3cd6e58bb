import { z } from 'zod';
import type { EventOf } from '../../domain/events.js';
import type { Receipt } from '../runtime.js';
import { type Connection, Refusal } from './connection.js';
import { type Ledger, remember, type State, type Tell } from './ledger.js';

/** Marks Hero's messages, which Codex echoes just like those typed at the terminal. */
export const CLIENT_PREFIX = 'hero-';

/** Each waiting message is in every checkpoint, so the rest of a burst stays in the session's queue. */
const MAX_WAITING = 16;

const startedSchema = z.object({ turn: z.object({ id: z.string() }) });

/**
 * Gets each message into Codex's history once. Codex keeps a message sent in mid-turn in memory until its next model
 * call, and forgets it if the turn is interrupted. So a message stays in the checkpoint until the history shows it,
 * and is sent again only when the history does not and no turn is left that could hold it.
 */
export class Outbox {
  constructor(private readonly ledger: Ledger) {}

  has(clientId: string): boolean {
    const { outbox, delivered } = this.ledger.state;
    return delivered.includes(clientId) || outbox.some((message) => message.clientId === clientId);
  }

  /** Whether a new message would be one too many, or overtake an older one. */
  get isBlocked(): boolean {
    const { outbox } = this.ledger.state;
    return outbox.length >= MAX_WAITING || outbox.some((message) => !message.taken);
  }

  /** The turn that is running, or that Codex has promised to start. */
  get turnId(): string | undefined {
    const { outbox, turn } = this.ledger.state;
    return outbox.findLast((message) => message.taken)?.taken?.turnId ?? turn?.id;
  }

  async send(connection: Connection, clientId: string, raw: string): Promise<Receipt> {
    // Codex never answers JSON that holds half a surrogate pair.
    const text = Buffer.from(raw).toString();
    this.ledger.update((state) => state.outbox.push({ clientId, text }));
    try {
      await this.start(connection, clientId, text);
    } catch (error) {
      if (error instanceof Refusal) {
        this.ledger.update((state) => takeOut(state, clientId));
        return isBusy(error) ? { status: 'held', why: 'busy' } : { status: 'refused', why: error.message };
      }
      // It is in the checkpoint, and the history will settle it after a reconnect.
      connection.close();
    }
    return { status: 'accepted' };
  }

  /** Sends what no turn has taken. Call it only while the thread is idle and its history has been read. */
  async flush(connection: Connection): Promise<void> {
    if (this.turnId) return;
    for (const { clientId, text } of this.ledger.state.outbox) {
      try {
        await this.start(connection, clientId, text);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (isBusy(error)) return;
        this.ledger.update((state, tell) => {
          markDelivered(state, clientId);
          tell({
            kind: 'notice',
            level: 'error',
            text: `This message was not sent. ${error.message}`,
            block: text,
          });
        });
      }
    }
  }

  private async start(connection: Connection, clientId: string, text: string): Promise<void> {
    const running = this.turnId;
    const { turn } = startedSchema.parse(
      await connection.call('turn/start', {
        threadId: this.ledger.state.threadId,
        clientUserMessageId: clientId,
        input: [{ type: 'text', text }],
      }),
    );
    this.ledger.update((state) => {
      const message = state.outbox.find((each) => each.clientId === clientId);
      if (message) message.taken = { turnId: turn.id, first: turn.id !== running };
    });
  }
}

export function markDelivered(state: State, clientId: string): void {
  takeOut(state, clientId);
  remember(state.delivered, clientId);
}

/** Settles the messages that a turn took and ended without reading. */
export function settleUnread(
  state: State,
  tell: Tell,
  turnId: string,
  outcome: EventOf<'turn.ended'>['outcome'],
): void {
  for (const message of state.outbox.filter(({ taken }) => taken?.turnId === turnId)) {
    if (!message.taken?.first || outcome === 'lost') {
      message.taken = undefined;
      continue;
    }
    // It was turned away or called off. Sending it again would loop, or undo an interrupt.
    markDelivered(state, message.clientId);
    const why =
      outcome === 'done' ? 'One of its hooks may have blocked it.' : 'Send it again if you still want it.';
    tell({
      kind: 'notice',
      level: 'warning',
      text: `Codex did not read this message. ${why}`,
      block: message.text,
    });
  }
}

function takeOut(state: State, clientId: string): void {
  state.outbox = state.outbox.filter((message) => message.clientId !== clientId);
}

/** A compaction or a review takes no messages. */
function isBusy(refusal: Refusal): boolean {
  return /NotSteerable|cannot steer/.test(refusal.reason);
}
