import { open } from 'node:fs/promises';
import { z } from 'zod';
import { parseJson } from '../../domain/json.js';
import { listed } from '../../domain/text.js';
import { remember } from '../kit/checkpoint.js';
import type { ClosedHow } from '../kit/runtime.js';
import { type CodexRecorder, type OpenRequest, RECENT_IDS } from './checkpoint.js';
import type { Connection, Incoming } from './connection.js';
import type { FileChange, Item, RpcId, Turn } from './protocol.js';
import { type Ask, askOf, FILE_CHANGE_APPROVAL, grantedBy } from './request-cards.js';
import type { Threads } from './threads.js';

const originSchema = z.object({
  threadId: z.string(),
  turnId: z.string().nullish(),
  itemId: z.string().nullish(),
});

const outputSchema = z.object({
  payload: z.object({ type: z.literal('function_call_output'), call_id: z.string(), output: z.string() }),
});
const answersSchema = z.object({ answers: z.record(z.string(), z.unknown()) });

interface Pending {
  rpcId: RpcId;
  /** Missing if only the terminal can answer it. */
  ask?: Ask;
}

/** The requests that the app-server waits on, as one connection has seen them. */
export class ServerRequests {
  readonly pending = new Map<string, Pending>();
  /** The request to approve an edit does not hold its diff; the item that started before it does. */
  private readonly edits = new Map<string, FileChange[]>();

  constructor(
    private readonly recorder: CodexRecorder,
    private readonly connection: Connection,
    private readonly threads: Threads,
  ) {}

  get needTerminal(): boolean {
    return [...this.pending.values()].some(({ ask }) => !ask);
  }

  noteItem(item: Item): void {
    if (item.type !== 'fileChange') return;
    if (item.status === 'inProgress') this.edits.set(item.id, item.changes);
    else this.edits.delete(item.id);
  }

  async opened(rpcId: RpcId, incoming: Incoming): Promise<void> {
    const id = this.idOf(rpcId);
    if (this.pending.has(id)) return;

    const origin = originSchema.safeParse(incoming.params).data;
    const changes =
      incoming.method === FILE_CHANGE_APPROVAL && origin?.itemId
        ? (this.edits.get(origin.itemId) ??
          (await this.threads.pendingChanges(origin.threadId, origin.itemId)))
        : undefined;
    const ask = askOf(incoming, this.recorder.context.session, changes);
    this.pending.set(id, { rpcId, ask });

    if (ask && this.noteGranted(id, ask))
      return this.connection.respond(rpcId, ask.resultOf({ type: 'allow', scope: 'session' }));
    if (!ask || this.recorder.state.answered.includes(id)) return;
    this.recorder.update(({ state, emit }) => {
      const facts = {
        type: 'form' in ask.request ? 'form' : ask.request.type,
        turnId: origin?.turnId ?? undefined,
        itemId: origin?.itemId ?? undefined,
      };
      const known = state.requests.find((request) => request.id === id);
      if (known) return Object.assign(known, facts);
      state.requests.push({ id, source: 'server', ...facts });
      for (const notice of ask.notices ?? []) emit(notice);
      emit({ kind: 'request.opened', requestId: id, request: ask.request });
    });
  }

  /** Codex ends a turn before it drops that turn's requests, so one that is still open got an answer from a client. */
  resolved(rpcId: RpcId, interrupted: boolean): void {
    const id = this.idOf(rpcId);
    this.pending.delete(id);
    const request = this.recorder.state.requests.find((each) => each.id === id);
    if (interrupted) this.recorder.closeRequest(id, 'withdrawn');
    // A question's answer may be the TUI's own. `closeSettled` finds that out.
    else if (request?.type !== 'question') this.recorder.closeRequest(id, 'terminal');
  }

