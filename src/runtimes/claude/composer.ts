import { rm, writeFile } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import stripAnsi from 'strip-ansi';
import { HeroError } from '../../domain/errors.js';
import type { HoldReason } from '../../domain/events.js';
import { withoutControls } from '../../domain/text.js';
import type { Input, Receipt } from '../kit/runtime.js';
import { isIdle } from './activity.js';
import { type Checkpoint, RECENT } from './checkpoint.js';
import { machineTime } from './inbox.js';
import { type ComposerKeys, readComposerKeys } from './keybindings.js';
import type { Observer } from './observer.js';
import { promptDigest } from './prompt-queue.js';
import type { ClaudeRecorder } from './recorder.js';
import { type Composer, composerOf } from './screen.js';
import { readUserSettings } from './user-settings.js';

const CONFIRM_MS = 30_000;
/** Generous times for the composer to work through an Enter, and each paste before it. */
const ENTER_MS = 3000;
const PASTE_MS = 10;
/** A subagent's tool that has not asked within this time is taken to be running. */
const ASK_WITHIN_MS = 1500;
/** How long Claude Code gets to start on a queued prompt, which first has to pass the user's own hooks. */
export const DEQUEUE_MS = 3000;
/** The same for a prompt that is known to be queued still. Only one that a hook has blocked uses it up. */
const QUEUE_START_MS = 10_000;
const REDRAW_MS = 200;
/** How long the transcript gets to show that a prompt is queued after all. */
const RECORD_MS = 1500;
/** How much of its end identifies a text in the composer. */
const TAIL_LENGTH = 40;
/** For the spaces at the end of a draft, which the screen does not show. */
const ERASE_MARGIN = 8;

const MAX_PROMPT_LENGTH = 100_000;
/** The composer slows as it fills: this many lines take it several seconds. */
const MAX_PROMPT_LINES = 5000;

/** Put before text that the composer would run. A leading space does not disarm `/clear`. */
const PROSE_PREFIX = 'Message: ';
const WOULD_RUN = /^[!/]|^(exit|quit|:q!?|:wq!?)$/i;

/** A longer paste, or one with more newlines, reaches the model as quoted material, not as the user's words. */
const PASTE_LENGTH = 700;
const PASTE_NEWLINES = 2;

/** A paste that ends a word like this is taken for a dropped image, and swallows the Enter. */
const INSIDE_IMAGE_SUFFIX = /(?<=\.)(?=(?:png|jpe?g|gif|webp)\b)/i;

/**
 * Given invisible characters such as a direction override, the composer drops them and swallows the Enter. The
 * group holds those that it keeps: the joiners of emoji, and of scripts such as Persian.
 */
const INVISIBLE =
  /((?<=\p{Emoji})\ufe0f|(?<=\p{Emoji}\ufe0f?)\u200d|(?<=[\p{L}\p{M}])(?<!\p{ASCII})[\u200c-\u200f])|\p{Default_Ignorable_Code_Point}/gu;

const UNCONFIRMED: Receipt = {
  status: 'uncertain',
  why: 'Claude Code did not confirm this message. Look with `!screen`, and send it again if it is not there.',
};

const NOT_SUBMITTED: Receipt = {
  status: 'uncertain',
  why: 'This is typed at the terminal, but the key that should send it did not. Check `chat:submit` in your `keybindings.json`. `!screen` shows it.',
};

const NOT_LOADED: Receipt = {
  status: 'refused',
  why: 'Claude Code has not loaded that command, as with a plugin that is new. Send `!stop`, then run it again.',
};

/** Types into the composer, and never into a dialog. */
export class PromptWriter {
  constructor(
    private readonly recorder: ClaudeRecorder,
    private readonly observer: Observer,
  ) {}

