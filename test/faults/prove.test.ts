import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  compare,
  compareUnordered,
  failuresOf,
  underWay,
  withoutReplays,
  withoutRun,
} from '../../scripts/prove/judge.js';
import { marksIn } from '../../scripts/prove/tasks.js';

const root = fileURLToPath(new URL('../..', import.meta.url));

function prove(...args) {
  return new Promise((resolve) => {
    const command = ['scripts/run.js', 'scripts/prove/main.ts', ...args];
    execFile(process.execPath, command, { cwd: root }, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

async function passingRun(...args) {
  const { code, stdout, stderr } = await prove('--seed', '1', '--json', ...args);
  expect(stdout, stderr).not.toBe('');
  const result = JSON.parse(stdout);
  expect(result.failures, result.keptIn).toEqual([]);
  expect(code).toBe(0);
  return result;
}

test('a short run of kills, Slack faults and each kind of incident keeps the promise', async () => {
  const kinds = process.platform === 'linux' ? 10 : 9;
  const result = await passingRun('--kills', '8', '--faults', '6', '--incidents', `${kinds}`);

  expect(result.kills.total).toBe(8);
  expect(result.faults.total).toBe(6);
  expect(Object.keys(result.incidents.counts)).toHaveLength(kinds);
  for (const runtime of ['shell', 'claude', 'codex']) {
    expect(result.comparisons[`${runtime}: lines in messages`].due).toBeGreaterThan(0);
  }
  expect(result.comparisons['shipping: commits pushed'].due).toBeGreaterThan(0);
  expect(result.comparisons['schedules: commands run'].due).toBeGreaterThan(0);
}, 600_000);

test.runIf(process.platform === 'linux')(
  'a short run on three other machines, with each fault of those, NATS and the network, costs nothing',
  async () => {
    const result = await passingRun('--machines', '3', '--kills', '3', '--faults', '3', '--incidents', '6');

    expect(result.kills.total).toBe(3);
    expect(Object.keys(result.incidents.counts)).toHaveLength(6);
    expect(result.excused).toBe(0);
    for (const runtime of ['shell', 'claude', 'codex'])
      expect(result.comparisons[`${runtime}: lines in messages`].due).toBeGreaterThan(0);
    expect(result.comparisons['schedules: commands run'].due).toBeGreaterThan(0);
  },
  600_000,
);

test('a crash at a sample of the steps of a reply, an approval and an upload costs nothing', async () => {
  const scenarios = ['shell-reply', 'claude-approval', 'upload'];
  const { crashPoints, excused } = await passingRun('--exhaustive', ...scenarios, '--stride', '19');

  for (const scenario of scenarios) expect(Object.keys(crashPoints.counts).join()).toContain(scenario);
  expect(excused).toBe(0);
}, 400_000);

test('a count that is not a whole number is refused', async () => {
  const { code, stderr } = await prove('--kills', 'many');
  expect(code).toBe(1);
  expect(stderr).toContain('Give a whole number');
});

test.each([
  [['--machines', '5'], 'at most 4'],
  [['--only', 'killed NATS'], 'a run with --machines'],
])('%j is refused', async (args, why) => {
  const { code, stderr } = await prove(...args);
  expect(code).toBe(1);
  expect(stderr).toContain(why);
});

describe('the judge', () => {
  const due = ['line-shell-1.1;', 'line-shell-1.2;', 'line-shell-2.1;'];
  const [first, second, third] = due;
  const verdict = (lines, excused = []) => {
    const comparison = compare(due, marksIn(lines.join('\n'), 'line'), new Set(excused));
    return failuresOf({ comparisons: { thread: comparison }, inputs: 2, uncertain: 0, problems: [] });
  };

  test('passes a thread that holds each line once, in order, among other text', () => {
    expect(verdict(['```', first, second, '```', '✓ Done', third])).toEqual([]);
  });

  test('notices a lost line, and one that was cut short', () => {
    expect(verdict([first, third])).toEqual([`thread: 1 lost: ${second}`]);
    expect(verdict([first, second, third.slice(0, -1)])).toEqual([`thread: 1 lost: ${third}`]);
  });

  test('notices a repeated line', () => {
    expect(verdict([first, second, third, first])).toEqual([`thread: 1 repeated: ${first}`]);
  });

  test('notices a reordered line', () => {
    expect(verdict([first, third, second])).toEqual([`thread: 1 reordered: ${second}`]);
  });

  test('lets schedules run in any order, but each only once', () => {
    expect(compareUnordered(due, [third, first, third])).toEqual({
      due: 3,
      lost: [second],
      repeated: [third],
      reordered: [],
      unexpected: [],
    });
  });

  test('notices what was never due, as a denied command that ran', () => {
    expect(verdict([...due, 'line-shell-3.1;'])).toEqual(['thread: 1 unexpected: line-shell-3.1;']);
  });

  test('lets an uncertain input be missing, but not be there twice', () => {
    expect(verdict([first, second], [third])).toEqual([]);
    expect(verdict([...due, third], [third])).toEqual([`thread: 1 repeated: ${third}`]);
  });

  test('lets only the output of the tasks that were replayed be there twice', () => {
    expect(withoutReplays([...due, ...due, 'line-shell-12.1;'], ['shell-1'])).toEqual([
      third,
      third,
      'line-shell-12.1;',
    ]);
  });

  test('leaves out what a screen showed once, and nothing else of its post', () => {
    expect(withoutRun([first, ...due, ...due], [second, third])).toEqual([first, first, ...due]);
    expect(withoutRun(due, [first, third])).toEqual(due);
    expect(withoutRun(due, [])).toEqual(due);
  });

  test('lets an incident excuse the work that it met, and not what was lost before it', () => {
    const [lost, done, met, cutShort, later] = [
      { sentAt: 1 },
      { sentAt: 2, doneAt: 3 },
      { sentAt: 4, doneAt: 11 },
      { sentAt: 5 },
      { sentAt: 21 },
    ];
    expect(underWay([lost, done, met, cutShort, later], 10, 20)).toEqual([met, cutShort]);
  });

  test('fails a run in which 1% of inputs are uncertain', () => {
    const failures = (inputs) => failuresOf({ comparisons: {}, inputs, uncertain: 1, problems: [] });
    expect(failures(100)).toHaveLength(1);
    expect(failures(101)).toEqual([]);
  });

  test('passes no sequence but the one that was due', () => {
    const property = fc.property(fc.array(fc.constantFrom(...due), { maxLength: 5 }), (seen) => {
      expect(verdict(seen).length === 0).toBe(seen.join() === due.join());
    });
    fc.assert(property, { seed: 4, numRuns: 500 });
  });
});
