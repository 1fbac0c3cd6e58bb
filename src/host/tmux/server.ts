import pLimit, { type LimitFunction } from 'p-limit';
import type { Environment } from '../../config/user-folders.js';
import type { SessionId } from '../../domain/session.js';
import { sessionAround } from './ancestry.js';
import { NoServerError, TmuxClient } from './client.js';
import { listPanes, sessionName } from './listing.js';
import type { PaneHost, PaneStatus, SessionPanes } from './panes.js';
import { awaitExits, childrenOf, PaneProcesses } from './processes.js';
import { TmuxSessionPanes } from './session-panes.js';

/** Hero's private tmux server. It starts with the first pane, and outlives the daemon. */
export class TmuxServer implements PaneHost {
  private readonly client: TmuxClient;
  /** Only for the sessions whose panes are being changed. */
  private readonly queues = new Map<SessionId, LimitFunction>();

  /** `env` is the daemon's environment, of which the server gets only the path and the locale. */
  constructor({ socketPath, env }: { socketPath: string; env: Environment }) {
    this.client = new TmuxClient(socketPath, env);
  }

  panesOf(sessionId: SessionId, dir: string): SessionPanes {
    return new TmuxSessionPanes(this.client, sessionId, dir, (change) => this.inTurn(sessionId, change));
  }

  async survey(): Promise<PaneStatus[]> {
    return (await listPanes(this.client)).map(({ status }) => status);
  }

  async sessionAround(pid: number, parentPid: number): Promise<{ sessionId?: SessionId }> {
    return sessionAround(pid, parentPid, await this.survey(), this.client.env);
  }

  attachCommand(sessionId: SessionId, { viewer = false } = {}): string[] {
    const attach = ['attach-session', '-t', `=${sessionName(sessionId)}`];
    const flags = viewer ? ['-f', 'read-only,ignore-size'] : [];
    return ['tmux', '-u', '-S', this.client.socketPath, ...attach, ...flags];
  }

  /** Ends the server and all that runs in it, with no grace. Afterwards nothing writes to a session's folder. */
  async kill(): Promise<void> {
    const { env } = this.client;
    try {
      const pid = Number(await this.client.ask('display-message', '-p', '#{pid}'));
      const launchersAndWriters = await childrenOf(pid, env);
      await new PaneProcesses(await this.survey(), env).kill();
      await this.client.ask('kill-server');
      await awaitExits([pid, ...launchersAndWriters], env);
    } catch (error) {
      if (!(error instanceof NoServerError)) throw error;
    }
  }

  private inTurn<Result>(sessionId: SessionId, change: () => Promise<Result>): Promise<Result> {
    const queue = this.queues.get(sessionId) ?? pLimit(1);
    this.queues.set(sessionId, queue);
    return queue(() =>
      change().finally(() => {
        if (queue.pendingCount === 0) this.queues.delete(sessionId);
      }),
    );
  }
}
