import type { HeroEvent } from '../../src/domain/events.js';
import { type Comparison, compare, type Findings, withoutReplays, withoutRun } from './judge.js';
import type { Planner } from './planner.js';
import type { Hero, Thread } from './rig.js';
import type { Shipper } from './shipper.js';
import { mark, marksIn, type Task } from './tasks.js';
import type { Sent, User } from './user.js';

/** An agent's request with its fenced command, and within the next lines who settled it, if anyone has. */
const CARD = /Run a command[^`]*```\necho '(ran-[\w-]+;)'.*\n```(?:(?:\n.*){0,2}?\n.*(Allowed|Denied) by)?/g;
const OUTCOMES = { Allow: 'Allowed', Deny: 'Denied' };

type Post = ReturnType<Thread['replies']>[number];

export interface People {
  users: User[];
  shipper: Shipper;
  planner: Planner;
}

/** As `hero audit --json` prints it. */
interface Entry {
  session?: string;
  trail?: string;
  time: string;
  event: HeroEvent;
}

/**
 * Compares what each user sent with what Slack, the model and the repo hold. Hero's own journal only names the
 * inputs that it reported uncertain, each of which the thread must report too, the restarts of programs, and
 * what a `!screen` showed.
 */
export function examine(
  hero: Hero,
  { users, shipper, planner }: People,
  prompts: string[],
  journal: Entry[],
): Findings {
  const { slack, model } = hero;
  const doubted = new Set(journal.map(({ event }) => event.kind === 'input.uncertain' && event.source?.ts));
  const findings: Findings = {
    comparisons: {},
    inputs: 0,
    uncertain: 0,
    excused: 0,
    problems: [...model.problems],
  };
  const { problems } = findings;

  for (const user of users) {
    const { runtime, thread, sent } = user;
    const turnedAway = user.turnedAway();
    // Codex may find out only after it has accepted a message, and then quotes it.
    const quoted = thread
      .replies()
      .map(slack.textOf)
      .filter((text) => text.includes('cannot tell whether'))
      .join();
    const isUncertain = ({ id, message }: Sent) =>
      doubted.has(message.ts) || quoted.includes(mark('prompt', id));
    const uncertain = sent.filter((task) => isUncertain(task) && !task.excused);
    findings.inputs += sent.length;
    findings.uncertain += uncertain.length;
    findings.excused += sent.filter(({ excused, doneAt }) => excused && !doneAt).length;
    for (const [subject, comparison] of Object.entries(
      compareSession(hero, user, prompts, uncertain, turnedAway, journal),
    )) {
      findings.comparisons[`${runtime}: ${subject}`] = comparison;
    }

    for (const { id, message } of uncertain)
      if (doubted.has(message.ts) && !turnedAway.has(message.ts))
        problems.push(`${id} is uncertain, and its thread does not say so`);
    for (const effect of user.ranUnallowed()) problems.push(`${effect} ran, and nobody allowed it`);
    for (const id of user.ranUnasked) problems.push(`${id} ran before its card was answered`);
    for (const { session, time, event } of journal) {
      const at = Date.parse(time);
      // A full disk ends the spool's writer, and the program runs on.
      const isDown =
        event.kind === 'session.state' &&
        /degraded|error|closing/.test(event.to) &&
        !/spool/.test(event.reason);
      if (session === thread.id && isDown && !user.excuses.some(({ from, to }) => from <= at && at <= to))
        problems.push(
          `The ${runtime} session did not carry on: it became ${event.to} at ${at}. ${event.reason ?? ''}`,
        );
    }
  }

  Object.assign(findings.comparisons, shipper.comparisons(), planner.comparisons());
  problems.push(...new Set(shipper.problems));

  const cards = slack.messages().length;
  const sessions = [...users, shipper, planner].length;
  if (cards !== sessions) problems.push(`The channel holds ${cards} messages for ${sessions} sessions`);
  for (const { method, error, detail } of slack.violations)
    problems.push(`Slack refused ${method}: ${error} ${detail ?? ''}`);
  return findings;
}

function compareSession(
  { slack }: Hero,
  user: User,
  prompts: string[],
  uncertain: Sent[],
  turnedAway: Set<string>,
  journal: Entry[],
): Record<string, Comparison> {
  const { runtime, thread, sent } = user;
  const replies = thread
    .replies()
    .filter(({ metadata }) => !user.screensAsked.has(metadata?.event_payload.answers));
  const text = replies.map(slack.textOf).join('\n');
  // A screen that is answered once there is room again can share its post with new output.
  const outputIn = (post: Post, kind: 'line' | 'bulk'): string[] =>
    [...user.screensAsked]
      .filter((ts) => post.metadata?.event_payload.answers?.includes(ts))
      .reduce(
        (marks, ts) => withoutRun(marks, marksIn(screenFor(ts, journal), kind)),
        marksIn(slack.textOf(post), kind),
      );
  const mayBeMissing = [...uncertain, ...sent.filter(({ excused }) => excused)];
  const happened = (marksOf: (task: Task) => string[], seen: string[]) =>
    compare(sent.flatMap(marksOf), seen, new Set(mayBeMissing.flatMap(marksOf)));
  const shown = (marksOf: (task: Task) => string[], seen: string[]) =>
    happened(
      marksOf,
      withoutReplays(
        seen,
        sent.filter(({ excused }) => excused === 'replay').map(({ id }) => id),
      ),
    );
  const ran = ({ id }: Task) => [mark('ran', id)];

  // No incident excuses silence about a reply.
  const accountedFor = sent.filter(
    ({ message }) => slack.reactionsOf(message).includes('eyes') || turnedAway.has(message.ts),
  );
  const inThread = {
    'inputs accepted or turned away': compare(
      sent.map(({ id }) => id),
      accountedFor.map(({ id }) => id),
    ),
    'lines in messages': shown(
      (task) => (task.attached ? [] : task.lines),
      replies.flatMap((post) => outputIn(post, 'line')),
    ),
  };
  if (runtime === 'shell') {
    return {
      'inputs run': happened(ran, user.effects()),
      ...inThread,
      'lines of long output': shown(
        (task) => (task.attached ? task.lines : []),
        longOutputIn(slack, replies, (post) => outputIn(post, 'bulk')),
      ),
    };
  }

  const cutShort = new Set(mayBeMissing.flatMap(ran));
  const cards = [...text.matchAll(CARD)]
    .filter(([, command, outcome]) => outcome || !cutShort.has(command))
    .map(([, command, outcome]) => `${command}${outcome ?? 'open'}`);
  const cardOf = ({ id, approval }: Task) => (approval ? [mark('ran', id) + OUTCOMES[approval]] : []);
  return {
    'inputs that the model got': happened(
      ({ id }) => [mark('prompt', id)],
      prompts.filter((each) => each.includes(runtime)),
    ),
    ...inThread,
    'approval cards, as answered': shown(cardOf, cards),
    'approved commands run': happened((task) => (task.approval === 'Allow' ? ran(task) : []), user.effects()),
  };
}

function screenFor(ts: string, journal: Entry[]): string {
  const blocks = journal.map(
    ({ trail, event }) => trail?.endsWith(ts) && event.kind === 'notice' && event.block,
  );
  return blocks.find(Boolean) || '';
}

/** A restart can divide long output between a file and messages. Lines that a file holds are read there. */
function longOutputIn(slack: Hero['slack'], replies: Post[], inText: (post: Post) => string[]): string[] {
  const marksOf = ({ id }) => marksIn(slack.files.find((file) => file.id === id).content, 'bulk');
  const filed = new Set(replies.flatMap(({ files = [] }) => files.flatMap(marksOf)));
  return replies.flatMap((message) => [
    ...inText(message).filter((line) => !filed.has(line)),
    ...(message.files ?? []).flatMap(marksOf),
  ]);
}

/** How many kills fell between the record that an input was being handed over, and the record of its fate. */
export function killsInHandOver(journal: Entry[]): number {
  const underWay = new Set<number>();
  let kills = 0;
  for (const { event } of journal) {
    if (event.kind === 'input.dispatched') underWay.add(event.inputId);
    else if ('inputId' in event) underWay.delete(event.inputId);
    else if (event.kind === 'daemon' && event.what === 'started' && underWay.size > 0) {
      kills++;
      underWay.clear();
    }
  }
  return kills;
}