  /** `beforeTyping` runs only if the text has yet to be typed, and may give a receipt in place of that. */
  async send(input: Input, beforeTyping?: () => Promise<Receipt | undefined>): Promise<Receipt> {
    const { recorder, observer } = this;
    const text = input.command ? asTyped(input.text) : asProse(input.text);
    if (!text) return { status: 'refused', why: 'The message has no text to send.' };
    if (text.length > MAX_PROMPT_LENGTH || text.split('\n').length > MAX_PROMPT_LINES) {
      const why = `The message is longer than ${MAX_PROMPT_LENGTH} characters or ${MAX_PROMPT_LINES} lines. Put it in a file, and name the file.`;
      return { status: 'refused', why };
    }

    const status = () => this.sentAs(input.id)?.status;
    const isSettled = () => status() === 'arrived' || status() === 'queued' || status() === 'rejected';
    if (input.maybeSent) await observer.read();
    if (status() === 'returned' && recorder.state.turn) return { status: 'held', why: 'busy' };

    let wasTyped: boolean | undefined = false;
    if (input.maybeSent && status() !== 'returned') {
      if (status() === 'orphaned') return UNCONFIRMED;
      wasTyped = isSettled() || (await observer.pane.hasTaken(this.tokenOf(input.id)));
      if (wasTyped === undefined) return UNCONFIRMED;
    }

    if (!wasTyped) {
      const untyped =
        (await beforeTyping?.()) ?? (await this.withToolsHeld(() => this.type(input.id, text, isSettled)));
      if (untyped) return untyped;
    }
    // Its hook may be among those that are missing, and newer input waits behind it.
    const patienceMs = wasTyped && recorder.hasSeenGap ? ENTER_MS : CONFIRM_MS;
    if (!(await observer.until(isSettled, patienceMs)))
      return (await this.holds(text)) ? NOT_SUBMITTED : UNCONFIRMED;
    if (status() === 'rejected') return NOT_LOADED;
    return (await this.comesBack(input.id, text)) ? { status: 'held', why: 'busy' } : { status: 'accepted' };
  }

  private sentAs(inputId: number): Checkpoint['sent'][number] | undefined {
    return this.recorder.state.sent.find((sent) => sent.inputId === inputId);
  }

  /** A pane takes each token once. */
  private tokenOf(inputId: number): string {
    const retries = this.sentAs(inputId)?.retries;
    return retries ? `input-${inputId}-${retries}` : `input-${inputId}`;
  }

  /** Returns once the Enter has had time to be read, or with the reason that nothing was typed. */
  private async type(inputId: number, text: string, isSettled: () => boolean): Promise<Receipt | undefined> {
    const { recorder } = this;
    const [composer, bindings] = await Promise.all([
      this.freeComposer(),
      readComposerKeys(recorder.context.env),
    ]);
    if (typeof composer === 'string') return { status: 'held', why: composer };
    const keys = this.keysAround(composer, bindings);
    if (typeof keys === 'string') return { status: 'refused', why: keys };
    const at = await machineTime(recorder.context.dir);

    const others = () => recorder.state.sent.filter((sent) => sent.inputId !== inputId);
    const retries = this.sentAs(inputId)?.retries;
    const entry = { inputId, digest: promptDigest(text), at, status: 'unknown', retries } as const;
    recorder.set({ sent: [...others(), entry].slice(-RECENT) });

    const pastes = pastesOf(text);
    if ((await this.observer.pane.submit({ token: this.tokenOf(inputId), pastes, ...keys })) === 'dead') {
      recorder.set({ sent: others() });
      return { status: 'held', why: 'starting' };
    }
    await this.observer.until(isSettled, ENTER_MS + pastes.length * PASTE_MS);
    await rm(recorder.paths.waitingFlag, { force: true });
    return undefined;
  }

