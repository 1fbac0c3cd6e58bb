// The hub's copy of one machine's sessions and their journal entries. Every reader of the hub's journal then shows them
// as it does the hub's own. A machine is believed about its own sessions, and about nothing else.

import type { z } from 'zod';
import type { Threads } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import { type Actor, type Cause, HERO, LOCAL_USER } from '../../domain/actor.js';
import type { HeroEvent, NoticeExtras } from '../../domain/events.js';
import { isLive, type Session, type SessionId, sessionData } from '../../domain/session.js';
import { VERBS } from '../../engine/commands/catalogue.js';
import { boundOutput, eraseInput } from '../../engine/journal/retention.js';
import { SessionRecord } from '../../engine/sessions/record.js';
import { closeRequest } from '../../engine/sessions/requests.js';
import type { Store } from '../../engine/store.js';
import { HUB_USER, MOST_ENTRY_CHARACTERS } from '../protocol.js';
import {
  draftSchema,
  eventSchema,
  type MachineEvent,
  type MachineSession,
  type newsSchema,
  sessionSchema,
} from './schemas.js';
import type { CommandTable, MachineRecord } from './tables.js';

/** For one machine, not counting those that have ended. */
const MOST_SESSIONS = 2000;
const MOST_OPEN_REQUESTS = 100;

/** A button runs with the rights of whoever clicks it, so a machine's may only act on the session that shows it. */
const BUTTON_VERBS = new Set([
  ...VERBS.filter(({ onSession }) => onSession).map(({ name }) => name),
  'continue-later',
]);

type News = z.output<typeof newsSchema>;

export interface HubParts {
  store: Store;
  settings(): Settings;
  threads: Threads;
}

function ownButtons(buttons: NoticeExtras['buttons'], session: SessionId): NoticeExtras['buttons'] {
  return buttons
    ?.filter(({ verb }) => BUTTON_VERBS.has(verb))
    .map((button) => ({ ...button, input: { ...button.input, session } }));
}

export class Replica {
  private readonly store: Store;

  constructor(
    private readonly parts: HubParts,
    private readonly machine: Pick<MachineRecord, 'id' | 'name' | 'owner'>,
    private readonly commands: CommandTable,
  ) {
    this.store = parts.store;
  }

  /** Call it in the transaction that stores the position. `aheadMs` is how far the machine's clock is ahead. */
  apply({ entries, sessions }: News, aheadMs: number): void {
    const told = new Map(
      sessions.flatMap((each) => sessionSchema.safeParse(each).data ?? []).map((each) => [each.id, each]),
    );
    for (const session of told.values()) if (this.owns(session.id)) this.update(session, aheadMs);

    for (const { sessionId: id, event: given, ...entry } of entries) {
      const event =
        JSON.stringify(given ?? '').length <= MOST_ENTRY_CHARACTERS
          ? eventSchema.safeParse(given).data
          : undefined;
      const cause = { actor: this.actorOf(entry.actor), traceId: this.traceOf(entry.traceId) };
      const session = told.get(id);
      if (event?.kind === 'session.created') {
        if (session && !this.owns(id)) this.adopt(session, cause, aheadMs);
      } else if (this.owns(id) && !(event && this.copy(id, event, cause))) {
        const text = `\`${this.machine.name}\` sent something that the hub cannot show. There, \`hero transcript ${id}\` has it.`;
        new SessionRecord(this.store, id).notify('warning', text, { key: 'unreadable' });
      }
    }
  }

  showDrafts({ drafts }: News): void {
    for (const { sessionId, draft } of drafts.filter(({ sessionId }) => this.owns(sessionId))) {
      this.store.drafts.set(sessionId, draftSchema.safeParse(draft).data);
      this.store.drafts.touch(sessionId);
    }
  }

  /** Those that are not archived. */
  sessions(): Session[] {
    return this.store.sessions.on(this.machine.id);
  }

  /** Archives the copy of a session that the hub will hear no more of. */
  abandon(id: SessionId, why: string, cause: Cause = { actor: HERO }): void {
    if (!this.owns(id)) return;
    const record = new SessionRecord(this.store, id);
    const { endedAt = Date.now(), turnId, state } = record.session;
    this.store.transaction(() => {
      for (const request of this.store.requests.pending(id)) closeRequest(record, request.id, 'withdrawn');
      if (!record.session.endedAt || isLive(state)) {
        if (turnId) record.append({ kind: 'turn.ended', turnId, outcome: 'lost' }, cause);
        record.notify('warning', why, { cause });
        record.setStatus({ phase: 'ended', state: 'closed', endedAt }, cause);
        record.append({ kind: 'session.ended', chainHead: this.store.journal.head() }, cause);
      }
      record.updateBookkeeping({ waitingInputs: 0 });
      record.setStatus({ phase: 'ended', state: 'archived', endedAt, archivedAt: Date.now() }, cause);
    });
    this.store.drafts.set(id, undefined);
  }

  private owns(id: SessionId): boolean {
    return this.store.sessions.machineOf(id) === this.machine.id;
  }

