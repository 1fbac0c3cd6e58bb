import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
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
import type { ActionOutcome, ClosedHow, Driver, Input, Receipt } from '../kit/runtime.js';
import { pollUntil, succeeds } from '../kit/waiting.js';
import { HOOK_GRACE_MS, isIdle, seemsSettled } from './activity.js';
import type { OpenRequest } from './checkpoint.js';
import { DEQUEUE_MS, Typist } from './composer.js';
import { withGrants } from './grants.js';
import { decisionOn, INTERRUPTION, writeDecision } from './inbox.js';
import { permissionModeOf, prepareTempFolders, startClaude } from './launch.js';
import { Observer } from './observer.js';
import type { Ledger } from './recorder.js';
import { showsPlanMode } from './screen.js';
import { decisionOf } from './tool-calls.js';
import { setModel } from './transcript.js';
import { closeRequests } from './turns.js';

const SETTLE_MS = 3000;
const REDRAW_MS = 100;
const DIALOG_DEAF_MS = 500;
const START_MS = 60_000;
const COMPACT_MS = 10 * 60_000;

export class ClaudeDriver implements Driver {
  private observer: Observer;
  private interruption?: Promise<void>;
  private detached = false;
  private readonly links: TempLinks;

  constructor(
    private readonly ledger: Ledger,
    pane: Pane,
  ) {
    this.observer = new Observer(ledger, pane);
    this.links = new TempLinks(ledger.context.policy, prepareTempFolders);
  }

  hold(): HoldReason | undefined {
    return this.observer.hold();
  }

  async send(input: Input): Promise<Receipt> {
    await Promise.all([this.interruption, this.restoreLinks()]);
    const receipt = await this.typist.send(input);
    if (this.detached) throw detachedError();
    return receipt;
  }

  /** Calls that overlap share one Escape, since a second one would open the Rewind dialog. */
  interrupt(): Promise<void> {
    this.interruption ??= this.pressEscape().finally(() => {
      this.interruption = undefined;
    });
    return this.interruption;
  }

  async catchUp(): Promise<void> {
    await Promise.all([this.observer.read(), this.restoreLinks()]);
  }

  async checkChannels(): Promise<string[]> {
    const { context, paths } = this.ledger;
    const hasHook = (await readUntrusted(join(paths.root, 'hook.sh'), 0)) !== undefined;
    const { links, observer } = this;
    const channels = { pane: observer.pane, links, folder: paths.inbox, read: () => observer.read() };
    const broken = await checkChannels(context, { ...channels, output: 'What Claude Code says' });
    return hasHook
      ? broken
      : ["The script of Hero's hooks is gone. `!stop` and `!resume` put it back.", ...broken];
  }

  async detach(): Promise<void> {
    this.detached = true;
    this.ledger.close();
    await Promise.all([this.observer.stop(), this.links.stop()]);
  }

  keysPressed(): void {
    this.observer.look();
  }

