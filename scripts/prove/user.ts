import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { Dice } from './dice.js';
import { underWay } from './judge.js';
import type { Hero, Thread } from './rig.js';
import { agentTask, effectsFile, mark, marksIn, type RuntimeName, shellTask, type Task } from './tasks.js';

const GLANCE_MS = 100;
/** A user who has waited this long for an answer goes on without it. */
const PATIENCE_MS = 20_000;
/** Slack sends a click once, so one that changed nothing is made again after this long. */
const CLICK_AGAIN_MS = 1000;
/** After this many, a user clicks less and less often. */
const EAGER_CLICKS = 10;
/** How far back a user looks. */
const SCREENFUL = 150;

const TURNED_AWAY = /Not delivered|Delivery is uncertain|Run this command|Send this reply/;

export interface Sent extends Task {
  message: { ts: string };
  sentAt: number;
  /** When the user saw that all of it was done. */
  doneAt?: number;
  /** What an incident may have cost it, of which the thread has told. */
  excused?: Excuse['allows'];
}

/** A time in which the session's work may have suffered. */
export interface Excuse {
  from: number;
  to: number;
  /** `loss`: work may be missing. `replay`: output and cards may also be shown again. Nothing may run twice. */
  allows: 'loss' | 'replay';
}

interface Card {
  task: Task;
  label: 'Allow' | 'Deny' | 'Escape';
  /** Whether it is the agent's request, as against Hero's question about a reply. */
  isApproval: boolean;
  clicks: number;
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
  /** The `ts` of each `!screen`, whose answer repeats earlier output. */
  readonly screensAsked = new Set<string>();
  readonly excuses: Excuse[] = [];
  readonly did = {
    'replies while disconnected': 0,
    clicks: 0,
    'double clicks': 0,
    'clicks on closed cards': 0,
    'late replies allowed': 0,
    'doubted replies denied': 0,
  };
  protected readonly dice: Record<'tasks' | 'pace' | 'clicks', Dice>;

  constructor(
    protected readonly hero: Hero,
    readonly runtime: RuntimeName | 'schedule',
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

  /** `shape` asks for one kind of task. */
  send(shape?: string): Sent | undefined {
    // A reply would divide such output between messages and files, at a point that nobody can predict.
    if (this.sent.at(-1)?.attached && !this.hasAnswer()) return undefined;
    const id = `${this.runtime}-${this.sent.length + 1}`;
    const task = this.taskOf(id, shape);
    if (!this.hero.slack.connections) this.did['replies while disconnected']++;
    this.sent.push({ ...task, message: this.thread.say(task.text), sentAt: Date.now() });
    return this.sent.at(-1);
  }

  protected taskOf(id: string, shape?: string): Task {
    return (this.runtime === 'shell' ? shellTask : agentTask)(id, this.dice.tasks, shape);
  }

  /** Whether the end of the newest task's output is in the thread, or the thread has said why it is not. */
  hasAnswer(): boolean {
    const task = this.sent.at(-1);
    if (!task || task.doneAt || task.excused) return true;
    const recent = this.thread.replies().slice(-20);
    return (
      recent.map(this.hero.slack.textOf).join().includes(task.lines.at(-1)) ||
      this.turnedAway(recent).has(task.message.ts)
    );
  }

  /** The `ts` of each reply that Hero says it has not run, or asks about. */
  turnedAway(replies = this.thread.replies()): Set<string> {
    const notices = replies.filter((reply) => TURNED_AWAY.test(this.hero.slack.textOf(reply)));
    return new Set(notices.flatMap(({ metadata }) => metadata?.event_payload.answers?.split(',') ?? []));
  }

  /** The tasks that were under way at some moment between two times, and are not done yet. */
  unfinished(from: number, to: number): Sent[] {
    return underWay(this.sent, from, to).filter(({ doneAt, excused }) => !doneAt && !excused);
  }

  /** The agents' commands that have run, though this user never allowed them. No incident excuses one. */
  ranUnallowed(): string[] {
    const cards = [...this.cards.values()].filter(
      ({ isApproval, label, clicks }) => isApproval && label === 'Allow' && clicks > 0,
    );
    const allowed = new Set(cards.map(({ task }) => mark('ran', task.id)));
    return this.runtime === 'shell' ? [] : this.effects().filter((effect) => !allowed.has(effect));
  }

  wasTold(notice: RegExp, since: number): boolean {
    const { slack } = this.hero;
    return this.thread
      .replies()
      .some((reply) => reply.ts * 1000 >= since && notice.test(slack.textOf(reply)));
  }

  excuse(excuse: Excuse): void {
    this.excuses.push(excuse);
    for (const task of underWay(this.sent, excuse.from, excuse.to)) {
      if (task.excused !== 'replay') task.excused = excuse.allows;
    }
  }

  protected noteDone(replies: object[]): void {
    const { slack } = this.hero;
    const open = this.sent.slice(-SCREENFUL).filter(({ doneAt }) => !doneAt);
    if (open.length === 0) return;
    const text = replies.map(slack.textOf).join('\n');
    const files = slack.files.slice(-5).map(({ content }) => content);
    const effects = this.effects();
    const settled = [...this.cards.values()]
      .filter((card) => card.isApproval && card.closed)
      .map(({ task }) => task);

    for (const task of open) {
      const last = task.lines.at(-1);
      const isShown = task.attached ? files.some((content) => content.includes(last)) : text.includes(last);
      const isSettled =
        !task.approval ||
        (settled.includes(task) && (task.approval === 'Deny' || effects.includes(mark('ran', task.id))));
      if (isShown && isSettled && slack.reactionsOf(task.message).length > 0) task.doneAt = Date.now();
    }
  }

  /** The marks that this session's commands have left in its file. */
  effects(): string[] {
    const path = join(this.hero.repo, effectsFile(this.runtime));
    return existsSync(path) ? marksIn(readFileSync(path, 'utf8'), 'ran') : [];
  }

  async answerCards(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const replies = this.thread.replies().slice(-SCREENFUL);
      for (const message of replies) {
        const known = this.cards.get(message.ts);
        const isOpen = this.hero.slack
          .buttonsOf(message)
          .some((label) => label === 'Deny' || label === 'Escape');
        if (isOpen) this.answer(known ?? this.notice(message));
        else if (known && !known.closed) this.leave(known);
      }
      this.noteDone(replies);
      await delay(this.dice.clicks.between(GLANCE_MS, 5 * GLANCE_MS));
    }
  }