  private adopt(told: MachineSession, cause: Cause, aheadMs: number): void {
    const { sessions, journal } = this.store;
    const refusal = sessions.get(told.id)
      ? 'its id is taken'
      : sessions.countOn(this.machine.id).open >= MOST_SESSIONS && `it has ${MOST_SESSIONS} already`;
    if (refusal) {
      journal.append(
        undefined,
        { kind: 'daemon', what: `left out session ${told.id} of ${this.machine.name}: ${refusal}` },
        { actor: HERO },
      );
      return;
    }
    const traceId = cause.traceId && !sessions.byTraceId(cause.traceId) ? cause.traceId : undefined;
    const parent = told.parentId && this.owns(told.parentId) ? sessions.get(told.parentId) : undefined;
    const placement =
      (traceId && this.commands.startIn(traceId)?.placement) || this.placementOf(told, parent);
    const session = this.copyOf(told, { ...placement, parentId: parent?.id }, aheadMs);
    sessions.insert(session, traceId, this.machine.id);
    this.update(told, aheadMs);
    // Retention leaves this entry as it is, so the title stays out of it.
    const created = sessionData({ ...session, title: undefined });
    journal.append(session.id, { kind: 'session.created', session: created }, cause);
  }

  /** For a session that the hub did not ask for. A machine chooses neither a person nor a thread. */
  private placementOf(
    { repo: name, origin }: MachineSession,
    parent?: Session,
  ): Pick<Session, 'owner' | 'origin'> {
    const { settings, threads } = this.parts;
    if (parent) return { owner: parent.owner, origin: parent.origin && { place: parent.origin.place } };
    const owner = this.machine.owner ?? settings().adminUsers[0] ?? LOCAL_USER;
    const repo = origin?.place.ofRepo ? settings().repos.find((each) => each.name === name) : undefined;
    const place = (repo && threads.placeOf(repo)) ?? threads.privatePlaceOf(owner);
    return { owner, origin: place && { place } };
  }

  private update(told: MachineSession, aheadMs: number): void {
    const { sessions } = this.store;
    const known = new SessionRecord(this.store, told.id).session;
    // Its thread may be another session's by now.
    if (known.state === 'archived' || (known.endedAt && told.phase !== 'ended')) return;
    const { owner, origin, parentId, prunedThrough, createdAt } = known;
    sessions.replace(this.copyOf(told, { owner, origin, parentId, prunedThrough, createdAt }, aheadMs));
    const { waitingInputs, launchedAt } = told;
    sessions.updateBookkeeping(told.id, {
      waitingInputs,
      launchedAt: launchedAt && onHubClock(launchedAt, aheadMs),
    });
  }

  private copyOf(
    { waitingInputs, launchedAt, ...told }: MachineSession,
    own: Pick<Session, 'owner' | 'origin' | 'parentId' | 'prunedThrough'> & { createdAt?: number },
    aheadMs: number,
  ): Session {
    const times = Object.entries(told)
      .filter(([field]) => field.endsWith('At'))
      .map(([field, time]) => [field, onHubClock(Number(time), aheadMs)]);
    const title = told.title && this.store.redact(told.title);
    return {
      ...told,
      ...Object.fromEntries(times),
      title,
      origin: undefined,
      ...own,
      machine: this.machine.name,
    };
  }

  /** False if the event is past a limit. */
  private copy(
    id: SessionId,
    event: Exclude<MachineEvent, { kind: 'session.created' }>,
    cause: Cause,
  ): boolean {
    const { store } = this;
    if (event.kind === 'journal.erased') {
      if (cause.traceId) eraseInput(store, id, cause.traceId);
      return true;
    }
    if (event.kind === 'request.opened') {
      if (store.requests.pending(id).length >= MOST_OPEN_REQUESTS) return false;
      store.requests.save(id, {
        id: event.requestId,
        owner: this.machine.name,
        status: 'open',
        request: event.request,
        traceId: cause.traceId,
      });
    }
    const request = 'requestId' in event && store.requests.get(id, event.requestId);
    if (request && event.kind === 'request.answered')
      store.requests.save(id, { ...request, status: 'answered', answer: event.answer, answeredBy: cause });
    if (request && event.kind === 'request.closed') store.requests.save(id, { ...request, status: 'closed' });

    store.journal.append(id, this.checked(id, event), cause);
    if (event.kind === 'output') boundOutput(store, id, Buffer.byteLength(event.text));
    return true;
  }

  private checked(id: SessionId, event: HeroEvent): HeroEvent {
    if (event.kind === 'notice') return { ...event, buttons: ownButtons(event.buttons, id) };
    if (event.kind === 'session.ended') return { ...event, chainHead: this.store.journal.head() };
    if ('source' in event && event.source && !this.commands.hasSource(event.source))
      return { ...event, source: undefined };
    return event;
  }

  /** A trace that the hub has not given the machine cannot be mistaken for one of the hub's. */
  private traceOf(traceId?: string): string | undefined {
    return !traceId || this.commands.hasTrace(traceId) ? traceId : `${this.machine.name}/${traceId}`;
  }

  /** A person whom the hub has not named to the machine is marked as the machine's. */
  private actorOf({ via, id }: Actor): Actor {
    const named = { via, id: id === HUB_USER ? LOCAL_USER : id };
    const isProgram = via === 'hero' || via === 'runtime' || (via === 'bridge' && this.owns(id));
    const isKnown = isProgram ? /^[a-z-]/.test(id) : id !== LOCAL_USER && this.commands.hasActor(named);
    return isKnown && (!isProgram || named.id !== LOCAL_USER)
      ? named
      : { via, id: `${id}@${this.machine.name}` };
  }
}

function onHubClock(time: number, aheadMs: number): number {
  return Math.max(1, Math.min(Math.round(time - aheadMs), Date.now()));
}
