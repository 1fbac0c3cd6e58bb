import { FLAWS } from './judge.js';
import type { Result } from './proof.js';

const listed = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .sort(([, a], [, b]) => b - a)
    .map(([kind, times]) => `${times} ${kind}`)
    .join(', ');

const row = (subject: string, cells: (string | number)[]): string =>
  subject.padEnd(40) + cells.map((cell) => String(cell).padStart(11)).join('');

export function report(result: Result): string {
  const { kills, faults, incidents, crashPoints, failures } = result;
  const verdict =
    failures.length === 0
      ? ['PASSED: nothing ran twice or unapproved, and nothing is missing that Hero did not tell of.']
      : [
          'FAILED',
          ...failures.map((failure) => `  ${failure}`),
          `The threads and logs are in ${result.keptIn}`,
        ];
  return [
    `Seed ${result.seed}, ${result.seconds} s`,
    `Kills: ${kills.total} (${listed(kills.counts)})`,
    `Kills while an input was being handed over: ${result.killsInHandOver}`,
    `Slack faults that hit: ${faults.total} (${listed(faults.counts)})`,
    `Incidents: ${incidents.total} (${listed(incidents.counts)}); frames of the WAL lost: ${result.lostFrames}`,
    `Crashes at chosen steps: ${crashPoints.total} (${listed(crashPoints.counts)})`,
    `Users: ${listed(result.habits)}`,
    `Inputs: ${result.inputs}, of which ${result.excused} cut short by an incident, and ${result.uncertain} otherwise uncertain`,
    '',
    row('', ['due', ...FLAWS]),
    ...Object.entries(result.comparisons).map(([subject, comparison]) =>
      row(subject, [comparison.due, ...FLAWS.map((flaw) => comparison[flaw].length)]),
    ),
    '',
    ...verdict,
  ].join('\n');
}
