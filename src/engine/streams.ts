import { join } from 'node:path';
import { Duplex, Readable, Writable } from 'node:stream';
import type { Stream } from '../api/engine.js';
import { HeroError } from '../domain/errors.js';
import { readSpool } from '../host/capture/spool.js';
import { PANE_SIZE } from '../host/tmux/panes.js';
import { spoolDirOf } from '../host/tmux/session-panes.js';
import type { EngineParts } from './queries.js';
import { SessionRecord } from './sessions/record.js';

/** Serves `Engine.open`. */
export async function openStream(
  stream: Stream,
  { services, dispatcher, tmux }: EngineParts,
): Promise<Duplex> {
  const { store, settings } = services;
  const { id: session } = new SessionRecord(store, stream.sessionId).session;
  if (stream.name === 'file') {
    const content = await store.snapshots.read(session, stream.snapshot);
    if (!content) throw new HeroError('not_found', 'That file is gone.');
    return readOnly(Readable.from([content], { objectMode: false }));
  }
  const { caller } = stream;
  if (stream.name === 'raw') {
    await dispatcher.run({ caller, verb: 'download', input: { session, transcript: 'raw' } });
    return readOnly(
      Readable.from(readSpool(spoolDirOf(join(settings().paths.sessions, session))), { objectMode: false }),
    );
  }
  await dispatcher.run({ caller, verb: 'terminal', input: { session, mode: stream.mode } });
  const viewer = stream.mode === 'view';
  return runInTerminal(tmux.attachCommand(session, { viewer }), settings().environment, viewer);
}

function readOnly(readable: Readable): Duplex {
  return Duplex.from({ readable, writable: new Writable({ write: (_bytes, _encoding, done) => done() }) });
}

/**
 * The terminal has the pane's own size, so it never resizes it. While the stream is not read, tmux is made to
 * wait. It then skips ahead, and the session never does wait.
 */
async function runInTerminal(
  [program = 'tmux', ...args]: string[],
  { PATH, LANG }: Record<string, string>,
  ignoresKeys: boolean,
): Promise<Duplex> {
  const { spawn } = await import('node-pty');
  const terminal = spawn(program, args, {
    name: 'xterm-256color',
    cols: PANE_SIZE.columns,
    // One more for tmux's status line.
    rows: PANE_SIZE.rows + 1,
    cwd: '/',
    env: { PATH, ...(LANG && { LANG }) },
  });
  let exited = false;
  const stream = new Duplex({
    read: () => terminal.resume(),
    write(keys: Buffer, _encoding, done) {
      if (!ignoresKeys && !exited) terminal.write(keys);
      done();
    },
    destroy(error, done) {
      if (!exited) terminal.kill();
      done(error);
    },
  });
  terminal.onData((text) => stream.push(text) || terminal.pause());
  terminal.onExit(() => {
    exited = true;
    stream.push(null);
  });
  return stream;
}
