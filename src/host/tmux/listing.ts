import { setImmediate as nextTurn } from 'node:timers/promises';
import { HeroError } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { NoServerError, type TmuxClient } from './client.js';
import type { PaneDetails, PaneStatus } from './panes.js';

const PREFIX = 'hero-';

const FORMAT = [
  ...['session_name', '@hero_role', '@hero_launch', 'pane_id', 'pane_pid', 'pane_tty'],
  ...['pane_dead', 'pane_pipe', 'session_attached', '@hero_opened'],
]
  .map((name) => `#{${name}}`)
  .join('\t');

export interface ListedPane {
  status: PaneStatus;
  /** Names one start of one program. Unlike a pane id, it is never used again. */
  launch: string;
}

/** Refuses a name that would mean something else in a tmux target or format, or in a path. */
export function plainName(what: string, name: string): string {
  if (!/^\w[\w-]*$/.test(name)) {
    throw new HeroError(
      'invalid_input',
      `A ${what} takes only letters, digits and dashes, unlike "${name}".`,
    );
  }
  return name;
}

export function sessionName(sessionId: SessionId): string {
  return PREFIX + plainName('session id', sessionId);
}

const nextListings = new WeakMap<TmuxClient, Promise<readonly ListedPane[]>>();

/**
 * Every pane that Hero opened, as of a moment after this call. Empty when no server runs. Callers in one turn of
 * the event loop share a listing: after a restart, every session asks at once.
 */
export function listPanes(client: TmuxClient): Promise<readonly ListedPane[]> {
  const listing =
    nextListings.get(client) ??
    nextTurn().then(async () => {
      nextListings.delete(client);
      return (await linesOf(client, FORMAT)).flatMap(parseLine);
    });
  nextListings.set(client, listing);
  return listing;
}

/** One launch's pane. Only this asks for the foreground job, which tmux has to look up for each pane. */
export async function describePane(client: TmuxClient, launch: string): Promise<PaneDetails | undefined> {
  const format = `#{?#{==:#{@hero_launch},${launch}},${FORMAT}\t#{pane_current_command},}`;
  const line = (await linesOf(client, format)).find(Boolean) ?? '';
  const [pane] = parseLine(line);
  return pane && { ...pane.status, command: line.slice(line.lastIndexOf('\t') + 1) };
}

async function linesOf(client: TmuxClient, format: string): Promise<string[]> {
  try {
    // list-panes -a fails on a server with no sessions, where this prints nothing.
    const listing = await client.ask('list-sessions', '-F', `#{W:#{P:${format}\n}}`);
    return listing.split('\n');
  } catch (error) {
    if (error instanceof NoServerError) return [];
    throw error;
  }
}

function parseLine(line: string): ListedPane[] {
  const [session, role, launch, paneId, pid, tty = '', dead, piped, attached, opened] = line.split('\t');
  if (!session?.startsWith(PREFIX) || !role || !launch || !paneId) return [];

  const status = {
    sessionId: session.slice(PREFIX.length),
    role,
    paneId,
    pid: Number(pid),
    tty,
    dead: dead === '1',
    piped: piped === '1',
    attached: Number(attached),
    ...(opened ? { openedAt: Number(opened) } : {}),
  };
  return [{ status, launch }];
}
