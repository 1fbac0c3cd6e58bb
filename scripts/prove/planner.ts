import { type Comparison, compare, compareUnordered } from './judge.js';
import type { Hero, Thread } from './rig.js';
import { mark, scheduledTask, type Task } from './tasks.js';
import { type Sent, User } from './user.js';

const CONFIRMED = /Scheduled `/;
/** As after a jump of the clock, or a restore. No other refusal is in order. */
const REFUSED = /`schedule` (reached Hero late|was not run now)/;
const EITHER = new RegExp(`${CONFIRMED.source}|${REFUSED.source}`, 'g');

/** The person who has each command run a few seconds later, by `!schedule`, in a shell of their own. */
export class Planner extends User {
  constructor(hero: Hero, thread: Thread, seed: number) {
    super(hero, 'schedule', thread, seed);
  }

  /** One that was confirmed runs once, and one that was only refused never. An incident may cost a run, and never adds one. */
  comparisons(): Record<string, Comparison> {
    const [confirmed, refused] = [this.answeredWith(CONFIRMED), this.answeredWith(REFUSED)];
    const ran = (tasks: Sent[]) => tasks.map(({ id }) => mark('ran', id));
    const excused = this.sent.filter((task) => task.excused);
    const due = this.sent.filter((task) => confirmed.includes(task) || task.excused);
    const answered = this.sent.filter((task) => confirmed.includes(task) || refused.includes(task));
    return {
      'schedules: confirmed or refused': compare(ran(this.sent), ran(answered), new Set(ran(excused))),
      'schedules: commands run': compareUnordered(ran(due), this.effects(), new Set(ran(excused))),
    };
  }

  protected override taskOf(id: string): Task {
    return scheduledTask(id, this.dice.tasks);
  }

  protected override noteDone(replies: object[]): void {
    const effects = this.effects();
    const refused = this.answeredWith(REFUSED, replies);
    for (const task of this.sent)
      if (effects.includes(mark('ran', task.id)) || refused.includes(task)) task.doneAt ??= Date.now();
  }

  /** One post may answer several replies, in their order, and confirm some while it refuses others. */
  private answeredWith(words: RegExp, replies = this.thread.replies()): Sent[] {
    const answered = new Set(
      replies.flatMap((reply) => {
        const said = this.hero.slack.textOf(reply).match(EITHER) ?? [];
        const asked = reply.metadata?.event_payload.answers?.split(',') ?? [];
        if (said.length === asked.length) return asked.filter((_ts, place) => words.test(said[place]));
        return said.some((each) => words.test(each)) ? asked : [];
      }),
    );
    return this.sent.filter(({ message }) => answered.has(message.ts));
  }
}
