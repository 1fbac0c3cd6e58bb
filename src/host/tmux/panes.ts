import { randomUUID } from 'node:crypto';
import { readFileSync, watch } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { HeroError } from '../../domain/errors.js';
import type { SessionId } from '../../domain/session.js';
import { withoutControls } from '../../domain/text.js';
import { ignoreNoServer, type TmuxClient } from './client.js';
import { chain, command, when } from './quoting.js';

/** The pane that a person sees when they attach. Every session has one. */
export const MAIN_ROLE = 'main';

/** Panes that serve a session's program, and are no part of it. */
export const PROXY_ROLE = 'proxy';
export const PREVIEW_ROLE = 'preview';

/** When a spooled pane changes size, its output gets `ESC ] 7777 ; size ; columns ; rows BEL`. */
export const SIZE_OSC = 7777;

const PREFIX = 'hero-';

const FORMAT = [
  ...['session_name', '@hero_role', '@hero_launch', 'pane_id', 'pane_pid', 'pane_tty'],
  ...['pane_dead', 'pane_pipe', 'session_attached', '@hero_opened'],
]
  .map((name) => `#{${name}}`)
  .join('\t');

/** Panes have `TERM=xterm-256color`, but tmux sends these two as a VT220 would, which `less` and others ignore. */
const XTERM_KEYS = new Map([
  ['Home', ['Escape', 'OH']],
  ['End', ['Escape', 'OF']],
]);

/** In characters. After a restore from a backup, the input in doubt may be far from the last. */
const TOKEN_HISTORY = 6000;

export interface PaneSpec {
  argv: string[];
  cwd: string;
  /** The whole environment, apart from `TERM`. It never appears in an argument list. */
  env: Record<string, string>;
}

export interface PaneStatus {
  sessionId: SessionId;
  role: string;
  paneId: string;
  /** Names one start of one program. Unlike a pane id, it is never used again. */
  launch: string;
  /** The launcher, whose child is the program. */
  pid: number;
  tty: string;
  /** The launcher itself is gone. */
  dead: boolean;
  /** Whether the spool writer is alive. */
  piped: boolean;
  /** How many terminals show this session. */
  attached: number;
  /** When Hero opened it, in milliseconds since the epoch. Missing for a pane that release 0.1.0 opened. */
  openedAt?: number;
}

/** `hero inspect --json` prints this. */
export interface PaneDetails extends Omit<PaneStatus, 'launch'> {
  /** The name of the foreground job. It is the launcher's, `sh`, unless the program does job control. */
  command: string;
}

interface Submission {
  /** Letters, digits and dashes. A pane does not take one of its last few hundred tokens again. */
  token: string;
  /** Pressed before the text. */
  keysBefore?: string[];
  /** Pasted one after another, without control characters other than tab and newline. Then Enter is pressed. */
  pastes: string[];
  /** The text arrives as if typed. A program such as vim takes a marked paste for text, even between commands. */
  asKeys?: boolean;
  /** Pressed in place of that Enter. May be none. */
  submitKeys?: string[];
}

/**
 * One session's panes. No handle ever reaches another session's, even after tmux restarts and reuses ids.
 * Looking at a pane, pressing keys and closing all work on a full disk.
 */
export interface SessionPanes {
  /**
   * Where the main pane's bytes land: a bounded ring of files, each named by the offset of its first byte.
   * Offsets go on from one launch to the next.
   */
  readonly spoolDir: string;
  /** Starts a program, and the tmux server if need be. An earlier pane in that role is replaced. */
  open(role: string, spec: PaneSpec): Promise<Pane>;
  find(role: string): Promise<Pane | undefined>;
  /** Its panes between changes, so that one which is being replaced is never seen dead or missing. */
  survey(): Promise<PaneStatus[]>;
  /** Starts the main pane's spool writer again after it died. Throws while the disk is full. */
  repipe(): Promise<void>;
  /** Suspends every process in the panes. Like `resume` and `close`, it may be called twice. */
  suspend(): Promise<void>;
  resume(): Promise<void>;
  /**
   * Ends every process in the panes, politely and then by force, and removes the panes. It also ends suspended
   * processes whose pane was killed.
   */
  close(): Promise<void>;
  /** The same for the pane in one role. */
  closePane(role: string): Promise<void>;
}

/** Hero's private tmux server. */
export interface PaneHost {
  /** `dir` is the session's private folder. */
  panesOf(sessionId: SessionId, dir: string): SessionPanes;
  /** All of Hero's panes, in one call. Empty when no server runs; throws when it cannot tell. */
  survey(): Promise<PaneStatus[]>;
  /** The command line that shows a session in a terminal. A viewer neither types nor resizes. */
  attachCommand(sessionId: SessionId, options?: { viewer?: boolean }): string[];
}

/** A handle on one launch. tmux reuses pane ids after a restart, so each command first checks the launch id. */
export class Pane {
  constructor(
    private readonly client: TmuxClient,
    private readonly dir: string,
    readonly id: string,
    private readonly launch: string,
  ) {}

