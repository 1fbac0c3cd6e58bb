import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { pollUntil, succeeds } from '../../domain/async.js';
import { HeroError } from '../../domain/errors.js';
import type { HoldReason } from '../../domain/events.js';
import type { Answer } from '../../domain/request.js';
import { MODEL_NAME } from '../../domain/session.js';
import { readUntrusted } from '../../host/files/untrusted-file.js';
import { TempLinks } from '../../host/sandbox/temp-folders.js';
import type { Pane } from '../../host/tmux/panes.js';
import { isAlive } from '../../host/tmux/processes.js';
import { checkChannels } from '../kit/checks.js';
import { detachedError } from '../kit/recorder.js';
import type { ActionOutcome, AgentCommand, ClosedHow, Driver, Input, Receipt } from '../kit/runtime.js';
import { HOOK_GRACE_MS, isIdle, seemsSettled } from './activity.js';
import type { OpenRequest } from './checkpoint.js';
import { CommandList, refusalOf } from './commands.js';
import { DEQUEUE_MS, PromptWriter } from './composer.js';
import { formResultOf } from './forms.js';
import { withGrants } from './grants.js';
import { decisionOn, INTERRUPTION, writeDecision, writeFormResult } from './inbox.js';
import { readComposerKeys } from './keybindings.js';
import { permissionModeOf, prepareTempFolders, startClaude } from './launch.js';
import { Observer } from './observer.js';
import type { ClaudeRecorder } from './recorder.js';
import { type Composer, showsPlanMode } from './screen.js';
import { decisionOf } from './tool-calls.js';
import { setModel } from './transcript.js';
import { closeRequests } from './turns.js';

const SETTLE_MS = 3000;
const REDRAW_MS = 100;
const DIALOG_DEAF_MS = 500;
const START_MS = 60_000;
const READY_MS = 20_000;
const COMPACT_MS = 10 * 60_000;

export class ClaudeDriver implements Driver {
  private observer: Observer;
  private interruption?: Promise<void>;
  private readonly links: TempLinks;
  private readonly commandList: CommandList;

  constructor(
    private readonly recorder: ClaudeRecorder,
    pane: Pane,
  ) {
    this.observer = new Observer(recorder, pane);
    this.links = new TempLinks(recorder.context.policy, prepareTempFolders);
    this.commandList = new CommandList(recorder.context);
  }

  hold(): HoldReason | undefined {
    return this.observer.hold();
  }

  async send(input: Input): Promise<Receipt> {
    await Promise.all([this.interruption, this.links.tryRestore()]);
    const { command } = input;
    const receipt = await this.writer.send(input, command && (() => this.prepareCommand(command)));
    if (this.recorder.closed) throw detachedError();
    return receipt;
  }

  /** A headless Claude Code trusts any folder, so none is started before this one has got past that question. */
  async commands(): Promise<AgentCommand[]> {
    const isReady = () => this.recorder.state.phase === 'ready';
    await this.observer.until(() => isReady() || this.hold() === 'request', READY_MS);
    if (isReady()) return this.commandList.read();
    throw new HeroError(
      'wrong_state',
      'Claude Code is still starting. Answer its dialog if it has one, then try again.',
    );
  }

  /** Calls that overlap share one Escape, since a second one would open the Rewind dialog. */
  interrupt(): Promise<void> {
    this.interruption ??= this.pressEscape().finally(() => {
      this.interruption = undefined;
    });
    return this.interruption;
  }

  async catchUp(): Promise<void> {
    await Promise.all([this.observer.read(), this.links.tryRestore()]);
  }

  async checkChannels(): Promise<string[]> {
    const { context, paths } = this.recorder;
    const hasHook = (await readUntrusted(join(paths.root, 'hook.sh'), 0)) !== undefined;
    const { links, observer } = this;
    const channels = { pane: observer.pane, links, folder: paths.inbox, read: () => observer.read() };
    const broken = await checkChannels(context, { ...channels, output: 'What Claude Code says' });
    return hasHook
      ? broken
      : ["The script of Hero's hooks is gone. `!stop` and `!resume` put it back.", ...broken];
  }

  async detach(): Promise<void> {
    this.recorder.close();
    await Promise.all([this.observer.stop(), this.links.stop()]);
  }

  keysPressed(): void {
    this.observer.look();
  }

