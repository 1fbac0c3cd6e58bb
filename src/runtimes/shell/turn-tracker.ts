import { createHash } from 'node:crypto';
import type { Draft } from '../../domain/events.js';
import { LineTerminal, type Snapshot } from '../../host/capture/line-terminal.js';
import { type RuntimeEvent, warning } from '../kit/runtime.js';
import type { ShellState } from './checkpoint.js';

/** What a shell makes of Ctrl-C. */
const INTERRUPTED = 130;
/** Signals that an interactive shell survives. It can only be passing such a code on from its last command. */
const SURVIVED_CODES = [INTERRUPTED, 131, 143, 146, 148];
const FED_LINES_KEPT = 200;
/** The last line after a prompt is the echo of a command if a mark follows it within this time. */
const ECHO_MS = 400;

const OUTPUT_EVENT_BYTES = 256 * 1024;
/** So much output is stored without waiting for the timer. */
const FULL_BATCH_BYTES = 512 * 1024;

export const UNFINISHED_COMMAND =
  'The shell is waiting for the rest of a command, such as a closing quote. Finish it at the terminal, or drop it with `!interrupt`.';

/** Pressed before the run line. The shell binds it to set a half-typed line aside. */
export const SET_ASIDE_KEY = 'C-^';

const RUN_LINE = / ?__hero \d+ && :; eval "\$__hero_run"/;

/** The echo of the key with which bash has a half-typed line put back. */
const PUT_BACK_ECHO = '^[[0n';

/** What the files in `init/` print, as `ESC ] 133 ; letter ; nonce ; detail BEL`, by letter. */
const MARKS: Record<string, Mark> = {
  /** Before and after the prompt is drawn, or drawn again. The detail of the first is the last exit code. */
  A: 'drawing',
  B: 'prompt',
  /** The shell asks for the rest of a typed command. */
  M: 'more',
  /** A typed command, which is the detail, starts. */
  C: 'typed',
  /** Before a reply is shown in the pane, and as it starts. The detail is the input's id. */
  E: 'entered',
  R: 'reply',
  /** The shell is back, whether or not it ran anything. The detail is the exit code. */
  D: 'finished',
};

type Mark = 'drawing' | 'prompt' | 'more' | 'typed' | 'entered' | 'reply' | 'finished';

/** Turns a shell's text and marks into turns and their output. It does no I/O. */
export class TurnTracker {
  readonly batch = new EventBatch();
  /** By the monotonic clock. Missing if the turn began under an earlier daemon. */
  turnStartedAt?: number;
  private justEndedLine = false;
  private built?: LineTerminal;

  constructor(
    readonly state: ShellState,
    private readonly firstSnapshot?: Snapshot,
  ) {}

  /** Built on first use, since after a restart most shells have nothing to say. */
  get terminal(): LineTerminal {
    this.built ??= new LineTerminal((line) => this.emitLines([line]), this.firstSnapshot);
    return this.built;
  }

  snapshot(): Snapshot | undefined {
    return this.built?.snapshot() ?? this.firstSnapshot;
  }

  /** Follows the marks that carry this launch's nonce. Any others stay in the text, and a terminal ignores them. */
  read(text: string): void {
    const pattern = new RegExp(`\x1b\\]133;(\\w);${this.state.nonce};([^\x07\x1b]*)\x07`, 'g');
    let from = 0;
    for (const match of text.matchAll(pattern)) {
      const [whole, letter = '', detail = ''] = match;
      const mark = MARKS[letter];
      if (!mark || ('ADER'.includes(letter) && !/^\d+$/.test(detail))) continue;
      this.write(text.slice(from, match.index));
      this.follow(mark, detail);
      from = match.index + whole.length;
    }
    this.write(text.slice(from));
  }

  skipped(bytes: number): void {
    this.flush();
    this.batch.add({ kind: 'output.skipped', turnId: this.state.turn?.id, bytes });
    // A command may have started in the gap. Replies go in as plain text, which suits a prompt as well.
    if (this.state.phase === 'starting') this.batch.add({ kind: 'ready' });
    this.state.phase = 'running';
  }

  /** Reports what background jobs have printed. Returns whether a line had to be left for later. */
  settle(quietMs: number): boolean {
    if (this.state.turn || this.state.phase === 'starting' || this.state.phase === 'drawing') return false;
    const mayBeEcho = quietMs < ECHO_MS;
    this.emitLines(this.terminal.takeFinished(mayBeEcho ? 1 : 0));
    return mayBeEcho && this.terminal.view().text !== '';
  }