  async answer(requestId: string, answer: Answer): Promise<'applied' | 'gone'> {
    const { ledger } = this;
    const find = () => ledger.state.requests.find((request) => request.id === requestId);
    const isInDoubt = () => {
      const request = find();
      return !!request && (seemsSettled(request, this.observer.activity) || !isAlive(request.hookPid));
    };
    const close = (how: ClosedHow) => {
      if (find()) ledger.outcomes.set(requestId, how);
      ledger.commit((change) => closeRequests(change, how, (open) => open.id === requestId));
      return how === 'answered' ? 'applied' : 'gone';
    };

    const decision = (await decisionOn(ledger.paths, requestId)) ?? ledger.outcomes.get(requestId);
    if (!decision) {
      await this.observer.read();
      await this.observer.until(() => !isInDoubt(), SETTLE_MS);
      const request = find();
      if (!request) return 'gone';
      if (!isAlive(request.hookPid)) return close(this.whyHookEnded(request));

      const permissionMode = permissionModeOf(ledger.context.session.profile, ledger.state.grants);
      const workingMode = permissionMode === 'manual' ? 'default' : permissionMode;
      const output = decisionOf(request, answer, workingMode);
      if (answer.type === 'allow' && answer.scope === 'session' && request.type === 'approval')
        ledger.set({ grants: withGrants(ledger.state.grants, request.grants) });
      await writeDecision(ledger.paths, requestId, output);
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
    this.ledger.set({ planning: on });
  }

  async clear(): Promise<ActionOutcome> {
    if (!(await this.becomesFree())) return 'busy';
    const before = this.ledger.state.conversation?.id;
    if (!(await this.runCommand('/clear'))) return 'busy';
    if (!(await this.observer.until(() => this.ledger.state.conversation?.id !== before, START_MS))) {
      throw new HeroError('unavailable', 'Claude Code did not clear the conversation. Look with `!screen`.');
    }

    // It is too late to answer `busy`, which would have it cleared again.
    if (!(await this.isPlanning())) this.ledger.set({ planning: false });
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
    const before = this.ledger.state.compactions;
    const isDone = () => this.ledger.state.compactions > before;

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
    const { pid } = this.ledger.state;
    if (!pid || !isAlive(pid) || this.observer.stopped) return 'withdrawn';
    return seemsSettled(request, this.observer.activity) ? 'terminal' : 'expired';
  }

  /** If this fails only commands suffer, and `checkChannels` says why. */
  private restoreLinks(): Promise<boolean> {
    return succeeds(this.links.restore());
  }

  private get typist(): Typist {
    return new Typist(this.ledger, this.observer);
  }

  /** No hook tells of the change. */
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
    { model = this.ledger.state.model, planning }: { model?: string; planning: boolean },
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
      this.ledger.set({ planning });
      pane = await startClaude(this.ledger, model);
      if (model) this.ledger.commit((change) => setModel(change, model));
    } finally {
      if (!this.detached) this.observer = new Observer(this.ledger, pane);
    }
    if (!(await this.observer.until(() => this.hold() !== 'starting', START_MS)) && !this.detached) {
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
    const { ledger, observer } = this;
    const hasQueue = () =>
      ledger.state.queuedAt !== undefined || ledger.state.sent.at(-1)?.status === 'queued';
    await observer.read();
    await observer.until(() => !!ledger.state.turn || (this.isFree() && !hasQueue()), DEQUEUE_MS);
    return this.isFree();
  }

  private isFree(): boolean {
    return !this.hold() && !this.ledger.state.turn && this.observer.activity?.status !== 'busy';
  }

  /** False if nothing was typed. */
  private async runCommand(command: string): Promise<boolean> {
    const typist = this.typist;
    return typist.withToolsHeld(async () => {
      const composer = await typist.freeComposer();
      if (typeof composer === 'string' || !this.isFree()) return false;
      return typist.submit(composer, `command-${randomUUID()}`, [`${command} `]);
    });
  }

  /** It goes on when reading or storing fails, as on a full disk. The checkpoint is then out of date. */
  private async pressEscape(): Promise<void> {
    const { ledger } = this;
    const observer = this.observer;
    const isCurrent = await succeeds(observer.read());
    const turn = isCurrent ? ledger.state.turn : undefined;
    if (ledger.state.phase !== 'ready' || (!turn && (!observer.activity || isIdle(observer.activity))))
      return;

    const before = await this.typist.composer();
    const open = ledger.state.requests.filter(({ agentId }) => !agentId);
    const asking = open.filter((request) => !seemsSettled(request, observer.activity));
    for (const request of open.filter(({ id }) => !ledger.outcomes.has(id)))
      ledger.outcomes.set(request.id, asking.includes(request) ? 'withdrawn' : 'terminal');
    ledger.interrupting = true;

    // A dialog ignores keys in its first moments, so one that has a hook is called off through that.
    const hooked = isCurrent && asking.find(({ hookPid }) => isAlive(hookPid));
    if (!hooked || !(await succeeds(writeDecision(ledger.paths, hooked.id, INTERRUPTION)))) {
      if (observer.activity?.status === 'waiting') await delay(DIALOG_DEAF_MS);
      await observer.pane.press(['Escape']);
    }

    const hasEnded = () => (turn ? ledger.state.turn?.id !== turn.id : isIdle(observer.activity));
    try {
      ledger.commit((change) => closeRequests(change, 'withdrawn', (request) => !request.agentId));
      await observer.until(hasEnded, SETTLE_MS);
      if (isCurrent) ledger.interrupting = false;
    } catch (error) {
      ledger.context.log.warn({ err: error }, 'An interrupt is stored once that is possible');
    }

    // An Escape before any output puts the prompt back in the composer, where it would pass for a draft.
    if (before?.hasDraft || before?.hasStash || this.hold() || !isIdle(observer.activity)) return;
    if ((await this.typist.composer())?.hasDraft) await observer.pane.press(['C-c']);
  }
}