  /** Leaves copy mode, pastes and presses Enter as one tmux command: all of it happens, or none. */
  async submit(submission: Submission): Promise<'sent' | 'already-sent' | 'dead'> {
    const { token, keysBefore = [], pastes, asKeys, submitKeys = ['Enter'] } = submission;
    const texts = pastes.map((text) => withoutControls(text.replace(/\r\n?/g, '\n'))).filter(Boolean);
    const buffers = texts.map((text) => ({ name: randomUUID(), text }));
    const fill = buffers.map(({ name, text }) => command('set-buffer', '-b', name, '--', text));
    const drop = buffers.map(({ name }) => command('delete-buffer', '-b', name));
    const tokens = `#{=-${TOKEN_HISTORY}:@hero_token} ${token}`;

    const type = chain(
      ...this.keyCommands(keysBefore),
      ...buffers.map(({ name }) =>
        command('paste-buffer', ...(asKeys ? [] : ['-p']), '-b', name, '-t', this.id),
      ),
      ...(submitKeys.length > 0 ? [this.sendKeys(submitKeys)] : []),
      command('set-option', '-p', '-F', '-t', this.id, '@hero_token', tokens),
      say('sent'),
    );
    const taken = `#{&&:${this.isThisLaunch},${tookToken(token)}}`;
    const typeIfAlive = when(this.id, this.takesInput, type, say('dead'));
    const decide = when(this.id, taken, say('already-sent'), typeIfAlive);

    const outcome = (await this.script([...fill, decide, ...drop].join('\n')))?.trim() ?? 'dead';
    if (outcome === 'sent' || outcome === 'already-sent' || outcome === 'dead') return outcome;
    throw new HeroError('unavailable', 'tmux did not say whether the text arrived. Look at the screen.');
  }

  /** Whether it has taken a submission with this token. Nothing if the pane is gone, and with it the answer. */
  async hasTaken(token: string): Promise<boolean | undefined> {
    const test = when(this.id, tookToken(token), say('yes'), say('no'));
    const said = (await this.script(when(this.id, this.isThisLaunch, test)))?.trim();
    return said ? said === 'yes' : undefined;
  }

  /** Leaves copy mode and presses keys, given by their tmux names. */
  async press(keys: string[]): Promise<void> {
    await this.runIf(`#{?pane_dead,0,${this.isThisLaunch}}`, this.keyCommands(keys));
  }

  /** The visible text, after up to `history` lines of scrollback, without trailing blank lines. `joined` undoes wrapping. */
  async screen({ history = 0, escapes = false, joined = false } = {}): Promise<string> {
    const flags = ['-S', String(-history), ...(escapes ? ['-e'] : []), ...(joined ? ['-J'] : [])];
    const capture = command('capture-pane', '-p', '-t', this.id, ...flags);
    return (await this.runIf(this.isThisLaunch, [capture])).trimEnd();
  }

  /** Only this asks for the foreground job, which tmux has to look up for each pane. */
  async status(): Promise<PaneDetails | undefined> {
    const format = `#{?${this.isThisLaunch},${FORMAT}\t#{pane_current_command},}`;
    const line = (await linesOf(this.client, format)).find(Boolean) ?? '';
    const [found] = parseLine(line);
    if (!found) return undefined;
    const { launch: _launch, ...status } = found;
    return { ...status, command: line.slice(line.lastIndexOf('\t') + 1) };
  }

  /**
   * Calls back once with the program's exit code (128 + n for signal n), also if it has exited already, but never
   * before it has returned. By then its last output is in the spool. Returns a function that stops the watch.
   */
  onExit(listener: (code: number) => void): () => void {
    const file = exitFile(this.dir, this.launch);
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
    const isBefore34 = '#{m/r:^3[.][23]([^0-9]|$),#{version}}';
    return command('if-shell', '-F', isBefore34, send(), send('-c', 'no-client'));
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
  private script(commands: string): Promise<string | undefined> {
    return this.client.script(this.dir, commands).catch(ignoreNoServer);
  }
}

const tookToken = (token: string): string => `#{m:* ${plainName('token', token)} *,x #{@hero_token} x}`;

const say = (word: string): string => command('display-message', '-p', word);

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

const nextListings = new WeakMap<TmuxClient, Promise<readonly PaneStatus[]>>();

/**
 * Every pane that Hero opened, as of a moment after this call. Empty when no server runs. Callers in one turn of
 * the event loop share a listing: after a restart, every session asks at once.
 */
export function listPanes(client: TmuxClient): Promise<readonly PaneStatus[]> {
  const listing =
    nextListings.get(client) ??
    nextTurn().then(async () => {
      nextListings.delete(client);
      return (await linesOf(client, FORMAT)).flatMap(parseLine);
    });
  nextListings.set(client, listing);
  return listing;
}

async function linesOf(client: TmuxClient, format: string): Promise<string[]> {
  // list-panes -a fails on a server with no sessions, where this prints nothing.
  const listing = await client.ask('list-sessions', '-F', `#{W:#{P:${format}\n}}`).catch(ignoreNoServer);
  return listing?.split('\n') ?? [];
}

function parseLine(line: string): PaneStatus[] {
  const [session, role, launch, paneId, pid, tty = '', dead, piped, attached, opened] = line.split('\t');
  if (!session?.startsWith(PREFIX) || !role || !launch || !paneId) return [];

  const status = {
    launch,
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
  return [status];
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
