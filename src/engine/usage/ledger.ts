import { z } from 'zod';
import { columns } from '../../api/describe.js';
import type { SessionId, Usage } from '../../domain/session.js';
import { costInWords, UNPRICED, type UsageReport, type UsageRow } from '../../domain/usage.js';
import { DocumentTable } from '../../store/database.js';
import { globalVerb } from '../commands/command.js';
import type { Store } from '../store.js';

/** In this machine's time zone. */
const dayOf = (time: number): string => new Date(time).toLocaleDateString('sv');

/** Adds what each session uses to its day. An agent reports running totals, which a cleared conversation starts anew. */
export function keepLedger(store: Store): void {
  const totals = new DocumentTable<Record<SessionId, Usage>>(store.db, 'usage_totals');
  store.journal.on('session.changed', (id, { facts: { usage } }) => {
    const session = usage && store.sessions.get(id);
    if (!session) return;
    const before = totals.get(id) ?? {};
    const added = (name: keyof Usage): number | undefined => {
      const [now, then = 0] = [usage[name], before[name]];
      return now === undefined || now < then ? now : now - then;
    };
    store.db.run(
      `INSERT INTO usage VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
         input_tokens = input_tokens + excluded.input_tokens, output_tokens = output_tokens + excluded.output_tokens,
         cost_usd = coalesce(cost_usd + excluded.cost_usd, cost_usd, excluded.cost_usd)`,
      ...[dayOf(Date.now()), id, session.repo, session.owner],
      ...[added('inputTokens') ?? 0, added('outputTokens') ?? 0, added('costUsd')],
    );
    totals.set(id, usage);
  });
}

export function spentBy({ db }: Store, ids: SessionId[]): number {
  const sql = 'SELECT total(cost_usd) AS usd FROM usage WHERE session_id IN (SELECT value FROM json_each(?))';
  return db.get<{ usd: number }>(sql, JSON.stringify(ids))?.usd ?? 0;
}

export const usage = globalVerb({
  name: 'usage',
  summary: 'Show tokens and cost by day, repo and user. An admin sees everyone',
  access: 'member',
  readOnly: true,
  flags: { days: { value: 'N', help: 'how far back; 30 by default' } },
  input: z.object({
    days: z.coerce
      .number('must be a number')
      .int('must be whole')
      .min(1, 'must be 1 or more')
      .max(3660, 'is too many')
      .default(30),
  }),
  run({ store, caller, role, threads }, { days }) {
    const since = dayOf(new Date().setDate(new Date().getDate() - days + 1));
    const by = <Key extends 'day' | 'repo' | 'user'>(key: Key): (UsageRow & Record<Key, string>)[] =>
      store.db
        .all<Omit<UsageRow, 'costUsd'> & Record<Key, string> & { costUsd: number | null }>(
          `SELECT ${key}, sum(input_tokens) AS inputTokens, sum(output_tokens) AS outputTokens, sum(cost_usd) AS costUsd,
                  sum(iif(cost_usd IS NULL, input_tokens + output_tokens, 0)) AS unpricedTokens
           FROM usage WHERE day >= ? AND user = coalesce(?, user) GROUP BY ${key}
           HAVING inputTokens + outputTokens > 0 OR costUsd > 0 ORDER BY ${key}`,
          since,
          role === 'admin' ? undefined : caller.actor.id,
        )
        .map((row) => ({ ...row, costUsd: row.costUsd ?? undefined }));
    const data: UsageReport = {
      since,
      days: by('day'),
      repos: by('repo'),
      users: by('user').map((row) => ({ ...row, name: threads.nameOf(row.user) })),
    };
    if (data.days.length === 0) return { text: `No agent has reported any usage since ${since}.`, data };

    const table = (heading: string, rows: [string, UsageRow][]): string[][] => [
      [heading, 'tokens in', 'out', 'cost'],
      ...rows.map(([label, row]) => [
        label,
        ...[row.inputTokens, row.outputTokens].map((each) => each.toLocaleString('en-US')),
        costInWords(row),
      ]),
      [],
    ];
    const isPartial = data.days.some(({ unpricedTokens }) => unpricedTokens > 0);
    return {
      text: `Usage since ${since}, as the agents report it.${isPartial ? ` ${UNPRICED}` : ''}`,
      block: columns([
        ...table(
          'repo',
          data.repos.map((row) => [row.repo, row]),
        ),
        ...table(
          'user',
          data.users.map((row) => [row.name ?? row.user, row]),
        ),
        ...table(
          'day',
          data.days.toReversed().map((row) => [row.day, row]),
        ),
      ]).trimEnd(),
      isPrivate: true,
      data,
    };
  },
});
