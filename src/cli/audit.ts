import { type Command, InvalidArgumentError } from 'commander';
import ms, { type StringValue } from 'ms';
import { z } from 'zod';
import { entryInWords } from '../api/describe.js';
import { actorIdOf } from '../domain/actor.js';
import { HeroError } from '../domain/errors.js';
import { type AuditEntry, EVENT_KINDS, type JournalQuery, kindsNamed } from '../domain/events.js';
import { verifyChain } from '../engine/journal/verify.js';
import type { Store } from '../engine/store.js';
import { storedSession, withStore } from './stored.js';

interface Filters {
  session?: string;
  user?: string;
  kind?: string[];
  trail?: string;
  since?: number;
  until?: number;
  limit?: number;
  json?: boolean;
}

export function registerAudit(program: Command): void {
  const audit = program
    .command('audit')
    .description('List the journal: each input, dispatch, approval and Slack call, with its time and actor')
    .option('--session <id>')
    .option('--user <id>', 'a Slack member id, or "local"')
    .option('--kind <kinds>', 'such as "input,slack.sent"', kindsOf)
    .option('--trail <trail>', 'all that followed from one input')
    .option('--since <time>', 'a date, or an age such as 2h', timeOf)
    .option('--until <time>', 'the same', timeOf)
    .option('--limit <n>', 'only the newest n', countOf)
    .option('--json', 'print JSON')
    .action((filters: Filters) => withStore((store) => list(store, filters)));

  audit
    .command('verify')
    .description('Check the hash chain, and name the first entry that was altered, removed or reordered')
    .option('--head <hash>', "also require this hash, as a session's closing message gives it")
    .option('--json', 'print JSON')
    .action(({ head }: { head?: string }) => withStore((store) => verify(store, head, audit.opts().json)));
}

async function list(
  store: Store,
  { session, user, kind, trail, limit, json, ...rest }: Filters,
): Promise<void> {
  const query: JournalQuery = {
    ...rest,
    sessionId: session && storedSession(store, session).id,
    actor: user && actorIdOf(user),
    kinds: kind,
    traceId: trail,
  };
  const entries = limit
    ? store.journal.readAudit({ ...query, limit, newestFirst: true }).reverse()
    : store.journal.scanAudit(query);
  let count = 0;
  for await (const entry of entries) {
    const opening = count++ === 0 ? '[\n' : ',\n';
    process.stdout.write(json ? opening + JSON.stringify(flat(entry)) : `${line(entry)}\n`);
  }
  if (json) console.log(count === 0 ? '[]' : '\n]');
}

function flat({ at, sessionId, traceId, event, ...rest }: AuditEntry): object {
  return {
    ...rest,
    trail: traceId,
    time: new Date(at).toISOString(),
    session: sessionId,
    kind: event.kind,
    event,
  };
}

function line(entry: AuditEntry): string {
  const { seq, at, sessionId = '-', actor, event, traceId } = entry;
  const cells = [
    `${seq}`.padStart(6),
    new Date(at).toISOString(),
    sessionId.padEnd(6),
    `${actor.via}:${actor.id}`.padEnd(18),
  ];
  return [...cells, event.kind.padEnd(16), entryInWords(entry), traceId ? `[${traceId}]` : '']
    .join('  ')
    .trimEnd();
}

async function verify(store: Store, head: string | undefined, json: boolean): Promise<void> {
  const verdict = await verifyChain(store);
  if (json) console.log(JSON.stringify(verdict, null, 2));
  if (!verdict.intact)
    throw new HeroError('storage', `Entry ${verdict.seq} was ${verdict.fault}. ${verdict.detail}`);
  if (head && !store.journal.hasHash(head.toLowerCase())) {
    throw new HeroError(
      'storage',
      `No entry has the hash ${head}. If you copied it whole, the journal was rewritten.`,
    );
  }
  const pruned = verdict.pruned > 0 ? `, ${verdict.pruned} of them without their text after retention` : '';
  if (!json) console.log(`The chain is intact: ${verdict.entries} entries${pruned}. Head: ${verdict.head}`);
}

function kindsOf(text: string): string[] {
  return text
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean)
    .flatMap((word) => {
      const kinds = kindsNamed(word);
      if (kinds.length === 0) throw new InvalidArgumentError(`Choose from: ${EVENT_KINDS.join(', ')}.`);
      return kinds;
    });
}

function timeOf(text: string): number {
  const age = /^[\d.]+ ?[a-z]+$/i.test(text) ? ms(text as StringValue) : undefined;
  const time = age === undefined ? /^\d{4}-\d\d-\d\d/.test(text) && Date.parse(text) : Date.now() - age;
  if (!time)
    throw new InvalidArgumentError(
      'Give a date such as 2026-03-01 or 2026-03-01T14:00, or an age such as 2h.',
    );
  return time;
}

function countOf(text: string): number {
  const count = z.coerce.number().int().positive().safeParse(text);
  if (!count.success) throw new InvalidArgumentError('Give a whole number above 0.');
  return count.data;
}
