import type { Environment } from '../../config/user-folders.js';
import type { SessionId } from '../../domain/session.js';
import type { PaneStatus } from './panes.js';
import { allProcesses, type Process } from './processes.js';

/**
 * The session in whose panes a process runs, if any. It throws if there is no such process with that parent,
 * as when the process has lost its parent, or counts pids in a namespace of its own.
 */
export async function sessionAround(
  pid: number,
  parentPid: number,
  panes: PaneStatus[],
  env: Environment,
): Promise<{ sessionId?: SessionId }> {
  const processes = new Map((await allProcesses(env)).map((each) => [each.pid, each]));
  const asker = processes.get(pid);
  if (asker?.parent !== parentPid) throw new Error(`There is no process ${pid} under ${parentPid}.`);

  const line = new Set([asker]);
  for (const { parent } of line) line.add(processes.get(parent) ?? asker);

  const holds = (pane: PaneStatus, each: Process) => {
    const launcher = processes.get(pane.pid);
    if (pane.dead || !launcher) return false;
    // An orphan still has the pane's terminal.
    const sharesTerminal = each.foreground > 0 && each.foreground === launcher.foreground;
    return each === launcher || sharesTerminal;
  };
  return { sessionId: panes.find((pane) => [...line].some((each) => holds(pane, each)))?.sessionId };
}
