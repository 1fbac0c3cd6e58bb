// All that a hub can do on this machine. Past this gate its commands meet the same checks as any other.

import type { Duplex } from 'node:stream';
import { z } from 'zod';
import type { Caller, Engine, Reply, Stream } from '../../api/engine.js';
import type { Settings } from '../../config/settings.js';
import { LOCAL_USER } from '../../domain/actor.js';
import { HeroError } from '../../domain/errors.js';
import type { Session } from '../../domain/session.js';
import { DAY_MS } from '../../domain/time.js';
import { VERBS } from '../../engine/commands/catalogue.js';
import type { Store } from '../../engine/store.js';
import { redactedJson } from '../../policy/redaction.js';
import { refusalToHub } from '../../policy/roles.js';
import {
  CHUNK_BYTES,
  HUB_USER,
  type HubUsers,
  type Methods,
  type Outcome,
  type RemoteCommand,
} from '../protocol.js';
import type { NewsFeed } from './news.js';

const MOST_STREAMS = 64;
/** By then the engine would refuse the command as late, or ask. */
const OUTCOME_MEMORY_MS = 7 * DAY_MS;

/** Not the bridge, which has rights of another kind. */
const actorSchema = z.object({
  via: z.enum(['slack', 'cli', 'dashboard', 'personal', 'schedule']),
  id: z.string(),
});
const namesSession = z.object({ session: z.string() });
/** The engine authorises and audits a stream by its name. */
const streamSchema = z.object({ name: z.enum(['terminal', 'raw', 'file']) });
const usersSchema = z.object({
  allowedUsers: z.array(z.string()),
  adminUsers: z.array(z.string()),
  owner: z.string().optional(),
});

export type Answers = {
  [Name in keyof Methods]: (argument: Parameters<Methods[Name]>[0]) => Promise<ReturnType<Methods[Name]>>;
};

interface Parts {
  engine: Engine;
  store: Store;
  news: NewsFeed;
  settings(): Settings;
  setUsers(users: HubUsers): void;
}

export class Gate implements Answers {
  private readonly running = new Map<string, Promise<Outcome>>();
  private readonly streams = new Map<string, { stream: Duplex; chunks: AsyncIterator<Buffer> }>();
  private connection = new AbortController();

  constructor(private readonly parts: Parts) {}

  /** Ends what belongs to the hub's last connection. Commands that are under way go on. */
  hangUp(): void {
    this.connection.abort();
    this.connection = new AbortController();
    for (const id of this.streams.keys()) void this.close({ id });
  }

  greet: Answers['greet'] = async (hub) => {
    this.hangUp();
    this.parts.setUsers(usersSchema.parse(hub));
    return hub.sessions.filter((id) => !this.parts.news.shared(id));
  };

  follow: Answers['follow'] = (cursor) => this.parts.news.follow(cursor, this.connection.signal);

  run: Answers['run'] = async (command) => {
    const { db, journal } = this.parts.store;
    const key = `${command.verb} ${command.caller.traceId}`;
    const known = db.get<{ doc: string }>('SELECT doc FROM fleet_outcomes WHERE key = ?', key);
    if (known) return { ...JSON.parse(known.doc), seq: journal.last().seq };
    const outcome =
      this.running.get(key) ?? this.runOnce(key, command).finally(() => this.running.delete(key));
    this.running.set(key, outcome);
    return outcome;
  };

  open: Answers['open'] = async ({ id, stream: wanted }) => {
    const { engine, settings } = this.parts;
    streamSchema.parse(wanted);
    const session = this.reach(wanted.sessionId);
    if (wanted.name !== 'file' && !settings().fleet.sharesTerminal)
      throw new HeroError(
        'not_allowed',
        'Its machine keeps terminals and raw output to itself, since they are not redacted. HERO_FLEET_TERMINAL sets that there.',
      );
    if (this.streams.size >= MOST_STREAMS)
      throw new HeroError(
        'limit_reached',
        `A machine serves ${MOST_STREAMS} terminals and files at a time. Close one.`,
      );
    const { signal } = this.connection;
    const allowed: Stream =
      wanted.name === 'file' ? wanted : { ...wanted, caller: callerOf(wanted.caller, session) };
    const stream = await engine.open(allowed);
    this.streams.set(id, { stream, chunks: chunksOf(stream) });
    if (signal.aborted) await this.close({ id });
  };

