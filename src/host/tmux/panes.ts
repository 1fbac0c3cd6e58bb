import type { SessionId } from '../../domain/session.js';

/** The pane that a person sees when they attach. Every session has one. */
export const MAIN_ROLE = 'main';

/** When a spooled pane changes size, its output gets `ESC ] 7777 ; size ; columns ; rows BEL`. */
export const SIZE_OSC = 7777;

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

export interface PaneDetails extends PaneStatus {
  /** The name of the foreground job. It is the launcher's, `sh`, unless the program does job control. */
  command: string;
}

export interface Submission {
  /** Letters, digits and dashes. A pane does not take one of its last few hundred tokens again. */
  token: string;
  /** Pressed before the text. */
  keysBefore?: string[];
  /** Pasted one after another, without control characters other than tab and newline. Then Enter is pressed. */
  pastes: string[];
}

export interface Pane {
  readonly id: string;
  /** Leaves copy mode, pastes and presses Enter as one tmux command: all of it happens, or none. */
  submit(submission: Submission): Promise<'sent' | 'already-sent' | 'dead'>;
  /** Whether it has taken a submission with this token. Nothing if the pane is gone, and with it the answer. */
  hasTaken(token: string): Promise<boolean | undefined>;
  /** Leaves copy mode and presses keys, given by their tmux names. */
  press(keys: string[]): Promise<void>;
  /** The visible text, after up to `history` lines of scrollback, without trailing blank lines. `joined` undoes wrapping. */
  screen(options?: { history?: number; escapes?: boolean; joined?: boolean }): Promise<string>;
  status(): Promise<PaneDetails | undefined>;
  /**
   * Calls back once with the program's exit code (128 + n for signal n), also if it has exited already. By then
   * its last output is in the spool. Driven by a file event. Returns a function that stops the watch.
   */
  onExit(listener: (code: number) => void): () => void;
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