  async answer(requestId: string, answer: Answer): Promise<'applied' | 'gone'> {
    const { recorder } = this;
    const find = () => recorder.state.requests.find((request) => request.id === requestId);
    const isInDoubt = () => {
      const request = find();
      return !!request && (seemsSettled(request, this.observer.activity) || !isAlive(request.hookPid));
    };
    const close = (how: ClosedHow) => {
      if (find()) recorder.outcomes.set(requestId, how);
      recorder.commit((change) => closeRequests(change, how, (open) => open.id === requestId));
      return how === 'answered' ? 'applied' : 'gone';
    };

    const decision = (await decisionOn(recorder.paths, requestId)) ?? recorder.outcomes.get(requestId);
    if (!decision) {
      await this.observer.read();
      await this.observer.until(() => !isInDoubt(), SETTLE_MS);
      const request = find();
      if (!request) return 'gone';
      if (!isAlive(request.hookPid)) return close(this.whyHookEnded(request));

      if (request.type === 'form') {
        await writeFormResult(recorder.paths, requestId, formResultOf(request, answer));
        return close('answered');
      }
      const permissionMode = permissionModeOf(recorder.context.session.profile, recorder.state.grants);
      const workingMode = permissionMode === 'manual' ? 'default' : permissionMode;
      const output = decisionOf(request, answer, workingMode);
      if (answer.type === 'allow' && answer.scope === 'session' && request.type === 'approval')
        recorder.set({ grants: withGrants(recorder.state.grants, request.grants) });
      await writeDecision(recorder.paths, requestId, output);
    }
    return close(decision ?? 'answered');
  }

  /** `/model` would save the choice in the user's own settings, so Claude Code is started again instead. */
  async setModel(model: string): Promise<ActionOutcome> {
    if (!MODEL_NAME.test(model)) {
      throw new HeroError('invalid_input', 'That is not a model name. Try `opus`, `sonnet` or `haiku`.');
    }
    if (!(await this.becomesFree())) return 'busy';
    return this.restart('Changing the model', { model, planning: await this.isPlanning() });
  }

  /** Shift+Tab, the only key that leaves plan mode, goes by way of modes that ask nobody. */
  async setPlanMode(on: boolean): Promise<ActionOutcome> {
    if (!(await this.becomesFree())) return 'busy';
    if (on !== (await this.isPlanning())) {
      const outcome = await (on
        ? this.enterPlanMode()
        : this.restart('Leaving plan mode', { planning: false }));
      if (outcome) return outcome;
    }
    this.recorder.set({ planning: on });
  }

  async clear(): Promise<ActionOutcome> {
    if (!(await this.becomesFree())) return 'busy';
    const before = this.recorder.state.conversation?.id;
    if (!(await this.runCommand('/clear'))) return 'busy';
    if (!(await this.observer.until(() => this.recorder.state.conversation?.id !== before, START_MS))) {
      throw new HeroError('unavailable', 'Claude Code did not clear the conversation. Look with `!screen`.');
    }

    // It is too late to answer `busy`, which would have it cleared again.
    if (!(await this.isPlanning())) this.recorder.set({ planning: false });
    else if (await this.setPlanMode(false)) {
      throw new HeroError(
        'wrong_state',
        'The conversation is cleared, but plan mode is still on. Send `!plan off`.',
      );
    }
  }

  async compact(): Promise<ActionOutcome> {
    if (!(await this.becomesFree())) return 'busy';
    const observer = this.observer;
    const { activity } = observer;
    const before = this.recorder.state.compactions;
    const isDone = () => this.recorder.state.compactions > before;

    if (!(await this.runCommand('/compact'))) return 'busy';
    await observer.until(() => isDone() || observer.activity !== activity, START_MS);
    if (!(await observer.until(() => isDone() || isIdle(observer.activity), COMPACT_MS))) {
      throw new HeroError(
        'unavailable',
        `Claude Code has not finished compacting after ${COMPACT_MS / 60_000} minutes. \`!screen\` shows it, and \`!key esc\` calls it off.`,
      );
    }
    if (!(await observer.until(isDone, HOOK_GRACE_MS))) {
      throw new HeroError(
        'wrong_state',
        'Claude Code did not compact the conversation, which may be too short for that. `!screen` shows its reason.',
      );
    }
  }

  /** Claude Code ends a hook when its dialog is refused at the terminal, when its time is up, and when it exits. */
  private whyHookEnded(request: OpenRequest): ClosedHow {
    const { pid } = this.recorder.state;
    if (!pid || !isAlive(pid) || this.observer.stopped || request.type === 'form') return 'withdrawn';
    return seemsSettled(request, this.observer.activity) ? 'terminal' : 'expired';
  }

  private get writer(): PromptWriter {
    return new PromptWriter(this.recorder, this.observer);
  }

  /** Gives a receipt if the command is not to be typed now. */
  private async prepareCommand(command: NonNullable<Input['command']>): Promise<Receipt | undefined> {
    const { recorder } = this;
    try {
      const refusal = refusalOf(command, await this.commands());
      if (refusal) return refusal;

      // Claude Code notices a new file only after seconds, and until then would run a built-in of the same name.
      const before = recorder.state.skillReloads;
      if (!(await this.becomesFree()) || !(await this.runCommand('/reload-skills')))
        return { status: 'held', why: 'busy' };
      await this.observer.until(() => recorder.state.skillReloads > before, SETTLE_MS);
      return undefined;
    } catch (error) {
      if (error instanceof HeroError) return { status: 'refused', why: error.message };
      throw error;
    }
  }

