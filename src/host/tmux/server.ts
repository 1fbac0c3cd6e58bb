import pLimit, { type LimitFunction } from 'p-limit';
import coerce from 'semver/functions/coerce.js';
import lt from 'semver/functions/lt.js';
import type { Environment } from '../../config/user-folders.js';
import { codeOf, type Finding, messageOf } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { INSTALL_TMUX, ignoreNoServer, runProgram, TmuxClient } from './client.js';
import { listPanes, type PaneHost, type PaneStatus, type SessionPanes, sessionName } from './panes.js';
import { allProcesses, awaitExits, PaneProcesses, type Process } from './processes.js';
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
    return [...(await listPanes(this.client))];
  }

  /**
   * The session in whose panes a process runs, if any. It throws if there is no such process with that parent,
   * as when the process has lost its parent, or counts pids in a namespace of its own.
   */
  async sessionAround(pid: number, parentPid: number): Promise<{ sessionId?: SessionId }> {
    const panes = await this.survey();
    const processes = new Map((await allProcesses(this.client.env)).map((each) => [each.pid, each]));
    const asker = processes.get(pid);
    if (asker?.parent !== parentPid) throw new Error(`There is no process ${pid} under ${parentPid}.`);

    const ancestry = new Set([asker]);
    for (const { parent } of ancestry) ancestry.add(processes.get(parent) ?? asker);

    const holds = (pane: PaneStatus, each: Process) => {
      const launcher = processes.get(pane.pid);
      if (pane.dead || !launcher) return false;
      // An orphan still has the pane's terminal.
      const sharesTerminal = each.foreground > 0 && each.foreground === launcher.foreground;
      return each === launcher || sharesTerminal;
    };
    return { sessionId: panes.find((pane) => [...ancestry].some((each) => holds(pane, each)))?.sessionId };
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
      const launchersAndWriters = (await allProcesses(env)).filter(({ parent }) => parent === pid);
      await new PaneProcesses(await this.survey(), env).kill();
      await this.client.ask('kill-server');
      await awaitExits([pid, ...launchersAndWriters.map((child) => child.pid)], env);
    } catch (error) {
      ignoreNoServer(error);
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

/** Whether tmux is installed and new enough, going by `env.PATH`, and `ps` with it. */
export async function checkTmux(env: Environment): Promise<Finding> {
  const subject = 'tmux';
  const problem = (detail: string, fix: string): Finding => ({ level: 'problem', subject, detail, fix });

  let detail: string;
  try {
    detail = (await runProgram('tmux', ['-V'], env)).trim();
  } catch (error) {
    const why = codeOf(error) === 'ENOENT' ? 'is not installed' : `does not run: ${messageOf(error).trim()}`;
    return problem(`tmux ${why}`, `Run \`${INSTALL_TMUX}\`.`);
  }

  // A build from source may have no number.
  const version = coerce(detail);
  if (version && lt(version, '3.2.0')) {
    return problem(`${detail} is too old`, 'Install tmux 3.2 or later.');
  }

  try {
    await runProgram('ps', ['-p', String(process.pid)], env);
  } catch {
    const fix = 'Run `sudo apt-get install procps`.';
    return problem('`ps` is missing, so sessions cannot be paused or stopped', fix);
  }
  return { level: 'ok', subject, detail };
}
