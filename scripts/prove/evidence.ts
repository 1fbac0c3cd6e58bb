import type { Entry } from '../../src/domain/events.js';
import { type Comparison, compare, type Findings } from './judge.js';
import type { Hero, Thread } from './rig.js';
import { mark, marksIn, RUNTIMES, type Task } from './tasks.js';
import type { User } from './user.js';

const PROVIDERS = { claude: 'anthropic', codex: 'openai' };
/** A fenced command, and within the next lines who settled it, if anyone has. */
const CARD = /```\necho '(ran-[\w-]+;)'.*\n```(?:(?:\n.*){0,2}?\n.*(Allowed|Denied) by)?/g;
const OUTCOMES = { Allow: 'Allowed', Deny: 'Denied' };
const UNCERTAIN_NOTICE = /Delivery is uncertain/g;

/**
 * Compares what each user sent with what Slack, the model and the repo hold. Hero's own journal only names the
 * inputs that it reported uncertain, and the thread must report as many.
 */
export function examine(hero: Hero, users: User[], journal: Entry[]): Findings {
  const { slack, model } = hero;
  const doubted = new Set(journal.map(({ event }) => event.kind === 'input.uncertain' && event.source?.ts));
  const findings: Findings = { comparisons: {}, inputs: 0, uncertain: 0, problems: [...model.problems] };
  const { problems } = findings;

  for (const user of users) {
    const { runtime, thread, sent } = user;
    const uncertain = sent.filter(({ message }) => doubted.has(message.ts));
    findings.inputs += sent.length;
    findings.uncertain += uncertain.length;
    for (const [subject, comparison] of Object.entries(compareSession(hero, user, uncertain))) {
      findings.comparisons[`${runtime}: ${subject}`] = comparison;
    }

    const notices = thread.text().match(UNCERTAIN_NOTICE)?.length ?? 0;
    if (notices !== uncertain.length) {
      problems.push(
        `${runtime}: ${uncertain.length} inputs are uncertain, and the thread reports ${notices}`,
      );
    }
    for (const id of user.ranUnasked) problems.push(`${id} ran before its card was answered`);
  }

  const cards = slack.messages().length;
  if (cards !== RUNTIMES.length)
    problems.push(`The channel holds ${cards} messages for ${RUNTIMES.length} sessions`);
  for (const { method, error, detail } of slack.violations)
    problems.push(`Slack refused ${method}: ${error} ${detail ?? ''}`);
  for (const { sessionId, event } of journal) {
    if (event.kind === 'session.state' && /degraded|error|closing/.test(event.to)) {
      problems.push(`Session ${sessionId} did not carry on: it became ${event.to}. ${event.reason ?? ''}`);
    }
  }
  return findings;
}

function compareSession({ slack, model }: Hero, user: User, uncertain: Task[]): Record<string, Comparison> {
  const { runtime, thread, sent } = user;
  const check = (marksOf: (task: Task) => string[], seen: string[]) =>
    compare(sent.flatMap(marksOf), seen, new Set(uncertain.flatMap(marksOf)));
  const ran = ({ id }: Task) => [mark('ran', id)];

  const reacted = sent
    .filter(({ message }) => slack.reactionsOf(message).includes('eyes'))
    .map(({ id }) => id);
  const inThread = {
    'inputs marked as accepted': check(({ id }) => [id], reacted),
    'lines in messages': check((task) => (task.attached ? [] : task.lines), marksIn(thread.text(), 'line')),
  };

  if (runtime === 'shell') {
    return {
      'inputs run': check(ran, user.effects()),
      ...inThread,
      'lines of long output': check((task) => (task.attached ? task.lines : []), longOutputIn(slack, thread)),
    };
  }

  // The newest call holds the whole conversation.
  const call = model.requests.findLast(
    ({ provider, kind }) => provider === PROVIDERS[runtime] && kind === 'turn',
  );
  const prompts = marksIn(call?.prompts.join() ?? '', 'prompt');
  const cards = [...thread.text().matchAll(CARD)].map(
    ([, command, outcome]) => `${command}${outcome ?? 'open'}`,
  );
  const cardOf = ({ id, approval }: Task) => (approval ? [mark('ran', id) + OUTCOMES[approval]] : []);
  return {
    'inputs that the model got': check(({ id }) => [mark('prompt', id)], prompts),
    ...inThread,
    'approval cards, as answered': check(cardOf, cards),
    'approved commands run': check((task) => (task.approval === 'Allow' ? ran(task) : []), user.effects()),
  };
}

/** A restart can divide long output between a file and messages. Lines that a file holds are read there. */
function longOutputIn(slack: Hero['slack'], thread: Thread): string[] {
  const marksOf = ({ id }) => marksIn(slack.files.find((file) => file.id === id).content, 'bulk');
  const filed = new Set(thread.replies().flatMap(({ files = [] }) => files.flatMap(marksOf)));
  return thread
    .replies()
    .flatMap((message) => [
      ...marksIn(slack.textOf(message), 'bulk').filter((line) => !filed.has(line)),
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