  /** A user takes Hero's word: a reply that "has not run" is allowed, and one that "may have" is denied. */
  private notice(message: { ts: string }): Card {
    const text = this.hero.slack.textOf(message);
    const isAboutReply = /Run this command|Send this reply/.test(text);
    const isDialog = text.includes('A dialog in the terminal');
    const task = this.sent.find(
      ({ id }) => text.includes(mark('ran', id)) || text.includes(mark('prompt', id)),
    );
    if (!isDialog && !(isAboutReply ? task : task?.approval))
      throw new Error(`The ${this.runtime} thread asks about something that nobody sent:\n${text}`);

    const isDoubted = text.includes('may have run');
    if (isAboutReply) this.did[isDoubted ? 'doubted replies denied' : 'late replies allowed']++;
    const label = isDialog ? 'Escape' : isAboutReply ? (isDoubted ? 'Deny' : 'Allow') : task.approval;
    const isApproval = !isDialog && !isAboutReply;
    const card = { task, label, isApproval, open: structuredClone(message), clickedAt: 0, clicks: 0 };
    this.cards.set(message.ts, card);
    return card;
  }

  private answer(card: Card): void {
    const pauseMs = CLICK_AGAIN_MS * Math.max(1, card.clicks - EAGER_CLICKS);
    if (Date.now() - card.clickedAt < pauseMs || !this.hero.slack.connections) return;
    this.checkUnanswered(card);
    card.clickedAt = Date.now();
    card.clicks++;
    this.click(card, card.label);
    if (card.label === 'Escape' || !this.dice.clicks.oneIn(3)) return;
    this.did['double clicks']++;
    this.click(card, card.label);
  }

  /** The opposite answer on a closed card must change nothing, for this request or for the next. */
  private leave(card: Card): void {
    card.closed = true;
    this.checkUnanswered(card);
    if (!card.isApproval || !this.hero.slack.connections || !this.dice.clicks.oneIn(2)) return;
    this.did['clicks on closed cards']++;
    this.click(card, card.task.approval === 'Allow' ? 'Deny' : 'Allow');
  }

  private checkUnanswered({ task, isApproval }: Card): void {
    const wasClicked = [...this.cards.values()].some((card) => card.task === task && card.clicks > 0);
    if (isApproval && !wasClicked && this.effects().includes(mark('ran', task.id)))
      this.ranUnasked.push(task.id);
  }

  private click({ open }: Card, label?: string): void {
    this.did.clicks++;
    // It rejects when the daemon dies before the acknowledgement. The card then stays open.
    this.hero.slack.click({ message: open, label, stale: true }).catch(() => {});
  }
}
