import { randomUUID } from 'node:crypto';
import { readFileSync, watch } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { HeroError } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { withoutControls } from '../../domain/text.js';
import { NoServerError, type TmuxClient } from './client.js';
import type { Pane, PaneDetails, PaneStatus, Submission } from './panes.js';
import { chain, command, when } from './quoting.js';

/** Panes have `TERM=xterm-256color`, but tmux sends these two as a VT220 would, which `less` and others ignore. */
const XTERM_KEYS = new Map([
  ['Home', ['Escape', 'OH']],
  ['End', ['Escape', 'OF']],
]);

/** In characters. After a restore from a backup, the input in doubt may be far from the last. */
const TOKEN_HISTORY = 6000;

const tookToken = (token: string): string => `#{m:* ${plainName('token', token)} *,x #{@hero_token} x}`;

const say = (word: string): string => command('display-message', '-p', word);

/** A handle on one launch. tmux reuses pane ids after a restart, so each command first checks the launch id. */
export class TmuxPane implements Pane {
  constructor(
    private readonly client: TmuxClient,
    private readonly dir: string,
    readonly id: string,
    private readonly launch: string,
  ) {}

  async submit({ token, keysBefore = [], pastes }: Submission): Promise<'sent' | 'already-sent' | 'dead'> {
    const buffers = pastes
      .map((text) => ({
        name: randomUUID(),
        text: withoutControls(text.replace(/\r\n?/g, '\n')),
      }))
      .filter(({ text }) => text !== '');
    const fill = buffers.map(({ name, text }) => command('set-buffer', '-b', name, '--', text));
    const drop = buffers.map(({ name }) => command('delete-buffer', '-b', name));

    const type = chain(
      ...this.keyCommands(keysBefore),
      ...buffers.map(({ name }) => command('paste-buffer', '-p', '-b', name, '-t', this.id)),
      this.sendKeys(['Enter']),
      command(
        'set-option',
        '-p',
        '-F',
        '-t',
        this.id,
        '@hero_token',
        `#{=-${TOKEN_HISTORY}:@hero_token} ${token}`,
      ),
      say('sent'),
    );
    const taken = `#{&&:${this.isThisLaunch},${tookToken(token)}}`;
    const decide = when(
      this.id,
      taken,
      say('already-sent'),
      when(this.id, this.takesInput, type, say('dead')),
    );

    const outcome = (await this.script([...fill, decide, ...drop].join('\n')))?.trim() ?? 'dead';
    if (outcome === 'sent' || outcome === 'already-sent' || outcome === 'dead') return outcome;
    throw new HeroError('unavailable', 'tmux did not say whether the text arrived. Look at the screen.');
  }

  async hasTaken(token: string): Promise<boolean | undefined> {
    const test = when(this.id, tookToken(token), say('yes'), say('no'));
    const said = (await this.script(when(this.id, this.isThisLaunch, test)))?.trim();
    return said ? said === 'yes' : undefined;
  }

  async press(keys: string[]): Promise<void> {
    await this.runIf(`#{?pane_dead,0,${this.isThisLaunch}}`, this.keyCommands(keys));
  }

  async screen({ history = 0, escapes = false, joined = false } = {}): Promise<string> {
    const capture = [
      'capture-pane',
      '-p',
      '-t',
      this.id,
      '-S',
      String(-history),
      ...(escapes ? ['-e'] : []),
      ...(joined ? ['-J'] : []),
    ];
    return (await this.runIf(this.isThisLaunch, [command(...capture)])).trimEnd();
  }

  status(): Promise<PaneDetails | undefined> {
    return describePane(this.client, this.launch);
  }

  onExit(listener: (code: number) => void): () => void {
    return watchExit(exitFile(this.dir, this.launch), listener);
  }

  private get isThisLaunch(): string {
    return `#{==:#{@hero_launch},${this.launch}}`;
  }

  /** tmux 3.3a's server dies on a paste into a dead pane. */
  private get takesInput(): string {
    return `#{?#{||:#{pane_dead},#{@hero_exited}},0,${this.isThisLaunch}}`;
  }

  /** Copy mode would swallow the keys, and strip a paste of its brackets. */
  private keyCommands(keys: string[]): string[] {
    const leaveCopyMode = command('copy-mode', '-q', '-t', this.id);
    const spelled = keys.flatMap((key) => XTERM_KEYS.get(key) ?? key);
    return keys.length > 0 ? [leaveCopyMode, this.sendKeys(spelled)] : [leaveCopyMode];
  }

  /**
   * tmux 3.7 refuses keys if the client that it picks for them is a viewer, so this names one that does not
   * exist. Before 3.4 there is no such flag, and only the branch that is taken gets parsed.
   */
  private sendKeys(keys: string[]): string {
    const send = (...flags: string[]): string => command('send-keys', ...flags, '-t', this.id, '--', ...keys);
    return command(
      'if-shell',
      '-F',
      '#{m/r:^3[.][23]([^0-9]|$),#{version}}',
      send(),
      send('-c', 'no-client'),
    );
  }

  private async runIf(condition: string, commands: string[]): Promise<string> {
    const output = await this.script(when(this.id, condition, chain(say('here'), ...commands)));
    if (!output?.startsWith('here\n')) {
      throw new HeroError(
        'not_found',
        "The session's terminal is gone. Resume the session to get a new one.",
      );
    }
    return output.slice('here\n'.length);
  }

  /** Gives nothing when no server runs. */
  private async script(commands: string): Promise<string | undefined> {
    try {
      return await this.client.script(this.dir, commands);
    } catch (error) {
      if (error instanceof NoServerError) return undefined;
      throw error;
    }
  }
}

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

export function exitFile(dir: string, launch: string): string {
  return join(dir, `${launch}.exit`);
}

/** The code that the launcher recorded, if the program has exited. */
export function readExitCode(file: string): number | undefined {
  try {
    return Number.parseInt(readFileSync(file, 'utf8'), 10);
  } catch {
    return undefined;
  }
}

/** Calls back once, and never before it has returned. Returns a function that stops the watch. */
export function watchExit(file: string, listener: (code: number) => void): () => void {
  const look = (): void => {
    const code = readExitCode(file);
    if (code === undefined) return;
    stop();
    listener(code);
  };
  const stop = (): void => {
    watcher.close();
    clearImmediate(firstLook);
    clearTimeout(secondLook);
  };

  const watcher = watch(dirname(file), (_event, name) => {
    if (!name || name === basename(file)) look();
  }).on('error', look);
  const firstLook = setImmediate(look);
  // On macOS a watch takes a moment to begin, and misses what happens meanwhile.
  const secondLook = setTimeout(look, 1000);
  return stop;
}