  read: Answers['read'] = async ({ id }) => {
    const { value } = await this.opened(id).chunks.next();
    return { base64: value?.toString('base64') ?? '' };
  };

  write: Answers['write'] = async ({ id, base64 }) => {
    this.opened(id).stream.write(Buffer.from(base64, 'base64'));
  };

  close: Answers['close'] = async ({ id }) => {
    this.streams
      .get(id)
      ?.stream.on('error', () => {})
      .destroy();
    this.streams.delete(id);
  };

  discard: Answers['discard'] = async ({ sessionId, snapshot }) => {
    await this.parts.engine.report({ type: 'file', sessionId: this.reach(sessionId).id, snapshot });
  };

  private opened(id: string): { stream: Duplex; chunks: AsyncIterator<Buffer> } {
    const found = this.streams.get(id);
    if (!found) throw new HeroError('unavailable', 'The connection to its machine broke. Open it again.');
    return found;
  }

  /** `onlyEnds`: it is to be stopped, which needs no trust. */
  private reach(id: string, onlyEnds = false): Session {
    const session = this.parts.news.shared(id);
    if (!session) throw new HeroError('not_found', `Its machine has no session \`${id}\`.`);
    const refusal = !onlyEnds && refusalToHub(this.parts.settings(), session);
    if (refusal) throw new HeroError('not_allowed', refusal);
    return session;
  }

  private async runOnce(key: string, command: RemoteCommand): Promise<Outcome> {
    const { db, disk, journal, redact } = this.parts.store;
    const { file, ...reply } = await this.admit(command).catch((error: unknown) =>
      error instanceof HeroError ? { error: error.data, file: undefined } : Promise.reject(error),
    );
    // A file has been redacted as it was read.
    const doc = redactedJson('error' in reply ? reply : { reply }, redact);
    const outcome: Outcome = { ...JSON.parse(doc), seq: journal.last().seq };
    if (outcome.reply && file) outcome.reply.file = { ...file, name: redact(file.name) };
    else if (!disk.isFull && !VERBS.find(({ name }) => name === command.verb)?.readOnly) {
      db.transaction(() => {
        db.run('DELETE FROM fleet_outcomes WHERE at < ?', Date.now() - OUTCOME_MEMORY_MS);
        db.run('REPLACE INTO fleet_outcomes VALUES (?, ?, ?)', key, Date.now(), doc);
      });
    }
    return outcome;
  }

  private async admit({ verb, input, caller }: RemoteCommand): Promise<Reply> {
    const onSession = VERBS.find(({ name }) => name === verb)?.onSession;
    if (!onSession && verb !== 'start')
      throw new HeroError(
        'unsupported',
        `Its machine does not take \`${verb}\` from a hub. If the hub is newer, upgrade Hero there.`,
      );
    const session = onSession
      ? this.reach(namesSession.parse(input).session, verb === 'stop' || verb === 'end')
      : undefined;
    const mapped = callerOf(caller, session);
    // The engine would let in a guest whom the hub has invited.
    const { fleet, allowedUsers } = this.parts.settings();
    if (fleet.ownUsers && !allowedUsers.includes(mapped.actor.id))
      throw new HeroError(
        'not_allowed',
        'You are not allowed on this machine. Ask whoever runs it to add you to its `HERO_ALLOWED_USERS`.',
      );
    return this.parts.engine.run({ caller: mapped, verb, input });
  }
}

function callerOf(caller: Caller, session?: Session): Caller {
  const { via, id } = actorSchema.parse(caller.actor);
  return {
    ...caller,
    actor: { via, id: id === LOCAL_USER ? HUB_USER : id },
    sessionId: caller.sessionId === session?.id ? session?.id : undefined,
  };
}

async function* chunksOf(stream: Duplex): AsyncGenerator<Buffer> {
  for await (const bytes of stream)
    for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}
