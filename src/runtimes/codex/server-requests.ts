import { z } from 'zod';
import type { Session } from '../../domain/session.js';
import { type Ask, askOf, FILE_CHANGE_APPROVAL } from './asks.js';
import type { Incoming } from './connection.js';
import { closeRequests, type Ledger } from './ledger.js';
import type { FileChange, Item, RpcId } from './protocol.js';
import type { Threads } from './threads.js';

const originSchema = z.object({
  threadId: z.string(),
  turnId: z.string().nullish(),
  itemId: z.string().nullish(),
});

interface Pending {
  rpcId: RpcId;
  /** Missing if only the terminal can answer it. */
  ask?: Ask;
}

/** The requests that the app-server waits on, as one connection has seen them. */
export class ServerRequests {
  private readonly pending = new Map<string, Pending>();
  /** The request to approve an edit does not hold its diff; the item that started before it does. */
  private readonly edits = new Map<string, FileChange[]>();

  constructor(
    private readonly ledger: Ledger,
    private readonly threads: Threads,
    private readonly session: Session,
  ) {}

  get needTerminal(): boolean {
    return [...this.pending.values()].some(({ ask }) => !ask);
  }

  find(requestId: string): Pending | undefined {
    return this.pending.get(requestId);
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
    const ask = askOf(incoming, this.session, changes);
    this.pending.set(id, { rpcId, ask });

    const { requests, answered } = this.ledger.state;
    if (!ask || answered.includes(id) || requests.some((request) => request.id === id)) return;
    this.ledger.update((state, tell) => {
      state.requests.push({ id, source: 'server', turnId: origin?.turnId ?? undefined });
      tell({ kind: 'request.opened', requestId: id, request: ask.request });
    });
  }

  resolved(rpcId: RpcId, how: 'terminal' | 'withdrawn'): void {
    const id = this.idOf(rpcId);
    this.pending.delete(id);
    this.ledger.update((state, tell) => closeRequests(state, tell, how, (request) => request.id === id));
  }

  /** Closes the requests that were open at the last connection, and that the server has not sent again. */
  closeSettled(): void {
    this.ledger.update((state, tell) =>
      closeRequests(
        state,
        tell,
        'terminal',
        ({ id, source }) => source === 'server' && !this.pending.has(id),
      ),
    );
  }

  private idOf(rpcId: RpcId): string {
    return `${this.ledger.state.launch}-${rpcId}`;
  }
}
