import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { z } from 'zod';
import { stateInWords } from '../../api/describe.js';
import { type Caller, type Command, MAY_HAVE_RUN, type Reply } from '../../api/engine.js';
import {
  commandLineIn,
  type FrontEndVerb,
  firstWord,
  parseWords,
  unquote,
  usageOf,
} from '../../api/verbs.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { isLive, type Session } from '../../domain/session.js';
import { didYouMean, nearest } from '../../domain/spelling.js';
import { listed, straighten } from '../../domain/text.js';
import { assertAdmitted, reaches } from '../../policy/bridge.js';
import { type Access, type Role, refusalFor, roleOf } from '../../policy/roles.js';
import { storageError } from '../../store/database.js';
import type { Store } from '../store.js';
import { isOffered, ownSession, prefixFor, type Services, suits, type Verb } from './command.js';
import { hubOf } from './machines.js';
import { isStale } from './send.js';

const RATE_WINDOW_MS = 60_000;

const namesSession = z.object({ session: z.string().optional() });

/** The one way in for every front end: it finds the verb and the session, authorises, validates and audits. */
export class Dispatcher {
  private readonly verbs: Verb[];
  private readonly inputRate = new RateLimit();

  constructor(
    verbs: readonly Verb[],
    private readonly services: Services,
    private readonly log: Logger,
  ) {
    this.verbs = [...verbs];
  }

  add(verbs: FrontEndVerb[]): void {
    for (const verb of verbs)
      this.verbs.push({ ...verb, onSession: false, run: ({ caller }, input) => verb.run(input, caller) });
  }

  run(command: Command): Promise<Reply> {
    const { caller } = command;
    if ('verb' in command) return this.dispatch(command.verb, caller, () => command.input);
    if ('line' in command) {
      const [name, rest] = firstWord(command.line);
      return this.dispatch(name.toLowerCase() || 'help', caller, (verb) =>
        this.readWords(verb, rest, caller),
      );
    }
    const { reply: text } = command;
    if (caller.attachments && text.trim() === '') return this.run({ caller, verb: 'send-files' });
    const line = commandLineIn(text);
    return this.run(line ? { caller, line } : { caller, verb: 'send', input: { text, straighten: true } });
  }

  get fullDiskVerbs(): string[] {
    return this.verbs.filter(needsNoRoom).map(({ name }) => name);
  }

  private async dispatch(verb: string, from: Caller, read: (command: Verb) => unknown): Promise<Reply> {
    const { store } = this.services;
    let caller = from;
    let session = ownSession({ store, caller });
    try {
      if (from.sentAt && from.sentAt <= (store.state.get('rollback')?.until ?? 0))
        caller = { ...from, doubt: from.doubt ?? MAY_HAVE_RUN };
      const command = this.verbs.find(({ name }) => name === verb);
      // Whoever may do nothing at all learns nothing, not even which verbs and sessions there are.
      this.authorise(caller, 'reader', session);
      if (!command || !isOffered(command, caller.actor.via)) throw unknownVerb(verb, caller, this.verbs);

      const given = read(command);
      if (command.onSession) session = findSession(store, validate(namesSession, given).session, caller);
      const role = this.authorise(caller, command.access, session);
      if (session) assertApplies(command, session);
      const input = validate(command.input, given, usageHint(command, caller));
      this.refuseCredentials(input, caller);
      if (command.queuesText) this.countInput(caller);
      this.admit(command, input, caller, session);
      const reply = await (command.onSession && session?.machine && !command.runsOnHub
        ? hubOf(this.services).forward({
            machine: session.machine,
            verb: command,
            input: { ...Object(given), session: session.id },
            caller,
            session,
          })
        : command.run({ ...this.services, caller, role, session, verbs: this.verbs }, input));
      // What was acknowledged must outlast a power cut. If that fails, the command has still taken effect.
      if (!command.readOnly)
        await store.disk.sync().catch((err) => this.log.error({ err }, 'Could not sync'));
      // The card is in the session's conversation, where a caller from elsewhere would not see it.
      if (reply.proposal && !caller.sessionId && caller.actor.via !== 'dashboard')
        return { ...reply, text: `Answer the card "${reply.proposal.request.title}" in \`${session?.id}\`.` };
      // Not everyone in this thread may read that session's.
      const isOfAnother = caller.sessionId && session && session.id !== caller.sessionId;
      return isOfAnother && caller.actor.via !== 'bridge' ? { ...reply, isPrivate: true } : reply;
    } catch (error) {
      throw this.refuse(verb, caller, session, error);
    }
  }

