import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { Dice } from './dice.js';
import type { Hero, Thread } from './rig.js';
import { agentTask, effectsFile, mark, marksIn, type RuntimeName, shellTask, type Task } from './tasks.js';

const GLANCE_MS = 100;
/** A user who has waited this long for an answer goes on without it. */
const PATIENCE_MS = 20_000;
/** Slack sends a click once, so one that changed nothing is made again after this long. */
const CLICK_AGAIN_MS = 1000;

export interface Sent extends Task {
  message: { ts: string };
}

interface Card {
  task: Task;
  /** The card as it was while open, for a click from a screen that is out of date. */
  open: object;
  clickedAt: number;
  closed?: boolean;
}

/** The person in one thread. They know only what Slack shows, and go on whether or not the daemon is up. */
export class User {
  readonly sent: Sent[] = [];
  /** By the ts of their messages. */
  private readonly cards = new Map<string, Card>();
  /** Commands that had run before anyone answered their card. */
  readonly ranUnasked: string[] = [];
  readonly did = {
    'replies while disconnected': 0,
    clicks: 0,
    'double clicks': 0,
    'clicks on closed cards': 0,
  };
  private readonly dice: Record<'tasks' | 'pace' | 'clicks', Dice>;

  constructor(
    private readonly hero: Hero,
    readonly runtime: RuntimeName,
    readonly thread: Thread,
    seed: number,
  ) {
    const dice = (purpose: string) => new Dice(seed, `${runtime} ${purpose}`);
    this.dice = { tasks: dice('tasks'), pace: dice('pace'), clicks: dice('clicks') };
  }

  /** Sends single replies and bursts, reading the answers in between. */
  async talk(signal: AbortSignal): Promise<void> {
    const { pace } = this.dice;
    while (!signal.aborted) {
      for (let left = pace.oneIn(4) ? pace.between(2, 5) : 1; left > 0; left--) this.send();
      const givesUpAt = Date.now() + PATIENCE_MS;
      while (!signal.aborted && !this.hasAnswer() && Date.now() < givesUpAt) await delay(GLANCE_MS);
      await delay(pace.between(0, 1000));
    }
  }

  send(): void {
    // A reply would divide such output between messages and files, at a point that nobody can predict.
    if (this.sent.at(-1)?.attached && !this.hasAnswer()) return;
    const id = `${this.runtime}-${this.sent.length + 1}`;
    const task = (this.runtime === 'shell' ? shellTask : agentTask)(id, this.dice.tasks);
    if (!this.hero.slack.connections) this.did['replies while disconnected']++;
    this.sent.push({ ...task, message: this.thread.say(task.text) });
  }

  /** Whether the end of the newest task's output is in the thread. */
  hasAnswer(): boolean {
    const lastLine = this.sent.at(-1)?.lines.at(-1);
    return (
      !lastLine || this.thread.replies().slice(-20).map(this.hero.slack.textOf).join().includes(lastLine)
    );
  }

  /** The marks that this session's commands have left in its file. */
  effects(): string[] {
    const path = join(this.hero.repo, effectsFile(this.runtime));
    return existsSync(path) ? marksIn(readFileSync(path, 'utf8'), 'ran') : [];
  }

  async answerCards(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      for (const message of this.thread.replies()) {
        const known = this.cards.get(message.ts);
        if (known?.closed) continue;
        if (this.hero.slack.buttonsOf(message).includes('Deny')) this.answer(known ?? this.notice(message));
        else if (known) this.leave(known);
      }
      await delay(this.dice.clicks.between(GLANCE_MS, 5 * GLANCE_MS));
    }
  }

  private notice(message: { ts: string }): Card {
    const text = this.hero.slack.textOf(message);
    const task = this.sent.find(({ id, approval }) => approval && text.includes(mark('ran', id)));
    if (!task) throw new Error(`The ${this.runtime} thread asks about something that nobody sent:\n${text}`);
    const card = { task, open: structuredClone(message), clickedAt: 0 };
    this.cards.set(message.ts, card);
    return card;
  }

  private answer(card: Card): void {
    if (Date.now() - card.clickedAt < CLICK_AGAIN_MS || !this.hero.slack.connections) return;
    this.checkUnanswered(card);
    card.clickedAt = Date.now();
    this.click(card, card.task.approval);
    if (!this.dice.clicks.oneIn(3)) return;
    this.did['double clicks']++;
    this.click(card, card.task.approval);
  }

  /** The opposite answer on a closed card must change nothing, for this request or for the next. */
  private leave(card: Card): void {
    card.closed = true;
    this.checkUnanswered(card);
    if (!this.hero.slack.connections || !this.dice.clicks.oneIn(2)) return;
    this.did['clicks on closed cards']++;
    this.click(card, card.task.approval === 'Allow' ? 'Deny' : 'Allow');
  }

  private checkUnanswered({ clickedAt, task }: Card): void {
    if (!clickedAt && this.effects().includes(mark('ran', task.id))) this.ranUnasked.push(task.id);
  }

  private click({ open }: Card, label?: string): void {
    this.did.clicks++;
    // It rejects when the daemon dies before the acknowledgement. The card then stays open.
    this.hero.slack.click({ message: open, label, stale: true }).catch(() => {});
  }
}
