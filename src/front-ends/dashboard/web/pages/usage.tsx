import type { VNode } from 'preact';
import { DAY_MS } from '../../../../domain/time.js';
import { costInWords, UNPRICED, type UsageReport, type UsageRow } from '../../../../domain/usage.js';
import { withQuery } from '../api.js';
import { Empty, Paragraph, Problem } from '../elements.js';
import { useData, useTitle } from '../hooks.js';
import { navigate, type PageProps } from '../navigation.js';

const SPANS = [7, 30, 90];

const tokensOf = (row?: UsageRow): number => (row ? row.inputTokens + row.outputTokens : 0);

export function Usage({ query }: PageProps): VNode {
  const days = SPANS.find((span) => `${span}` === query.days) ?? 30;
  const { data, error } = useData<UsageReport & { span: number }>(withQuery('usage', { days }), {
    restMs: 5000,
  });
  useTitle('Usage');
  return (
    <main id="main" class="page">
      <div class="heading">
        <div>
          <h1>Usage</h1>
          <p class="muted">As the agents report it.</p>
        </div>
        <select
          aria-label="How far back"
          class="span"
          value={days}
          onInput={({ currentTarget }) => navigate(`/usage?days=${currentTarget.value}`, { replace: true })}
        >
          {SPANS.map((span) => (
            <option key={span} value={span}>
              {span} days
            </option>
          ))}
        </select>
      </div>
      <Problem text={error} />
      {data?.days.length === 0 && <Empty title="No agent has reported any usage in this time" />}
      {data && data.days.length > 0 && (
        <>
          <section class="tiles halves" aria-label="By day">
            <DayChart name="Cost" report={data} sizeOf={(row) => row?.costUsd ?? 0} inWords={costInWords} />
            <DayChart
              name="Tokens"
              report={data}
              sizeOf={tokensOf}
              inWords={(row) => tokensOf(row).toLocaleString()}
            />
          </section>
          {data.days.some(({ unpricedTokens }) => unpricedTokens > 0) && (
            <Paragraph class="muted" text={UNPRICED} />
          )}
          <Table name="Repo" rows={data.repos.map((row) => [row.repo, row])} />
          <Table name="User" rows={data.users.map((row) => [row.name ?? row.user, row])} />
          <Table name="Day" rows={data.days.map((row): [string, UsageRow] => [row.day, row]).reverse()} />
        </>
      )}
    </main>
  );
}

interface ChartProps {
  name: string;
  report: UsageReport & { span: number };
  sizeOf(row?: UsageRow): number;
  inWords(row: UsageRow): string;
}

function DayChart({ name, report: { since, span, days }, sizeOf, inWords }: ChartProps): VNode {
  const most = Math.max(...days.map(sizeOf)) || 1;
  const all = Array.from({ length: span }, (_unused, index) =>
    new Date(Date.parse(since) + index * DAY_MS).toISOString().slice(0, 10),
  );
  return (
    <div class="card tile">
      <h2>{name}</h2>
      <p class="value">{inWords(sumOf(days))}</p>
      <div
        class="chart tall"
        role="img"
        aria-label={`${name} on each day. The table of days has the figures.`}
      >
        {all.map((day) => {
          const row = days.find((each) => each.day === day);
          return (
            <span
              key={day}
              class={sizeOf(row) > 0 ? 'some' : ''}
              title={`${day}: ${row ? inWords(row) : 'nothing'}`}
              style={{ height: `${(100 * sizeOf(row)) / most}%` }}
            />
          );
        })}
      </div>
      <p class="detail">{since} to today</p>
    </div>
  );
}

function sumOf(rows: UsageRow[]): UsageRow {
  const sum = (field: keyof UsageRow): number => rows.reduce((total, row) => total + (row[field] ?? 0), 0);
  const costUsd = rows.some((row) => row.costUsd !== undefined) ? sum('costUsd') : undefined;
  return {
    inputTokens: sum('inputTokens'),
    outputTokens: sum('outputTokens'),
    unpricedTokens: sum('unpricedTokens'),
    costUsd,
  };
}

function Table({ name, rows }: { name: string; rows: [string, UsageRow][] }): VNode {
  return (
    <section class="card" aria-label={`Each ${name.toLowerCase()}`}>
      <table class="figures">
        <thead>
          <tr>
            {[name, 'Tokens in', 'Out', 'Cost'].map((heading) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([label, row]) => (
            <tr key={label}>
              <td>{label}</td>
              <td>{row.inputTokens.toLocaleString()}</td>
              <td>{row.outputTokens.toLocaleString()}</td>
              <td>{costInWords(row)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
