// The items that the page shows of a conversation.

import { type Conversation, fold, type LinkedEntry } from '../../../../api/conversation.js';
import { verdictOf } from '../../../../api/describe.js';
import type { Actor } from '../../../../domain/actor.js';
import type { Entry, EventOf } from '../../../../domain/events.js';
import type { Answer, Request } from '../../../../domain/request.js';

const PASSWORD_REFUSED = {
  text: 'The program asks for a password. Hero does not pass those on, and has not kept your reply. Take control of the terminal, and type it there.',
  buttons: [
    { label: 'Open the terminal', verb: 'terminal' },
    { label: 'Interrupt', verb: 'interrupt' },
  ],
};
const PASSWORD_PAST = {
  level: 'info',
  text: 'A reply to a password prompt was not kept.',
  buttons: undefined,
};
const HELD = {
  starting: 'Waits until the session has started',
  paused: 'Waits until the session is resumed',
  request: 'Waits until the request is answered',
  busy: 'Waits for its turn',
};
const CLOSED = {
  answered: 'Answered',
  terminal: 'Answered at the terminal',
  withdrawn: 'Withdrawn',
  expired: 'Expired without an answer',
  unknown: 'Closed; the record of its answer is lost',
};

/** `unfinished`: its turn ended first. */
type Step = Omit<EventOf<'step'>, 'status'> & { status: EventOf<'step'>['status'] | 'unfinished' };

type Body =
  | {
      type: 'input';
      at: number;
      actor: Actor;
      text: string;
      /** Hero wrote the text, and this says what for. */
      summary?: string;
      traceId?: string;
      remark?: string;
      failed?: boolean;
      /** A denial of the open request would take it along. */
      isReason?: boolean;
      /** The agent left it for itself. */
      scheduled?: boolean;
    }
  | { type: 'output'; text: string; turnId?: string }
  | { type: 'message'; markdown: string }
  | { type: 'image'; title: string; snapshot: string }
  | { type: 'steps'; steps: Step[] }
  | { type: 'request'; request: Request; outcome?: string; actor?: Actor }
  | ({ type: 'notice' } & Omit<EventOf<'notice'>, 'kind'>);

/** `seqs` are the entries that it shows. */
export type Item = Body & { seqs: number[] };
export type ItemOf<Type extends Item['type']> = Extract<Item, { type: Type }>;

interface Layout {
  /** The entries at which pages began. Nothing is joined across one, so an earlier page leaves the items as they are. */
  pageStarts?: number[];
  /** The entry that a search found. If it is output, it stands alone. */
  found?: number;
  hasEnded?: boolean;
}

