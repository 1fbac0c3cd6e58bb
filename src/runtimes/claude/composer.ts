import { rm, writeFile } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import stripAnsi from 'strip-ansi';
import { HeroError } from '../../domain/errors.js';
import type { HoldReason } from '../../domain/events.js';
import { withoutControls } from '../../domain/text.js';
import type { Input, Receipt } from '../kit/runtime.js';
import { isIdle } from './activity.js';
import { RECENT } from './checkpoint.js';
import { machineTime } from './inbox.js';
import type { Observer } from './observer.js';
import { promptDigest } from './prompt-queue.js';
import type { ClaudeRecorder } from './recorder.js';
import { type Composer, composerOf } from './screen.js';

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

/** Types into the composer, and never into a dialog. */
export class PromptWriter {
  constructor(
    private readonly recorder: ClaudeRecorder,
    private readonly observer: Observer,
  ) {}

  async send(input: Input): Promise<Receipt> {
    const { recorder, observer } = this;
    const prose = asProse(input.text);
    if (!prose) return { status: 'refused', why: 'The message has no text to send.' };
    if (prose.length > MAX_PROMPT_LENGTH || prose.split('\n').length > MAX_PROMPT_LINES) {
      const why = `The message is longer than ${MAX_PROMPT_LENGTH} characters or ${MAX_PROMPT_LINES} lines. Put it in a file, and name the file.`;
      return { status: 'refused', why };
    }

    const token = `input-${input.id}`;
    const status = () => recorder.state.sent.find((sent) => sent.inputId === input.id)?.status;
    const isTaken = () => status() === 'arrived' || status() === 'queued';

    let wasTyped: boolean | undefined = false;
    if (input.maybeSent) {
      await observer.read();
      if (isTaken()) return { status: 'accepted' };
      wasTyped = status() === 'orphaned' ? undefined : await observer.pane.hasTaken(token);
      if (wasTyped === undefined) return UNCONFIRMED;
    }

    if (!wasTyped) {
      const hold = await this.withToolsHeld(() => this.type(input.id, token, prose, isTaken));
      if (hold) return { status: 'held', why: hold };
    }
    // Its hook may be among those that are missing, and newer input waits behind it.
    const patienceMs = wasTyped && recorder.hasSeenGap ? ENTER_MS : CONFIRM_MS;
    return (await observer.until(isTaken, patienceMs)) ? { status: 'accepted' } : UNCONFIRMED;
  }

  /** Returns once the Enter has had time to be read, or with the reason that nothing was typed. */
  private async type(
    inputId: number,
    token: string,
    prose: string,
    isTaken: () => boolean,
  ): Promise<HoldReason | undefined> {
    const { recorder } = this;
    const composer = await this.freeComposer();
    if (typeof composer === 'string') return composer;
    const at = await machineTime(recorder.context.dir);

    const others = () => recorder.state.sent.filter((sent) => sent.inputId !== inputId);
    const entry = { inputId, digest: promptDigest(prose), at, status: 'unknown' } as const;
    recorder.set({ sent: [...others(), entry].slice(-RECENT) });

    const pastes = pastesOf(prose);
    if (!(await this.submit(composer, token, pastes))) {
      recorder.set({ sent: others() });
      return 'starting';
    }
    await this.observer.until(isTaken, ENTER_MS + pastes.length * PASTE_MS);
    await rm(recorder.paths.waitingFlag, { force: true });
    return undefined;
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

  /** False if the pane is dead. */
  async submit(composer: Composer, token: string, pastes: string[]): Promise<boolean> {
    // C-s puts a draft aside until after the Enter. In an empty composer it would bring a stashed one back.
    const keysBefore = composer.hasStash && !composer.hasDraft ? [] : ['C-s'];
    return (await this.observer.pane.submit({ token, keysBefore, pastes })) !== 'dead';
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
  const text = withoutControls(stripAnsi(reply).replace(/\r\n?|[\u2028\u2029]/g, '\n'))
    .replace(INVISIBLE, '$1')
    .replace(/^\s*\n/, '')
    .trimEnd();
  return WOULD_RUN.test(text.trimStart()) ? PROSE_PREFIX + text : text;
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