  private readWords(command: Verb, line: string, caller: Caller): unknown {
    const [first, rest] = firstWord(line);
    // In a thread, every word belongs to the verb: `!send k3x9fd` sends those letters. One that only reads may name a session.
    const startsWithSession = command.words
      ? (!caller.sessionId || command.readOnly) && sessionNamed(this.services.store, first) !== undefined
      : first !== '' && !straighten(first).startsWith('--');
    try {
      if (command.onSession && startsWithSession) return { ...parseWords(rest, command), session: first };
      return parseWords(line, command);
    } catch (error) {
      throw new HeroError('invalid_input', `${messageOf(error)} ${usageHint(command, caller)}`);
    }
  }

  private authorise(caller: Caller, access: Access, session: Session | undefined): Role {
    if (caller.actor.via === 'bridge') {
      const { store, settings } = this.services;
      assertAdmitted(caller.actor.id, settings(), store.sessions);
      // It is offered only its own verbs, and `findSession` finds it only the sessions that it may drive.
      return session ? 'owner' : 'member';
    }
    const role = roleOf(caller.actor.id, this.services.settings(), session);
    const refusal = refusalFor(role, access, caller.actor.id);
    if (refusal) throw new HeroError('not_allowed', refusal);
    return role;
  }

  private refuseCredentials(given: unknown, caller: Caller): void {
    if (!caller.heldCredential && !this.holdsCredential(given)) return;
    throw new HeroError(
      'invalid_input',
      'That looks like it holds a credential, so Hero neither delivered nor stored it. Rotate the credential and delete the message. To give a session a secret, name its variable in `HERO_PASS_ENV`.',
    );
  }

  private countInput({ actor }: Caller): void {
    const limit = this.services.settings().maxInputsPerMinute;
    if (this.inputRate.admits(actor.id, limit)) return;
    throw new HeroError(
      'limit_reached',
      `You have sent ${limit} inputs in a minute, so this one was not taken. Wait a little, or raise \`HERO_MAX_INPUTS_PER_MINUTE\`.`,
    );
  }

  private holdsCredential(value: unknown): boolean {
    if (typeof value === 'string') return this.services.store.redact(value) !== value;
    const items = typeof value === 'object' ? Object.values(value ?? {}) : [];
    return items.some((item) => this.holdsCredential(item));
  }

  /** Writes the audit entry, unless the command is too old to run or has been run before. */
  private admit(command: Verb, input: unknown, caller: Caller, session: Session | undefined): void {
    const { journal } = this.services.store;
    if (command.readOnly && (caller.actor.via === 'cli' || caller.actor.via === 'dashboard')) return;
    const seen = journal.traceHas(caller.traceId, 'command');
    if (seen && command.once) {
      throw new HeroError(
        'unavailable',
        `Hero restarted during \`${command.name}\`. Check whether it took effect.`,
      );
    }
    if (caller.doubt && !command.readOnly && !(command.queuesText && command.onSession)) {
      const text = `\`${command.name}\` was not run now. ${caller.doubt} Send it again if you still want it.`;
      throw new HeroError('unavailable', text);
    }
    if (isStale(caller) && !command.readOnly && !command.queuesText) {
      throw new HeroError(
        'unavailable',
        `\`${command.name}\` reached Hero late and was not run. Send it again.`,
      );
    }
    if (seen) return;
    const event = { kind: 'command', verb: command.name, input } as const;
    if (needsNoRoom(command)) journal.audit(session?.id, event, caller);
    else journal.append(session?.id, event, caller);
  }

  private refuse(verb: string, caller: Caller, session: Session | undefined, cause: unknown): HeroError {
    const { store } = this.services;
    const error = cause instanceof HeroError ? cause : storageError(cause, store.path);
    if (error?.code === 'pending') return error;
    if (!error || error.code === 'storage') this.log.error({ err: cause, verb }, 'A command failed');
    const refusal =
      error ??
      new HeroError(
        'internal',
        `That failed: ${store.redact(messageOf(cause))}. \`hero doctor\` may say why.`,
      );
    const event = { kind: 'command.refused', verb, code: refusal.code, why: refusal.message } as const;
    try {
      // A front end tries a command again for as long as it cannot store it, or cannot pass on the refusal.
      const isKnown = store.journal.traceHas(caller.traceId, 'command.refused');
      if (!isKnown && !(refusal.code === 'storage' && store.disk.isFull))
        store.journal.audit(session?.id, event, caller);
    } catch (failure) {
      return storageError(failure, store.path) ?? refusal;
    }
    return refusal;
  }
}

function needsNoRoom({ readOnly = false, worksOnFullDisk = false }: Verb): boolean {
  return readOnly || worksOnFullDisk;
}

