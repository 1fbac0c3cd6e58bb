import { z } from 'zod';
import { sha256 } from '../../domain/digest.js';
import { remember } from '../kit/checkpoint.js';
import { instructionsFor } from '../kit/instructions.js';
import type { Receipt, TurnOutcome } from '../kit/runtime.js';
import {
  type Change,
  type CodexRecorder,
  type Message,
  RECENT_IDS,
  REDACTED,
  type State,
} from './checkpoint.js';
import { type Connection, Refusal } from './connection.js';
import type { Turn } from './protocol.js';

/** Marks Hero's messages, which Codex echoes just like those typed at the terminal. */
export const CLIENT_PREFIX = 'hero-';

/** Each waiting message is in every checkpoint, so the rest of a burst stays in the session's queue. */
const MAX_WAITING = 16;

const UNCERTAIN =
  'Hero cannot tell whether Codex acted on this message, so it has not sent it again. Check, and send it again if need be.';
const NOT_KEPT =
  'Codex did not read this message, and Hero has kept it only without its secret. Send it again if you still want it.';

const startedSchema = z.object({ turn: z.object({ id: z.string() }) });

/**
 * Gets each message into Codex's history once. Codex keeps a message sent in mid-turn in memory until its next model
 * call, and forgets it if the turn is interrupted. It writes a message to its history before the model sees it. So a
 * message stays in the checkpoint until the history shows it, and is sent again only on proof that Codex does not have
 * it: the turn that took it is over without it, or the server that it was sent to is idle without it.
 */
export class Outbox {
  constructor(private readonly recorder: CodexRecorder) {}

  has(clientId: string): boolean {
    const { outbox, delivered } = this.recorder.state;
    return delivered.includes(clientId) || outbox.some((message) => message.clientId === clientId);
  }

  get isEmpty(): boolean {
    return this.recorder.state.outbox.length === 0;
  }

  /** Whether a new message would be one too many, or overtake an older one. */
  get isBlocked(): boolean {
    const { outbox } = this.recorder.state;
    return outbox.length >= MAX_WAITING || outbox.some(({ taken, orphaned }) => !taken || orphaned);
  }

  /** The turn that is running, or that Codex has promised to start. */
  get turnId(): string | undefined {
    const { outbox, turn } = this.recorder.state;
    return outbox.findLast(({ taken, orphaned }) => taken && !orphaned)?.taken?.turnId ?? turn?.id;
  }

  async send(
    connection: Connection,
    clientId: string,
    raw: string,
    skill?: Message['skill'],
  ): Promise<Receipt> {
    // Codex never answers JSON that holds half a surrogate pair.
    const text = Buffer.from(raw).toString();
    this.recorder.commit(({ state }) => {
      state.outbox.push({ clientId, text, skill, digest: sha256(text) });
      // Inputs are offered in order, so a `!compact` before this one is settled.
      state.compaction = undefined;
    });
    await this.recorder.sent.add(clientId);
    try {
      await this.start(connection, { clientId, text, skill });
    } catch (error) {
      if (error instanceof Refusal) {
        await this.recorder.sent.remove(clientId);
        this.recorder.update(({ state }) => takeOut(state, clientId));
        return isBusy(error) ? { status: 'held', why: 'busy' } : { status: 'refused', why: error.message };
      }
      // It is in the checkpoint, and the server's state will settle it after a reconnect.
      connection.close();
    }
    return { status: 'accepted' };
  }

  /** Takes out what these turns show, before an earlier one of them can seem to have lost it. */
  noteHistory(turns: Turn[]): void {
    const items = turns.flatMap((turn) => turn.items);
    const shown = new Set(items.map((item) => (item.type === 'userMessage' ? item.clientId : undefined)));
    const found = this.recorder.state.outbox.filter(({ clientId }) => shown.has(clientId));
    if (found.length === 0) return;
    this.recorder.update(({ state }) => {
      for (const { clientId } of found) markDelivered(state, clientId);
    });
  }

  /** Takes out what the model will get although the history does not show it. */
  noteUnlisted(texts: string[]): void {
    const digests = texts.map((text) => sha256(text));
    for (const message of this.recorder.state.outbox)
      if (digests.includes(message.digest ?? sha256(message.text)))
        this.recorder.update((change) => giveUp(change, message, UNCERTAIN));
  }