  /** No hook reports the change. */
  private async enterPlanMode(): Promise<ActionOutcome> {
    if (!(await this.runCommand('/plan'))) return 'busy';
    if (!(await pollUntil(() => this.isPlanning(), START_MS, REDRAW_MS)))
      throw new HeroError('unavailable', 'Claude Code did not enter plan mode. Look with `!screen`.');
  }

  private async isPlanning(): Promise<boolean> {
    return showsPlanMode(await this.observer.pane.screen());
  }

  private async restart(
    purpose: string,
    { model = this.recorder.state.model, planning }: { model?: string; planning: boolean },
  ): Promise<ActionOutcome> {
    if (this.observer.activity?.status === 'shell') {
      throw new HeroError(
        'wrong_state',
        `${purpose} restarts Claude Code, which would end its background commands. Ask it to stop them first.`,
      );
    }
    // The transcript is written a moment after the turn, and the restart needs all of it.
    await this.observer.until(() => false, HOOK_GRACE_MS);
    if (!this.isFree()) return 'busy';

    let { pane } = this.observer;
    await this.observer.stop();
    try {
      this.recorder.set({ planning });
      pane = await startClaude(this.recorder, model);
      if (model) this.recorder.commit((change) => setModel(change, model));
    } finally {
      if (!this.recorder.closed) this.observer = new Observer(this.recorder, pane);
    }
    if (!(await this.observer.until(() => this.hold() !== 'starting', START_MS)) && !this.recorder.closed) {
      throw new HeroError(
        'unavailable',
        `${purpose} restarts Claude Code, which has not come back. Look with \`!screen\`.`,
      );
    }
  }

  /**
   * Whether Claude Code is between turns, after a short wait if it is about to be. If not, the observer wakes the
   * session manager at the next change. A queued prompt shows no turn until its first words.
   */
  private async becomesFree(): Promise<boolean> {
    const { recorder, observer } = this;
    const hasQueue = () =>
      recorder.state.queuedAt !== undefined || recorder.state.sent.at(-1)?.status === 'queued';
    await observer.read();
    await observer.until(() => !!recorder.state.turn || (this.isFree() && !hasQueue()), DEQUEUE_MS);
    return this.isFree();
  }

  private isFree(): boolean {
    return !this.hold() && !this.recorder.state.turn && this.observer.activity?.status !== 'busy';
  }

  /** False if nothing was typed. */
  private async runCommand(command: string): Promise<boolean> {
    const writer = this.writer;
    return writer.withToolsHeld(async () => {
      const composer = await writer.freeComposer();
      if (typeof composer === 'string' || !this.isFree()) return false;
      return writer.submit(composer, `command-${randomUUID()}`, [`${command} `]);
    });
  }

  /** Ctrl-C interrupts too, and is the one key that neither vim mode nor the user's bindings can take. */
  private async interruptKeys(composer: Composer | undefined): Promise<string[]> {
    if (!composer) return ['Escape'];
    const { cancel } = await readComposerKeys(this.recorder.context.env);
    return cancel && !composer.isInserting ? cancel : ['C-c'];
  }

  /** It goes on when reading or storing fails, as on a full disk. The checkpoint is then out of date. */
  private async pressEscape(): Promise<void> {
    const { recorder } = this;
    const observer = this.observer;
    const isCurrent = await succeeds(observer.read());
    const turn = isCurrent ? recorder.state.turn : undefined;
    if (recorder.state.phase !== 'ready' || (!turn && (!observer.activity || isIdle(observer.activity))))
      return;

    const before = await this.writer.composer();
    const open = recorder.state.requests.filter(({ agentId }) => !agentId);
    const asking = open.filter((request) => !seemsSettled(request, observer.activity));
    for (const request of open.filter(({ id }) => !recorder.outcomes.has(id)))
      recorder.outcomes.set(request.id, asking.includes(request) ? 'withdrawn' : 'terminal');
    recorder.interrupting = true;

    // A dialog ignores keys in its first moments, so one that has a hook is called off through that.
    const hooked = isCurrent && asking.find(({ type, hookPid }) => type !== 'form' && isAlive(hookPid));
    if (!hooked || !(await succeeds(writeDecision(recorder.paths, hooked.id, INTERRUPTION)))) {
      if (observer.activity?.status === 'waiting') await delay(DIALOG_DEAF_MS);
      await observer.pane.press(await this.interruptKeys(before));
    }

    const hasEnded = () => (turn ? recorder.state.turn?.id !== turn.id : isIdle(observer.activity));
    try {
      recorder.commit((change) => closeRequests(change, 'withdrawn', (request) => !request.agentId));
      await observer.until(hasEnded, SETTLE_MS);
      if (isCurrent) recorder.interrupting = false;
    } catch (error) {
      recorder.context.log.warn({ err: error }, 'An interrupt is stored once that is possible');
    }

    // An Escape before any output puts the prompt back in the composer, where it would pass for a draft.
    if (before?.hasDraft || before?.hasStash || this.hold() || !isIdle(observer.activity)) return;
    if ((await this.writer.composer())?.hasDraft) await observer.pane.press(['C-c']);
  }
}
