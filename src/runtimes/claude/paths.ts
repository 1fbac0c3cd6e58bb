import { join } from 'node:path';

/** The files through which the daemon and Claude Code talk. hook.sh and status-line.sh use the same names. */
export function pathsOf(sessionDir: string) {
  const root = join(sessionDir, 'claude');
  return {
    root,
    settings: join(root, 'settings.json'),
    inbox: join(root, 'inbox'),
    order: join(root, 'inbox', 'order.log'),
    usage: join(root, 'inbox', 'usage.json'),
    answers: join(root, 'answers'),
    /** The id of the last `dialog` request, for when the checkpoint is lost. */
    lastDialog: join(root, 'last-dialog'),
    /** While it exists, no tool starts and no turn ends. */
    typingFlag: join(root, 'typing'),
    /** While it exists, the results of tools wait a moment before they go to the model. */
    waitingFlag: join(root, 'waiting'),
  };
}

export type Paths = ReturnType<typeof pathsOf>;