  /**
   * Decides on each message that is still in doubt. Call it once the thread was found idle, and its history was read
   * after that. `proven`: the server has said that no turn is on its way either.
   */
  settle(proven: boolean): void {
    if (this.recorder.state.outbox.every(({ unsent }) => unsent)) return;
    this.recorder.update((change) => {
      const { state } = change;
      for (const message of state.outbox.filter(({ unsent }) => !unsent)) {
        // A turn that took a message and left no trace shows that the history is not whole.
        if (proven && !message.taken && !message.orphaned) markUnsent(message);
        else giveUp(change, message, UNCERTAIN);
      }
    });
  }

  /** Sends what Codex is known not to have. On a full disk it waits, since the sending could not be recorded. */
  async flush(connection: Connection): Promise<void> {
    for (const message of this.recorder.state.outbox.filter(({ unsent }) => unsent)) {
      const { clientId, text, digest } = message;
      // The store may have taken a secret out of it.
      if (digest ? sha256(text) !== digest : text.includes(REDACTED)) {
        this.recorder.update((change) => giveUp(change, message, NOT_KEPT));
        continue;
      }
      if (this.recorder.hasBacklog) return;
      try {
        this.recorder.commit(({ state }) => edit(state, clientId, (each) => delete each.unsent));
      } catch {
        return;
      }
      try {
        await this.start(connection, message);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (isBusy(error)) return this.recorder.update(({ state }) => edit(state, clientId, markUnsent));
        const why = `This message was not sent. ${error.message}`;
        this.recorder.update((change) => giveUp(change, message, why, 'error'));
      }
    }
  }

  private async start(connection: Connection, { clientId, text, skill }: Message): Promise<void> {
    const running = this.turnId;
    const { threadId, hasBridge = false } = this.recorder.state;
    const instructions = instructionsFor(this.recorder.context.session, hasBridge);
    const params = {
      threadId,
      clientUserMessageId: clientId,
      input: [{ type: 'text', text }, ...(skill ? [{ type: 'skill', ...skill }] : [])],
      // Codex adds this to a conversation once, and again after a compaction. `developerInstructions` would
      // replace the user's own.
      additionalContext: instructions && { hero: { kind: 'application', value: instructions } },
    };
    const { turn } = startedSchema.parse(await connection.call('turn/start', params));
    this.recorder.update(({ state }) =>
      edit(state, clientId, (message) => {
        message.taken = { turnId: turn.id, first: turn.id !== running };
      }),
    );
  }
}

export function markDelivered(state: State, clientId: string): void {
  takeOut(state, clientId);
  remember(state.delivered, clientId, RECENT_IDS);
}

/** Settles the messages that a turn took and ended without reading. `isEmpty`: it ended before its first item. */
export function settleUnread(
  change: Change,
  turn: { id: string; outcome: TurnOutcome; isEmpty: boolean },
): void {
  const why =
    turn.outcome === 'done' ? 'One of its hooks may have blocked it.' : 'Send it again if you still want it.';
  // It was turned away or called off. Sending it again would loop, or undo an interrupt.
  const drop = (message: Message) => giveUp(change, message, `Codex did not read this message. ${why}`);

  for (const message of change.state.outbox) {
    const { taken, unsent, orphaned } = message;
    if (taken?.turnId !== turn.id) {
      // A turn with no prompt may have been begun by a message whose call got no answer.
      if (!taken && !unsent && !orphaned && turn.isEmpty && turn.outcome !== 'lost') drop(message);
    } else if (turn.outcome === 'lost') {
      // A turn that is cut off although its server lives has a history that could not be written.
      if (orphaned) markUnsent(message);
      else giveUp(change, message, UNCERTAIN);
    } else if (taken.first) drop(message);
    else markUnsent(message);
  }
}

function markUnsent(message: Message): void {
  message.unsent = true;
  message.taken = undefined;
  message.orphaned = undefined;
}

function giveUp(
  { state, emit }: Change,
  message: Message,
  text: string,
  level: 'warning' | 'error' = 'warning',
): void {
  markDelivered(state, message.clientId);
  emit({ kind: 'notice', level, text, block: message.text });
}

function edit(state: State, clientId: string, change: (message: Message) => void): void {
  const message = state.outbox.find((each) => each.clientId === clientId);
  if (message) change(message);
}

function takeOut(state: State, clientId: string): void {
  state.outbox = state.outbox.filter((message) => message.clientId !== clientId);
}

/** A compaction or a review takes no messages. */
function isBusy(refusal: Refusal): boolean {
  return /NotSteerable|cannot steer/.test(refusal.reason);
}
