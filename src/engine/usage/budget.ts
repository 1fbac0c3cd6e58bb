import { randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import { type Cause, HERO } from '../../domain/actor.js';
import { descendantsOf, lineageOf, type Session, type SessionId } from '../../domain/session.js';
import { dollars } from '../../domain/text.js';
import type { Services } from '../commands/command.js';
import { refuseQueued } from '../sessions/inputs.js';
import { SessionRecord } from '../sessions/record.js';
import { closeRequest, openRequest } from '../sessions/requests.js';
import type { StoredRequest } from '../store.js';
import { spentBy } from './ledger.js';

const CARD = 'budget';
const WARN_AT = 0.8;
const GO_ON =
  'Your turn was interrupted at a spending limit, which has now been raised. Go on from where you were.';

/** A session with its workers, which share one budget. */
interface Family {
  root: SessionRecord;
  members: Session[];
  spent: number;
  /** The repo's budget, and the cap after each time that someone chose to go on. */
  budget: number;
  cap: number;
}

/** Holds each session, together with its workers, to its repo's `budget_usd`. */
export class Budgets {
  constructor(
    private readonly services: Pick<Services, 'store' | 'sessions' | 'settings'>,
    private readonly log: Logger,
  ) {}

  /** Call it after `keepLedger`, whose figures it reads. */
  start(): void {
    const { store, sessions } = this.services;
    store.journal.on(
      'session.changed',
      (id, { facts }, cause) => facts.usage && this.check(id, cause, false),
    );
    store.journal.on('turn.ended', (id, { outcome }) => {
      if (outcome === 'done' && store.sessions.bookkeeping(id).overBudget)
        store.sessions.updateBookkeeping(id, { overBudget: 'held' });
    });
    // A turn can also begin at the terminal, and a reply after "Stop here" asks again.
    for (const kind of ['turn.started', 'input.queued'] as const)
      store.journal.on(kind, (id, _event, cause) => this.check(id, cause));
    sessions.addRequestOwner(CARD, (record, request) => this.settle(record, request));
  }

  /** For a daemon that died between the cap and the interrupt, and after an edit of the budgets. */
  checkAll(): void {
    const { store } = this.services;
    for (const { id, overBudget, turnId } of store.sessions.currentInFull())
      if (overBudget || turnId) store.transaction(() => this.check(id, { actor: HERO }, false));
  }

  private check(id: SessionId, { traceId }: Cause, mayAsk = true): void {
    const { store } = this.services;
    const family = this.familyOf(id);
    if (!family || family.spent < family.cap) {
      if (store.sessions.bookkeeping(id).overBudget) this.release(id);
      if (family) this.warn(family, traceId);
      return;
    }

    const cause = { actor: HERO, traceId };
    const isNew = !family.root.bookkeeping.overBudget;
    for (const { id: each, turnId, inputKind, endedAt } of family.members) {
      if (endedAt) continue;
      const { overBudget } = store.sessions.bookkeeping(each);
      // A shell costs nothing, and may be running a dev server.
      const isSpending = turnId && inputKind === 'prose';
      store.sessions.updateBookkeeping(each, {
        overBudget: isSpending ? 'interrupted' : (overBudget ?? 'held'),
      });
      if (isSpending) setImmediate(() => this.interrupt(each));
    }
    if (mayAsk || isNew) this.ask(family, cause);
  }

  private warn({ root, members, spent, cap }: Family, traceId?: string): void {
    if (spent < cap * WARN_AT || root.bookkeeping.budgetWarnedAt === cap) return;
    root.updateBookkeeping({ budgetWarnedAt: cap });
    const text = `${whoOf(members)} used ${dollars(spent)}, over 80% of the budget of ${dollars(cap)}. At the cap, Hero interrupts and asks.`;
    root.notify('warning', text, { cause: { actor: HERO, traceId } });
  }

  private ask({ root, members, spent, budget, cap }: Family, cause: Cause): void {
    if (root.store.requests.pending(root.id).some(({ owner }) => owner === CARD)) return;
    const request = {
      type: 'proposal',
      title: 'The budget is used up',
      text: `${whoOf(members)} used ${dollars(spent)} of ${dollars(cap)}, so work has stopped and replies wait. Go on, for up to ${dollars(budget)} more? That is an admin's to decide.`,
      choices: ['Continue'],
      decline: 'Stop here',
      adminOnly: true,
    } satisfies StoredRequest['request'];
    openRequest(
      root,
      { id: `${CARD}-${randomBytes(4).toString('hex')}`, owner: CARD, request, holdsInput: true },
      cause,
    );
  }

  private interrupt(id: SessionId): void {
    this.services.sessions
      .worker(id)
      .interrupt()
      .catch((err) => this.log.warn({ err, session: id }, 'Could not interrupt at the budget'));
  }

  private settle(
    root: SessionRecord,
    { id: requestId, answer, answeredBy = { actor: HERO } }: StoredRequest,
  ): void {
    const { store, sessions } = this.services;
    store.transaction(() => {
      const family = this.familyOf(root.id);
      closeRequest(root, requestId, 'answered');
      if (answer?.type === 'allow' && family)
        root.updateBookkeeping({ budgetCap: family.spent + family.budget });
      for (const { id, endedAt } of family?.members ?? [root.session]) {
        const record = new SessionRecord(store, id);
        if (answer?.type !== 'allow') {
          refuseQueued(record, 'The budget is used up. A new reply asks again whether to go on.');
          continue;
        }
        const wasCutShort = record.bookkeeping.overBudget === 'interrupted';
        this.release(id);
        const cause = { actor: answeredBy.actor, traceId: `${requestId}:${id}` };
        if (wasCutShort && !endedAt && store.inputs.countWaiting(id) === 0)
          sessions.send(id, { text: GO_ON, summary: 'Asked the agent to go on.', cause });
      }
    });
  }

  private release(id: SessionId): void {
    const { store, sessions } = this.services;
    const { record } = sessions.worker(id);
    record.updateBookkeeping({ overBudget: undefined });
    for (const { id: requestId, owner, status } of store.requests.pending(id))
      if (owner === CARD && status === 'open') closeRequest(record, requestId, 'withdrawn');
    void sessions.worker(id).wake();
  }

  /** Nothing if its repo has no budget. Another machine keeps its own. */
  private familyOf(id: SessionId): Family | undefined {
    const { store, settings } = this.services;
    const { repos } = settings();
    const session = repos.some(({ budgetUsd }) => budgetUsd) ? store.sessions.get(id) : undefined;
    const first = session && lineageOf(session, store.sessions).at(-1);
    const budget = repos.find(({ name }) => name === first?.repo)?.budgetUsd;
    if (!first || first.mirror || first.machine || !budget) return undefined;
    const root = new SessionRecord(store, first.id);
    const members = [first, ...descendantsOf(first.id, store.sessions.withParents())];
    const spent = spentBy(
      store,
      members.map((each) => each.id),
    );
    return { root, members, spent, budget, cap: Math.max(budget, root.bookkeeping.budgetCap ?? 0) };
  }
}

function whoOf(members: Session[]): string {
  return members.length > 1 ? 'This session and its workers have' : 'This session has';
}