  /**
   * When a hook blocks a prompt in mid-turn, Claude Code 2.1.358 puts it back in the composer and records nothing.
   * Typed again between two turns, it is blocked with the hook's reason on record.
   */
  private async comesBack(inputId: number, text: string): Promise<boolean> {
    const { recorder, observer } = this;
    const { env, session } = recorder.context;
    const isInDoubt = () =>
      recorder.state.queue.some((each) => each.inputId === inputId && !each.isRecorded && !each.promptId);
    if (!isInDoubt() || !(await readUserSettings(env, session.cwd)).mayHavePromptHooks) return false;

    for (
      const deadline = performance.now() + CONFIRM_MS;
      performance.now() < deadline && !observer.stopped;
    ) {
      const wasBack = await this.holds(text);
      if (await observer.until(() => !isInDoubt(), wasBack ? RECORD_MS : REDRAW_MS)) return false;
      if (!wasBack || !(await this.holds(text))) continue;

      recorder.commit(({ state }) => {
        state.queue = state.queue.filter((each) => each.inputId !== inputId);
        if (state.queue.length === 0) state.queuedAt = undefined;
        for (const sent of state.sent.filter((each) => each.inputId === inputId))
          Object.assign(sent, { status: 'returned', retries: (sent.retries ?? 0) + 1 });
      });
      recorder.context.wake();
      return true;
    }
    return false;
  }

  /** Whether the composer ends as this text does. It shows only the end of a long one. */
  private async holds(text: string): Promise<boolean> {
    const draft = (await this.composer().catch(() => undefined))?.draft ?? '';
    const tailOf = (whole: string): string => whole.replace(/\s/g, '').slice(-TAIL_LENGTH);
    return tailOf(draft).endsWith(tailOf(text));
  }

  /**
   * The hook of a starting tool first writes to the inbox, then waits while this flag is up. The writer first
   * raises the flag, then reads the inbox. So either it sees the tool, or the tool waits for the Enter.
   * The same goes for the end of a turn.
   */
  async withToolsHeld<Result>(type: () => Promise<Result>): Promise<Result> {
    await writeFile(this.recorder.paths.typingFlag, '');
    try {
      return await type();
    } finally {
      await rm(this.recorder.paths.typingFlag, { force: true });
    }
  }

  /** The composer if it can take text now, or else why not. */
  async freeComposer(): Promise<Composer | HoldReason> {
    try {
      return await this.awaitComposer();
    } catch (error) {
      // The pane or tmux is gone. Nothing has been typed, so the text can wait for the next launch.
      if (error instanceof HeroError) return 'starting';
      throw error;
    }
  }

  private async awaitComposer(
    queueDeadline = performance.now() + QUEUE_START_MS,
  ): Promise<Composer | HoldReason> {
    const { recorder, observer } = this;
    let [composer] = await Promise.all([this.composer(), observer.read()]);
    const starts = recorder.state.tools.filter((tool) => tool.agentId).map(({ id }) => recorder.seenAt(id));
    const mayStillAsk = Math.max(...starts) + ASK_WITHIN_MS - performance.now();
    if (mayStillAsk > 0) {
      await observer.until(() => observer.hold() !== undefined, mayStillAsk);
      composer = await this.composer();
    }
    if (composer?.hasStash) {
      // The screen may not show yet that the last reply has brought the draft back.
      await delay(REDRAW_MS);
      composer = await this.composer();
    }
    await observer.read();
    if (await this.letQueueStart(queueDeadline)) return this.awaitComposer(queueDeadline);

    const hold = observer.hold();
    if (hold) return hold;
    if (this.toolIsRunning()) {
      await writeFile(this.recorder.paths.waitingFlag, '');
      return 'busy';
    }
    if (composer?.mode === 'prompt') return composer;

    observer.look();
    await observer.read();
    if (!observer.hold()) setTimeout(() => observer.stopped || this.recorder.context.wake(), REDRAW_MS);
    return composer ? 'busy' : 'request';
  }

  async composer(): Promise<Composer | undefined> {
    return composerOf(await this.observer.pane.screen({ escapes: true }));
  }

  /** For a command of Claude Code's own. False if the pane is dead. */
  async submit(composer: Composer, token: string, pastes: string[]): Promise<boolean> {
    const keys = this.keysAround(composer, await readComposerKeys(this.recorder.context.env));
    if (typeof keys === 'string') throw new HeroError('invalid_settings', keys);
    return (await this.observer.pane.submit({ token, pastes, ...keys })) !== 'dead';
  }

