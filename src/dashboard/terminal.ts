import type { WebSocket } from 'ws';
import { HeroError, messageOf } from '../domain/errors.js';
import type { SessionId } from '../domain/session.js';
import { PANE_SIZE } from '../tmux/panes.js';
import { type DashboardContext, operator } from './context.js';

/** Past this much unsent output, tmux is made to wait. It then skips ahead, and the session never does wait. */
const MAX_UNSENT_BYTES = 256 * 1024;
/** A close with this code has words for the user as its reason. After any other, the page connects again. */
const FINISHED = 4000;
/** A close frame has room for 123 bytes. */
const MAX_REASON_CHARACTERS = 100;

/** Joins a socket to `tmux attach`. The terminal has the pane's own size, so neither mode resizes it. */
export async function showTerminal(
  socket: WebSocket,
  context: DashboardContext,
  id: SessionId,
  control: boolean,
): Promise<void> {
  try {
    await context.gateway.run('terminal', { session: id, mode: control ? 'control' : 'view' }, operator());
    const { spawn } = await import('node-pty');
    if (socket.readyState !== socket.OPEN) return;

    const [program = 'tmux', ...args] = context.tmux.attachCommand(id, { viewer: !control });
    const { PATH, LANG } = context.settings().environment;
    const terminal = spawn(program, args, {
      name: 'xterm-256color',
      cols: PANE_SIZE.columns,
      // One more for tmux's status line.
      rows: PANE_SIZE.rows + 1,
      cwd: '/',
      env: { PATH, ...(LANG && { LANG }) },
    });
    let exited = false;

    terminal.onData((text) => {
      socket.send(text, () => terminal.resume());
      if (socket.bufferedAmount > MAX_UNSENT_BYTES) terminal.pause();
    });
    terminal.onExit(() => {
      exited = true;
      socket.close(FINISHED, 'The terminal was closed.');
    });
    if (control) socket.on('message', (keys) => exited || terminal.write(keys.toString()));
    socket.on('close', () => exited || terminal.kill());
  } catch (error) {
    if (error instanceof HeroError && error.code === 'unavailable') return socket.close();
    socket.close(
      FINISHED,
      messageOf(error)
        .replace(/[^ -~]/g, '?')
        .slice(0, MAX_REASON_CHARACTERS),
    );
  }
}