  /**
   * Closes the requests that the server no longer waits on. Until `lastChance`, a question stays open while its
   * answer is not on record.
   */
  async closeSettled({ lastChance }: { lastChance: boolean }): Promise<void> {
    for (const request of this.recorder.state.requests) {
      if (request.source !== 'server' || this.pending.has(request.id)) continue;
      const how = await this.outcomeOf(request);
      if (how || lastChance) this.recorder.closeRequest(request.id, how ?? 'unknown');
    }
  }

  /** Closes the requests of a turn that the history shows as over. */
  async closeWith(ended: Turn): Promise<void> {
    for (const request of this.recorder.state.requests) {
      if (request.source !== 'server' || request.turnId !== ended.id) continue;
      this.recorder.closeRequest(request.id, (await this.outcomeOf(request, ended)) ?? 'unknown');
    }
  }

  /** For a turn that has just ended, in any thread. */
  withdraw(turnId: string): void {
    const isOfTurn = (request: OpenRequest) => request.source === 'server' && request.turnId === turnId;
    for (const { id } of this.recorder.state.requests.filter(isOfTurn))
      this.recorder.closeRequest(id, 'withdrawn');
  }

  /**
   * Whether an earlier "Allow for session" answers a request, which is then in the journal. Codex forgets such
   * grants with its server and its thread, so it asks once more after each.
   */
  private noteGranted(id: string, ask: Ask): boolean {
    const { requests, answered, grants } = this.recorder.state;
    const { request } = ask;
    const earlier = grantedBy(ask, grants);
    if (request.type !== 'approval' || earlier.length === 0 || requests.some((open) => open.id === id))
      return false;
    if (answered.includes(id)) return true;

    const text = `${request.title}: allowed by the "Allow for session" on request ${listed(earlier)}.`;
    try {
      this.recorder.commit(({ state, emit }) => {
        remember(state.answered, id, RECENT_IDS);
        const block = request.format === 'diff' ? undefined : request.detail;
        emit({ kind: 'notice', level: 'info', text, block });
      });
      return true;
    } catch {
      // On a full disk nothing may run unrecorded, so a person is asked.
      return false;
    }
  }

  private async outcomeOf(request: OpenRequest, ended?: Turn): Promise<ClosedHow | undefined> {
    const { threadId = '', answered } = this.recorder.state;
    if (answered.includes(request.id)) return 'answered';
    if (request.type === 'approval' || request.type === 'form') return approvalOutcome(request, ended);
    // Release 0.1 did not note what a request asks.
    if (!request.itemId) return 'unknown';
    const { path } = await this.threads.read(threadId);
    return path ? questionOutcome(path, request.itemId).catch(() => undefined) : undefined;
  }

  private idOf(rpcId: RpcId): string {
    return `${this.recorder.state.launch}-${rpcId}`;
  }
}

// The app-server says that a request is settled, and neither how nor by whom. What followed shows that.

/**
 * Goes by what the model was given, which only the rollout file holds. Undefined until that is written. Outside plan
 * mode, the TUI of Codex 0.177 gives a question 120 s, and then answers with no entry at all.
 */
async function questionOutcome(rollout: string, itemId: string): Promise<ClosedHow | undefined> {
  const file = await open(rollout);
  try {
    for await (const line of file.readLines()) {
      const payload = line.includes(itemId) ? parseJson(outputSchema, line)?.payload : undefined;
      if (payload?.call_id !== itemId) continue;
      const answers = parseJson(answersSchema, payload.output)?.answers;
      if (!answers) return 'withdrawn';
      return Object.keys(answers).length > 0 ? 'terminal' : 'expired';
    }
    return undefined;
  } finally {
    await file.close();
  }
}

/** For an approval that was settled while Hero was not connected. `ended` is its turn, if that is over. */
function approvalOutcome({ itemId }: OpenRequest, ended?: Turn): ClosedHow {
  // A turn waits for its approvals, so one that went on got an answer.
  if (!ended || ended.status === 'completed') return 'terminal';
  const status = ended.items.find(({ id }) => id === itemId)?.status;
  if (!status) return 'unknown';
  return status === 'declined' ? 'withdrawn' : 'terminal';
}