  /** The keys to press before and after a text, or else why the user's key bindings keep it from being sent. */
  private keysAround(
    { draft, hasDraft, hasStash }: Composer,
    { submit, stash, explain }: ComposerKeys,
  ): { keysBefore: string[]; submitKeys: string[] } | string {
    if (!submit)
      return `${explain('enter')} No other key that Hero can press sends a prompt. Bind one, such as \`ctrl+enter\`, to \`chat:submit\`.`;

    // A reply that a hook has blocked is put back in the composer, where it would pass for someone's draft.
    const isReturned =
      hasDraft && this.recorder.state.sent.some(({ digest }) => digest === promptDigest(draft));
    if (hasDraft && !isReturned && !stash)
      return `The terminal holds a half-typed prompt, and Hero has no key to set it aside: ${explain('ctrl+s')} Bind one to \`chat:stash\`, or clear the prompt with \`!key ctrl-c\`.`;

    const erase: string[] = isReturned ? Array(draft.length + ERASE_MARGIN).fill('BSpace') : [];
    // The stash keeps a draft until after the Enter. In an empty composer its key would bring a stashed one back.
    const stashes = !hasStash || (hasDraft && !isReturned);
    return { keysBefore: [...erase, ...((stashes && stash) || [])], submitKeys: submit };
  }

  /** A prompt typed between two turns runs at once, ahead of one still queued. True if this had to wait. */
  private async letQueueStart(deadline: number): Promise<boolean> {
    const { recorder, observer } = this;
    const isQueued = (): boolean => {
      const { turn, queue, queuedAt, sent } = recorder.state;
      const isWaiting = queuedAt !== undefined && queue.some(({ promptId }) => !promptId);
      return !turn && (isWaiting || sent.at(-1)?.status === 'queued');
    };
    const left = deadline - performance.now();
    if (!isQueued() || left <= 0 || observer.stopped) return false;

    // The turn that is ending waits on the flag.
    await rm(recorder.paths.typingFlag, { force: true });
    await observer.until(() => !isQueued(), left);
    await writeFile(recorder.paths.typingFlag, '');
    return true;
  }

  /** Such a tool can open a dialog at any moment, and the model would not read a reply before its end anyway. */
  private toolIsRunning(): boolean {
    if (isIdle(this.observer.activity)) return false;
    return this.recorder.state.tools.some((tool) => !tool.agentId && tool.name !== 'Agent');
  }
}

/** A reply as the composer can take it, with nothing that it would act on. Empty if nothing is left. */
export function asProse(reply: string): string {
  const text = asTyped(reply);
  return WOULD_RUN.test(text.trimStart()) ? PROSE_PREFIX + text : text;
}

/** A text without the characters that the composer would drop, or take for keys. */
export function asTyped(text: string): string {
  return withoutControls(stripAnsi(text).replace(/\r\n?|[\u2028\u2029]/g, '\n'))
    .replace(INVISIBLE, '$1')
    .replace(/^\s*\n/, '')
    .trimEnd();
}

/** Pieces that each pass for typing. The last space keeps a backslash, `:smi` or `@fi` from taking the Enter. */
function pastesOf(prose: string): string[] {
  const pastes: string[] = [];
  for (const part of `${prose} `.split(INSIDE_IMAGE_SUFFIX)) {
    let [paste, newlines] = ['', 0];
    for (const character of part) {
      if (paste.length >= PASTE_LENGTH || (character === '\n' && newlines === PASTE_NEWLINES)) {
        pastes.push(paste);
        [paste, newlines] = ['', 0];
      }
      // The composer does this too, and then measures the paste.
      paste += character === '\t' ? '    ' : character;
      if (character === '\n') newlines += 1;
    }
    pastes.push(paste);
  }
  return pastes;
}
