import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Caller, Stream } from '../api/engine.js';
import { transcriptOf } from '../api/transcript.js';
import { heroPaths } from '../config/paths.js';
import { LOCAL_USER, TERMINAL } from '../domain/actor.js';
import { HeroError } from '../domain/errors.js';
import { isStarting, type Session } from '../domain/session.js';
import { withoutControls } from '../domain/text.js';
import { JournalFeed } from '../engine/journal/feed.js';
import { connectEngine } from '../front-ends/control/client.js';
import { readSpool } from '../host/capture/spool.js';
import { MAIN_ROLE } from '../host/tmux/panes.js';
import { TmuxServer } from '../host/tmux/server.js';
import { spoolDirOf } from '../host/tmux/session-panes.js';
import { storedSession, withStore } from './stored.js';

/** How long a session that is starting may take to get its pane. */
const PANE_DEADLINE_MS = 20_000;

export function registerAttach(program: Command): void {
  program
    .command('attach')
    .description("Open a session's terminal. It works while the daemon is down, too")
    .argument('<session>')
    .action(attach);
}

export async function attach(name: string): Promise<void> {
  const tmux = new TmuxServer({ socketPath: heroPaths(process.env).tmuxSocket, env: process.env });
  const copy = await withStore((store) => store.sessions.get(name.toLowerCase()));
  if (copy?.machine && process.stdin.isTTY) return attachThroughHub(copy);
  const { orphansIn } = await import('../engine/supervisor/rollback.js');
  const id = await withStore(async (store) => {
    const orphan = orphansIn(store, await tmux.survey()).find((id) => id === name.toLowerCase());
    const id = orphan ?? storedSession(store, name).id;
    if (!process.stdin.isTTY)
      throw new HeroError('invalid_input', `This needs a terminal. \`hero screen ${id}\` does not.`);

    const deadline = Date.now() + PANE_DEADLINE_MS;
    while (!(await tmux.survey()).some(({ sessionId, role }) => sessionId === id && role === MAIN_ROLE)) {
      const { state, endedAt } = storedSession(store, id);
      if (endedAt)
        throw new HeroError(
          'wrong_state',
          `\`${id}\` has ended. \`hero transcript ${id}\` shows what it said.`,
        );
      if (!isStarting(state) || Date.now() > deadline) {
        throw new HeroError(
          'wrong_state',
          `\`${id}\` has no terminal now. \`hero resume ${id}\` revives it.`,
        );
      }
      await delay(50);
    }
    store.journal.audit(id, { kind: 'command', verb: 'attach', input: {} }, { actor: TERMINAL });
    return id;
  });

  // Hero's server is not the user's own, so attaching from inside their tmux is fine.
  const { TMUX, ...env } = process.env;
  const [file = 'tmux', ...args] = tmux.attachCommand(id);
  const [code] = await once(spawn(file, args, { stdio: 'inherit', env }), 'exit');
  process.exitCode = code ?? 1;
}

/** The terminal keeps the pane's size. On its own machine, `hero attach` follows the window. */
async function attachThroughHub(session: Session): Promise<void> {
  const terminal = await openThroughHub({
    name: 'terminal',
    sessionId: session.id,
    mode: 'control',
    caller: localCaller(),
  });
  process.stdin.setRawMode(true).pipe(terminal);
  await pipeline(terminal, process.stdout, { end: false }).catch(() =>
    console.error(`\r\nThe connection to ${session.machine} broke.`),
  );
  process.stdin.setRawMode(false).pause();
  terminal.destroy();
}

function openThroughHub(stream: Stream): Promise<Duplex> {
  return connectEngine(heroPaths(process.env).controlSocket).open(stream);
}

function localCaller(): Caller {
  return { actor: { via: 'cli', id: LOCAL_USER }, traceId: `cli:${randomUUID()}` };
}

export function registerTranscript(program: Command): void {
  program
    .command('transcript')
    .description('Print what a session was sent and what it said')
    .argument('<session>')
    .option('--raw', "the pane's own bytes, unredacted, as far as the spool holds them")
    .action((name: string, { raw }: { raw?: boolean }) =>
      withStore(async (store) => {
        const { id, machine } = storedSession(store, name);
        if (!raw) {
          for await (const text of transcriptOf(new JournalFeed(store), id))
            process.stdout.write(withoutControls(text));
          return;
        }
        if (machine)
          return pipeline(
            await openThroughHub({ name: 'raw', sessionId: id, caller: localCaller() }),
            process.stdout,
            { end: false },
          );
        store.journal.append(
          id,
          { kind: 'command', verb: 'transcript', input: { raw } },
          { actor: TERMINAL },
        );
        const spoolDir = spoolDirOf(join(heroPaths(process.env).sessions, id));
        await pipeline(readSpool(spoolDir), process.stdout, { end: false });
      }),
    );
}
