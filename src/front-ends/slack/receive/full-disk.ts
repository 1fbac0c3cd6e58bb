import type { Reply } from '../../../api/engine.js';
import { commandLineIn, firstWord } from '../../../api/verbs.js';
import { HERO } from '../../../domain/actor.js';
import type { SessionId } from '../../../domain/session.js';
import { failureOf } from '../api.js';
import { callAudited, explained } from '../context.js';
import { metadataOf } from '../metadata.js';
import { type Rendered, withMention } from '../render/blocks.js';
import { renderNotice } from '../render/notice.js';
import type { SlackSession } from '../tables.js';
import { callerOf, type InboxMessage, type Purpose, traceOf } from './inbox.js';
import type { ReceiveContext } from './private-replies.js';
import { typedText } from './typed-text.js';

const STILL_WORKING = '`!screen`, `!interrupt` and `!stop` still work.';
const TURN_IS_CUT_OFF = `⚠️ The disk of Hero's machine is full, so nothing more can be shown here, and output may be lost. Free some space, and Hero goes on by itself. ${STILL_WORKING}`;
const REPLY_WAITS = `⚠️ The disk of Hero's machine is full, so your message may have to wait. Free some space, and it runs by itself: there is no need to repeat it. After ten minutes it asks first. ${STILL_WORKING}`;
const BEFORE_STOP = 'This was sent before `!stop`, while the disk was full. It has not run.';
const REMEMBERED_MESSAGES = 1000;

/** While nothing can be stored, says so in the threads, and runs the commands that need no room. */
export class FullDisk {
  /** By trace id. These are read back once there is room, and must not run again then. */
  private readonly commands = new Map<string, Promise<void>>();
  private readonly warned = new Set<SessionId>();
  /** The trace ids of the messages whose senders know that they wait. */
  private readonly waiting = new Set<string>();
  /** By session, the `ts` of a `!stop` that overtook the replies before it. */
  private readonly stops = new Map<SessionId, string>();

  constructor(private readonly context: ReceiveContext) {}

  /** Called for as long as the disk is full, and once after. */
  async onDiskChange(): Promise<void> {
    const { db, engine, tables } = this.context;
    if (!db.disk.isFull) {
      for (const told of [this.warned, this.waiting]) told.clear();
      return;
    }
    for (const { id, turnId, waitingInputs } of await engine.read('sessions', {})) {
      const session = (turnId || waitingInputs > 0) && tables.sessions.get(id);
      if (session) void this.warn(session);
    }
  }

  take(message: InboxMessage, purpose: Purpose): void {
    const { about, privately, botUser } = this.context;
    const traceId = traceOf(message);
    if (purpose.type === 'chatter' || this.commands.has(traceId)) return;

    const session = purpose.type === 'reply' ? purpose.session : undefined;
    const line =
      session &&
      commandLineIn(typedText(message, { inputKind: session.inputKind, botUserId: botUser.known }));
    if (!session || !line || !about.fullDiskVerbs.includes(firstWord(line)[0].toLowerCase())) {
      if (!this.waiting.has(traceId)) privately.sendThrottled(message, REPLY_WAITS);
      this.waiting.add(traceId);
      return;
    }
    const [oldest = ''] = this.commands.keys();
    if (this.commands.size >= REMEMBERED_MESSAGES) this.commands.delete(oldest);
    this.commands.set(traceId, this.run(line, message, session));
  }

  hasStarted(message: InboxMessage): boolean {
    return this.commands.has(traceOf(message));
  }

  /** Whether the message was carried out while the disk was full. */
  async hasRun(message: InboxMessage): Promise<boolean> {
    const traceId = traceOf(message);
    await this.commands.get(traceId);
    return this.commands.has(traceId);
  }

  doubtOf({ ts }: InboxMessage, { id }: SlackSession): string | undefined {
    return ts < (this.stops.get(id) ?? '') ? BEFORE_STOP : undefined;
  }

  private async run(line: string, message: InboxMessage, session: SlackSession): Promise<void> {
    const { engine, privately } = this.context;
    const caller = { ...callerOf(message, this.context), sessionId: session.id };
    const verb = firstWord(line)[0].toLowerCase();
    let reply: Reply;
    try {
      reply = await engine.run({ caller, line });
      if (verb === 'stop') this.stops.set(session.id, message.ts);
    } catch (error) {
      const { code, message: why } = explained(error, this.context);
      if (code === 'storage') this.commands.delete(caller.traceId);
      if (code === 'storage' || code === 'not_allowed')
        return privately.sendThrottled(message, code === 'storage' ? REPLY_WAITS : why);
      reply = { text: `⚠️ ${why}` };
    }
    // The mark keeps a daemon that starts later from running it again.
    // The replies that a `!stop` has overtaken are to ask first.
    const marks = { answers: message.ts, overtakers: verb === 'stop' ? undefined : message.ts };
    if (reply.text || reply.block)
      await this.post(session, renderNotice(reply), caller.traceId, marks).catch(() => {});
  }

  private async warn(session: SlackSession): Promise<void> {
    if (!session.threadTs || this.warned.has(session.id)) return;
    this.warned.add(session.id);
    try {
      await this.post(session, withMention(session.owner, renderNotice({ text: TURN_IS_CUT_OFF })));
    } catch (error) {
      if (failureOf(error).kind === 'unreachable') this.warned.delete(session.id);
    }
  }

  private post(
    { id, channel, threadTs }: SlackSession,
    message: Rendered,
    traceId?: string,
    marks: { answers?: string; overtakers?: string } = {},
  ): Promise<object> {
    const args = {
      channel,
      thread_ts: threadTs,
      ...message,
      metadata: metadataOf({ session: id, ...marks }),
    };
    return callAudited('chat.postMessage', args, { actor: HERO, traceId }, this.context);
  }
}
