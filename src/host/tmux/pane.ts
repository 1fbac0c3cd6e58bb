import { randomUUID } from 'node:crypto';
import { HeroError } from '../../domain/errors.js';
import { withoutControls } from '../../domain/text.js';
import { NoServerError, type TmuxClient } from './client.js';
import { exitFile, watchExit } from './exit-file.js';
import { describePane, plainName } from './listing.js';
import type { Pane, PaneDetails, Submission } from './panes.js';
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