function assertApplies(verb: Verb, session: Session): void {
  if (!suits(verb, session)) {
    const why = verb.shellOnly
      ? 'is for a shell, and this is an agent'
      : 'is for agents, and this is a shell';
    const text = `\`!${verb.name}\` ${why}. \`!help\` lists what works here.`;
    throw new HeroError('unsupported', text);
  }
  if (verb.needsProgram && session.phase === 'mirrored') {
    const text = `This session mirrors a local one, so \`${verb.name}\` cannot reach it: use its own terminal. A reply continues the conversation under Hero, and \`end\` stops the mirroring.`;
    throw new HeroError('wrong_state', text);
  }
}

export function validate<Output>(schema: z.ZodType<Output>, given: unknown, usage = ''): Output {
  const result = schema.safeParse(given ?? {}, {
    error: (issue) => (issue.input === undefined ? 'is missing' : undefined),
  });
  if (result.success) return result.data;
  const problems = result.error.issues.map(
    ({ path, message }) => `\`${path.join('.') || 'input'}\` ${message}.`,
  );
  throw new HeroError('invalid_input', [...problems, usage].join(' ').trim());
}

function usageHint(command: Verb, caller: Caller): string {
  const { sessionId, actor } = caller;
  const prefix = sessionId ? '!' : prefixFor(caller);
  const session = command.onSession && !sessionId ? ' <session>' : '';
  return command.hidden || actor.via === 'bridge'
    ? ''
    : `Usage: \`${`${prefix}${command.name}${session} ${usageOf(command)}`.trim()}\``;
}

function unknownVerb(verb: string, caller: Caller, verbs: Verb[]): HeroError {
  const shown = verb.slice(0, 40);
  const offered = verbs.filter((each) => !each.hidden && isOffered(each, caller.actor.via));
  const near = nearest(
    verb,
    offered.map(({ name }) => name),
  );
  return new HeroError(
    'invalid_input',
    caller.sessionId
      ? `There is no command \`!${shown}\`.${didYouMean(near, '!')} \`!help\` lists them; \`!send <text>\` sends text that starts with \`!\`.`
      : `There is no command \`${shown}\`.${didYouMean(near)} \`/hero help\` lists them.`,
  );
}

function sessionNamed(store: Store, name: string): Session | undefined {
  return store.sessions.get(unquote(name.trim()).toLowerCase());
}

/** The named session; else the one whose thread the caller is in; else their only one in that place. */
export function findSession(store: Store, name: string | undefined, caller: Caller): Session {
  const id = name ?? caller.sessionId;
  if (caller.actor.via === 'bridge') return reachedSession(store, id, caller);
  if (id !== undefined) {
    const session = sessionNamed(store, id);
    if (session) return session;
    throw new HeroError(
      'not_found',
      `There is no session \`${id}\`. \`${prefixFor(caller)}sessions\` lists them.`,
    );
  }

  const own = store.sessions
    .everywhere()
    .filter(({ owner, endedAt }) => owner === caller.actor.id && !endedAt);
  const here = own.filter(
    ({ origin, mirror }) => !mirror && isDeepStrictEqual(origin?.place, caller.origin?.place),
  );
  if (here.length === 1 && here[0]) return here[0];

  if (own.length === 0)
    throw new HeroError('not_found', 'You have no session. Start one with `/hero start <runtime> <repo>`.');

  const newestFirst = (here.length > 0 ? here : own).sort((a, b) => b.activeAt - a.activeAt);
  const liveFirst = newestFirst.toSorted((a, b) => Number(isLive(b.state)) - Number(isLive(a.state)));
  const choices = newestFirst.map((each) => ({
    id: each.id,
    label: [each.id, each.runtime, each.repo, each.machine, stateInWords(each), each.title]
      .filter(Boolean)
      .join(' · '),
  }));
  throw new HeroError('ambiguous', `Name the session: ${listed(liveFirst.map(({ id }) => id))}.`, {
    choices,
  });
}

/** To a bridge, a session that is out of its reach does not exist. */
function reachedSession(store: Store, name: string | undefined, { actor }: Caller): Session {
  const session = name === undefined ? undefined : sessionNamed(store, name);
  if (session && reaches(actor.id, session, store.sessions)) return session;
  throw new HeroError(
    'not_found',
    '`session` must name your own session or one of your workers. `tmux_list_sessions` lists them.',
  );
}

/** Counts what each user did in the last minute. */
export class RateLimit {
  private readonly recent = new Map<string, number[]>();

  /** Counts one more, unless the user has reached `perMinute`. */
  admits(user: string, perMinute: number, now = performance.now()): boolean {
    const times = this.recent.get(user) ?? [];
    this.recent.set(user, times);
    while (times[0] !== undefined && times[0] <= now - RATE_WINDOW_MS) times.shift();
    if (times.length >= perMinute) return false;
    times.push(now);
    return true;
  }
}
