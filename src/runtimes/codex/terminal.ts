import { randomBytes } from 'node:crypto';
import stripAnsi from 'strip-ansi';
import { pollUntil } from '../../domain/async.js';
import { sha256 } from '../../domain/digest.js';
import { MAIN_ROLE, type Pane } from '../../host/tmux/panes.js';
import { remember } from '../kit/checkpoint.js';
import { dialogRequest } from '../kit/dialogs.js';
import { ExitWatcher } from '../kit/waiting.js';
import { type CodexRecorder, closeRequests, RECENT_IDS } from './checkpoint.js';
import { socketOf } from './connection.js';

/** After this long, a screen that Hero does not recognise is shown to the user. */
const PATIENCE_MS = 30_000;
/** How long the TUI gets to read a key, and how often its screen is looked at meanwhile. */
const KEY_MS = 5000;
const KEY_POLL_MS = 50;

const COMPOSER = /^─+\n[›!]/m;
/** A composer is drawn while the TUI loads, before its start-up dialogs. */
const LOADING = /^\W*Resuming session…$/m;
const CHOICE = /^\s*› \d+\. |\benter\b.*\b(esc|continue)\b/im;
const PLAN_DIALOG = /^\s*Implement this plan\?$/m;

/** The TUI's pane, and the dialogs that only its screen shows. */
export class Terminal {
  private exit: ExitWatcher | undefined;
  private since = performance.now();

  constructor(
    private readonly recorder: CodexRecorder,
    private readonly onExit: (exit: ExitWatcher, code: number) => void,
  ) {}

  get showsDialog(): boolean {
    return this.recorder.state.requests.some(({ source }) => source === 'screen');
  }

  /** Starts a TUI on the current thread, in place of any other. */
  async open(): Promise<void> {
    const { dir, env, panes, session } = this.recorder.context;
    const { threadId = '' } = this.recorder.state;
    const argv = ['codex', 'resume', threadId, '--remote', `unix://${await socketOf(dir)}`];
    this.release();
    this.watch(await panes.open(MAIN_ROLE, { argv, cwd: session.cwd, env }));
    this.recorder.note({ terminal: 'starting' });
  }

  watch(pane: Pane): void {
    this.since = performance.now();
    const exit = new ExitWatcher(pane, (code) => this.onExit(exit, code));
    this.exit = exit;
  }

  release(): void {
    this.exit?.stop();
  }

  /** Notes that the dialog on the screen got keys through Hero, so that it does not close as answered at the terminal. */
  keysPressed(): void {
    const dialog = this.recorder.state.requests.find(({ source }) => source === 'screen');
    if (dialog) this.recorder.update(({ state }) => remember(state.answered, dialog.id, RECENT_IDS));
  }

  /**
   * Opens, replaces or closes the dialog request to match the screen. Once the TUI is up, input no longer depends
   * on it, so its screen counts only while `awaited`, when the server waits on something that only it can answer.
   */
  async look(awaited: boolean): Promise<void> {
    const starting = this.recorder.state.terminal === 'starting';
    const screen = starting || awaited ? ((await this.exit?.pane.screen()) ?? '') : '';
    const hasComposer = COMPOSER.test(screen);
    const isAsking = this.recorder.state.requests.some(({ source }) => source === 'server');
    const isUp = starting && (isAsking || (hasComposer && !LOADING.test(screen)));
    const isStuck = performance.now() - this.since > PATIENCE_MS;
    const asks = awaited || (!hasComposer && CHOICE.test(screen));
    const blocks = awaited || (starting && !isUp && (isStuck || asks));

    const shown = this.recorder.state.requests.find(({ source }) => source === 'screen');
    const wanted = blocks ? sha256(essenceOf(screen)) : undefined;
    if (shown?.screen === wanted && !isUp) return;

    this.recorder.update((change) => {
      const { state, emit } = change;
      if (isUp) state.terminal = 'up';
      const how = shown?.withdrawn ? 'withdrawn' : 'terminal';
      closeRequests(change, how, ({ source }) => source === 'screen');
      if (!blocks) return;

      const id = `${state.launch}-screen-${randomBytes(4).toString('hex')}`;
      // A screen that offers no choice may be one that is only slow.
      state.requests.push({ id, source: 'screen', screen: wanted, withdrawn: !asks });
      emit({ kind: 'request.opened', requestId: id, request: dialogRequest(screen) });
    });
  }

  /** The TUI goes on asking about a plan that was settled elsewhere, and Enter there would run it again. */
  async dismissPlan(): Promise<void> {
    if (!(await this.asksAboutPlan())) return;
    await this.exit?.pane.press(['Escape']);

    // An Escape that it reads late would interrupt the next turn.
    await pollUntil(async () => !(await this.asksAboutPlan()), KEY_MS, KEY_POLL_MS);
  }

  private async asksAboutPlan(): Promise<boolean> {
    const screen = (await this.exit?.pane.screen()) ?? '';
    return PLAN_DIALOG.test(screen) && !COMPOSER.test(screen);
  }
}

export function dialogOn(screen: string): string | undefined {
  const text = stripAnsi(screen);
  return COMPOSER.test(text) && !CHOICE.test(text) ? undefined : text;
}

/** A screen without what moves by itself: spinners, the logo and timers. */
function essenceOf(screen: string): string {
  return screen.replace(/[\u2800-\u28ff•◦]|\b\d+[hms]\b|\s/g, '');
}