  /** Notes text that is about to be typed into a program. What the program has said so far goes before it. */
  feeding(inputId: number, text: string): void {
    const { state } = this;
    this.emitLines(this.terminal.takeFinished());
    const lines = text.split('\n').map((line) => ({ digest: digest(line), inputId }));
    state.lastFed = { inputId, launch: state.launch, turnId: state.turn?.id };
    state.fedLines = [...state.fedLines, ...lines].slice(-FED_LINES_KEPT);
    if (state.turn) state.turn.interrupted = false;
  }

  /** The input that was about to be typed into the running program, until `confirmFed` is called. */
  get unconfirmedInput(): number | undefined {
    const { lastFed, turn } = this.state;
    return turn && lastFed?.turnId === turn.id ? lastFed.inputId : undefined;
  }

  confirmFed(): void {
    const id = this.unconfirmedInput;
    if (id !== undefined) this.batch.add({ kind: 'input.read', id });
    if (this.state.lastFed) this.state.lastFed.turnId = undefined;
  }

  /** Reports all that is still on the screen, apart from a line that someone is typing. */
  flush(): void {
    if (this.state.phase === 'prompt' || this.state.phase === 'more') this.takeAllButOpenLine();
    else this.emitLines(this.terminal.takeAll());
  }

  exited(code: number): void {
    const detail = this.state.phase === 'starting' ? this.terminal.view().text || undefined : undefined;
    const crashed = code > 128 && code < 160 && !SURVIVED_CODES.includes(code);
    const { turn } = this.state;
    this.flush();
    // The command was `exit`, or took the shell with it. Nobody interrupted it.
    if (turn && !crashed) {
      this.batch.add({ kind: 'turn.ended', turnId: turn.id, outcome: 'done', exitCode: code });
      this.state.turn = undefined;
    }
    this.batch.add({ kind: 'exited', code, crashed, detail });
  }

  draft(): Draft | undefined {
    if (this.state.phase !== 'running') return undefined;
    const view = this.terminal.view();
    return view.text === '' ? undefined : { ...view, turnId: this.state.turn?.id };
  }

  private write(text: string): void {
    if (text === '') return;
    this.terminal.write(text);
    this.justEndedLine = text.endsWith('\n');
  }

  private follow(mark: Mark, detail: string): void {
    const { state, terminal } = this;

    switch (mark) {
      case 'finished':
        this.finish(Number(detail));
        break;

      case 'drawing':
        if (state.phase === 'starting') break;
        // Ctrl-C throws away output that the terminal has not read, and the end mark may go with it.
        if (state.phase === 'running') this.finish(Number(detail));
        // bash draws its prompt again straight below a list of completions. Any other redraw erases first.
        if (state.phase === 'prompt' && this.justEndedLine) terminal.takeAll();
        else this.flush();
        state.phase = 'drawing';
        break;

      case 'prompt':
        if (state.phase === 'running') break;
        this.takeAllButOpenLine();
        if (state.phase === 'starting') this.batch.add({ kind: 'ready' });
        state.phase = 'prompt';
        break;

      case 'more':
        if (state.phase !== 'prompt' && state.phase !== 'more') break;
        this.emitLines(terminal.takeAll().slice(0, -1));
        if (state.phase === 'prompt' && state.fedLines.length > 0) {
          this.batch.add(warning(UNFINISHED_COMMAND));
        }
        state.phase = 'more';
        break;

      case 'entered':
        this.emitLines(withoutEcho(terminal.takeAll(), runLine(Number(detail))));
        state.phase = 'drawing';
        break;

      case 'reply':
        terminal.takeAll();
        state.lastReply = Number(detail);
        state.fedLines = [];
        this.batch.add({ kind: 'input.read', id: state.lastReply });
        this.startTurn();
        break;

      case 'typed': {
        // bash marks each of several commands that were entered together.
        if (state.turn) break;
        const command = detail.replace(/%0A|%25/g, decodeURIComponent);
        this.emitLines(withoutEcho(terminal.takeAll(), command));
        this.attribute(command);
        this.startTurn();
        break;
      }
    }
  }