/** `waiting` are the inputs that have not reached the runtime. The others stand where they did. */
export function itemsOf(
  entries: LinkedEntry[],
  { pageStarts = [], found, hasEnded }: Layout = {},
): { items: Item[]; waiting: Item[] } {
  const items: Item[] = [];
  const inputs = new Map<number, ItemOf<'input'>>();
  const waiting = new Set<Item>();
  const requests = new Map<string, ItemOf<'request'>>();
  const stepGroups = new Map<string, ItemOf<'steps'>>();

  const conversation: Conversation = {};
  const events = entries.flatMap((entry) =>
    // A page may begin in the middle of a turn, which the fold would then take for one that a stop cut short.
    (entry.event.kind === 'session.state' ? [entry.event] : fold(conversation, entry)).map((event) => ({
      ...entry,
      event,
    })),
  );
  /** The notice whose advice holds in the present state. */
  let advising: ItemOf<'notice'> | undefined;
  let passwordNotices: ItemOf<'notice'>[] = [];
  let lastSeq = 0;

  function inputOf({ seq, at, actor, traceId, event }: Entry<EventOf<'input.queued'>>): ItemOf<'input'> {
    const { inputId, text, summary } = event;
    const item = inputs.get(inputId) ?? { type: 'input', seqs: [seq], at, actor, traceId, text, summary };
    inputs.set(inputId, item);
    return item;
  }

  for (const { event, ...entry } of events) {
    const { seq, at, actor } = entry;
    const seqs = [seq];
    const last = pageStarts.some((start) => lastSeq < start && start <= seq) ? undefined : items.at(-1);
    if (event.kind !== 'session.state') lastSeq = seq;
    const notice = (level: ItemOf<'notice'>['level'], text: string): number =>
      items.push({ type: 'notice', seqs, level, text });

    switch (event.kind) {
      case 'input.queued':
        waiting.add(Object.assign(inputOf({ ...entry, event }), { remark: 'Queued' }));
        break;
      case 'input.sent':
        waiting.delete(inputOf(event.queued));
        items.push(inputOf(event.queued));
        break;
      case 'input.held':
      case 'input.dispatched':
      case 'input.accepted':
      case 'input.refused':
      case 'input.uncertain': {
        if (event.kind === 'input.refused' && event.secret) {
          const item: ItemOf<'notice'> = { type: 'notice', seqs, level: 'warning', ...PASSWORD_REFUSED };
          passwordNotices.push(item);
          items.push(item);
        }
        const item = inputs.get(event.inputId);
        if (!item) break;
        item.isReason = event.kind === 'input.held' && event.isReason;
        item.failed = event.kind === 'input.refused' || event.kind === 'input.uncertain';
        item.remark = event.kind === 'input.held' ? HELD[event.why] : 'why' in event ? event.why : undefined;
        if (item.failed && waiting.delete(item)) items.push(item);
        break;
      }
      case 'prompt.typed':
        items.push({
          type: 'input',
          seqs,
          at,
          actor: { ...actor, via: 'terminal' },
          text: event.text,
          scheduled: event.scheduled,
        });
        break;
      case 'session.state':
        if (advising) dropAdvice(advising);
        advising = undefined;
        break;
      case 'output':
        if (
          last?.type === 'output' &&
          last.turnId === event.turnId &&
          seq !== found &&
          last.seqs[0] !== found
        ) {
          last.text += event.text;
          last.seqs.push(seq);
        } else items.push({ type: 'output', seqs, text: event.text, turnId: event.turnId });
        break;
      case 'message':
        items.push({ type: 'message', seqs, markdown: event.markdown });
        break;
      case 'step': {
        const key = `${event.turnId} ${event.stepId}`;
        let group = stepGroups.get(key) ?? (last?.type === 'steps' ? last : undefined);
        if (!group) {
          group = { type: 'steps', seqs: [], steps: [] };
          items.push(group);
        }
        const known = stepGroups.has(key)
          ? group.steps.findIndex(({ stepId }) => stepId === event.stepId)
          : -1;
        group.steps[known < 0 ? group.steps.length : known] = event;
        group.seqs.push(seq);
        stepGroups.set(key, group);
        break;
      }
      case 'request.opened': {
        const item: ItemOf<'request'> = { type: 'request', seqs, request: event.request };
        requests.set(event.requestId, item);
        items.push(item);
        break;
      }
      case 'request.settled': {
        const { given, how = 'answered' } = event;
        const outcome =
          how === 'answered' && given ? answerInWords(event.request, given.answer) : CLOSED[how];
        Object.assign(requests.get(event.requestId) ?? {}, {
          outcome,
          actor: how === 'answered' ? actor : undefined,
        });
        break;
      }
      case 'turn.ended':
        for (const group of new Set(stepGroups.values()))
          group.steps = group.steps.map((step) =>
            step.status === 'running' ? { ...step, status: 'unfinished' } : step,
          );
        stepGroups.clear();
        for (const item of passwordNotices) Object.assign(item, PASSWORD_PAST);
        passwordNotices = [];
        if (event.outcome === 'interrupted') notice('info', 'Interrupted');
        else if (event.outcome === 'lost')
          notice('warning', 'The runtime went away before this was finished.');
        else if (event.outcome === 'failed') notice('error', event.error ?? 'This turn failed.');
        else if (event.exitCode) notice('info', `Exit code ${event.exitCode}`);
        break;
      case 'notice': {
        const replaced = event.key
          ? items.findIndex((item) => item.type === 'notice' && item.key === event.key)
          : -1;
        if (replaced >= 0) items.splice(replaced, 1);
        const item: ItemOf<'notice'> = { ...event, type: 'notice', seqs };
        if (event.advice) advising = item;
        if (event.withdraws) withoutButtons(items, event.withdraws);
        items.push(item);
        break;
      }
      case 'files.changed': {
        const buttons = [{ label: 'Diff', verb: 'diff', input: { turn: event.turn } }];
        items.push({ type: 'notice', seqs, level: 'info', text: event.summary, buttons });
        break;
      }
      case 'file':
        if (event.isImage) items.push({ type: 'image', seqs, title: event.title, snapshot: event.snapshot });
        else notice('info', `\`${event.name}\` was sent to the Slack thread.`);
        break;
      case 'output.skipped':
        notice('info', `${event.bytes.toLocaleString()} bytes came too fast to be kept.`);
        break;
      case 'journal.pruned':
        notice('info', `${event.bytes.toLocaleString()} bytes of older text were removed.`);
        break;
    }
  }
  if (hasEnded && advising) dropAdvice(advising);
  return { items, waiting: [...waiting] };
}

function dropAdvice(notice: ItemOf<'notice'>): void {
  notice.text = notice.text.replace(` ${notice.advice}`, '');
  notice.buttons = undefined;
}

function withoutButtons(items: Item[], verbs: string[]): void {
  for (const item of items)
    if (item.type === 'notice') item.buttons = item.buttons?.filter(({ verb }) => !verbs.includes(verb));
}

function answerInWords(request: Request, answer: Answer): string {
  const { verdict, choice } = verdictOf(request, answer);
  if (answer.type === 'allow') return choice ? `${verdict} ${choice}` : verdict;
  if (answer.type === 'deny') return answer.reason ? `${verdict}: ${answer.reason}` : verdict;
  return `${verdict}: ${answer.answers.map((labels) => labels.join(', ') || '–').join('; ')}`;
}