  private startTurn(): void {
    const { state } = this;
    state.turns += 1;
    state.turn = { id: `${state.launch}-${state.turns}`, interrupted: false };
    this.turnStartedAt = performance.now();
    state.phase = 'running';
    this.batch.add({ kind: 'turn.started', turnId: state.turn.id });
  }

  private finish(exitCode: number): void {
    const { state } = this;
    if (state.phase === 'starting') return;

    const lines = this.terminal.takeAll();
    const wasAbandoned = state.phase !== 'running' && exitCode === INTERRUPTED;
    this.emitLines(wasAbandoned ? lines.slice(0, -1) : lines);

    if (state.turn) {
      const outcome = state.turn.interrupted || exitCode === INTERRUPTED ? 'interrupted' : 'done';
      this.batch.add({ kind: 'turn.ended', turnId: state.turn.id, outcome, exitCode });
    }
    state.turn = undefined;
    state.phase = 'finished';
  }

  /** A command that was typed comes from a reply that a program left unread, or else from someone at the terminal. */
  private attribute(command: string): void {
    const { fedLines } = this.state;
    const wanted = digest(command.split('\n')[0] ?? '');
    // A program reads in order, so of two equal lines it may have consumed only the earlier.
    const index = fedLines.findLastIndex((line) => line.digest === wanted);
    const [line] = index < 0 ? [] : fedLines.splice(index, 1);
    if (!line) this.batch.add({ kind: 'prompt.typed', text: command });
    else if (line.inputId !== undefined) this.batch.add({ kind: 'input.read', id: line.inputId });
  }

  private takeAllButOpenLine(): void {
    this.emitLines(this.terminal.takeFinished());
    this.terminal.takeAll();
  }

  private emitLines(lines: string[]): void {
    const { phase, turn } = this.state;
    if (phase === 'starting' || phase === 'drawing') return;

    for (const line of lines) {
      const text = phase === 'running' ? line : line.replace(RUN_LINE, '').replace(PUT_BACK_ECHO, '');
      // Outside a command, a blank line is most likely someone pressing Enter.
      if (phase === 'running' || text.trim() !== '') this.batch.addLine(text, turn?.id);
    }
  }
}

/** Events that wait to be stored, with neighbouring lines joined into one event. */
class EventBatch {
  events: RuntimeEvent[] = [];
  /** Whether it holds more than output, or too much of that. */
  isUrgent = false;
  private bytes = 0;
  private lastEventBytes = 0;

  add(event: RuntimeEvent): void {
    this.events.push(event);
    this.isUrgent ||= event.kind !== 'output.skipped';
  }

  addLine(line: string, turnId: string | undefined): void {
    const size = Buffer.byteLength(line) + 1;
    const last = this.events.at(-1);
    if (
      last?.kind === 'output' &&
      last.turnId === turnId &&
      this.lastEventBytes + size <= OUTPUT_EVENT_BYTES
    ) {
      last.text += `${line}\n`;
      this.lastEventBytes += size;
    } else {
      this.events.push({ kind: 'output', turnId, text: `${line}\n` });
      this.lastEventBytes = size;
    }
    this.bytes += size;
    this.isUrgent ||= this.bytes >= FULL_BATCH_BYTES;
  }

  clear(): void {
    this.events = [];
    this.bytes = 0;
    this.isUrgent = false;
  }
}

/**
 * What is typed to run a reply. The reply itself waits in a file, where no line editor can complete its tabs,
 * split it into several commands or wait for a closing quote.
 */
export function runLine(inputId: number): string {
  return ` __hero ${inputId} && :; eval "$__hero_run"`;
}

const digest = (line: string) => createHash('sha256').update(line.trim()).digest('base64').slice(0, 12);

const squeeze = (text: string) => text.replace(/\s/g, '');

/**
 * Of the lines that appeared after a prompt, those that are not the line editor's echo of `command`: what
 * background jobs printed. The echo comes last, and an editor may have broken it anywhere.
 */
function withoutEcho(lines: string[], command: string): string[] {
  if (lines.some((line) => RUN_LINE.test(line))) return lines;

  const typed = squeeze(command);
  let echo = '';
  let count = lines.length;
  while (count > 0 && echo !== typed) {
    echo = squeeze(lines[count - 1] ?? '') + echo;
    if (!typed.endsWith(echo)) break;
    count -= 1;
  }
  return lines.slice(0, Math.min(count, lines.length - 1));
}
