/** How a sequence of marks differs from the one that was due. Each list holds the marks at fault. */
export interface Comparison {
  due: number;
  lost: string[];
  /** Once for each extra copy. */
  repeated: string[];
  /** Those that came after one that should have followed them. */
  reordered: string[];
  /** Seen, and never due: a denied command that ran, for one. */
  unexpected: string[];
}

export const FLAWS = ['lost', 'repeated', 'reordered', 'unexpected'] as const;

/** `excused` marks belong to inputs that were reported uncertain or cut short. They may be missing, and nothing else. */
export function compare(due: string[], seen: string[], excused = new Set<string>()): Comparison {
  const places = new Map(due.map((mark, place) => [mark, place]));
  const result: Comparison = { due: due.length, lost: [], repeated: [], reordered: [], unexpected: [] };
  const met = new Set<string>();
  let previous = -1;

  for (const mark of seen) {
    const place = places.get(mark);
    if (place === undefined) result.unexpected.push(mark);
    else if (met.has(mark)) result.repeated.push(mark);
    else {
      if (place < previous) result.reordered.push(mark);
      previous = place;
      met.add(mark);
    }
  }
  result.lost = due.filter((mark) => !met.has(mark) && !excused.has(mark));
  return result;
}

/** For marks that are due in no order. */
export function compareUnordered(due: string[], seen: string[], excused?: Set<string>): Comparison {
  return { ...compare(due, seen, excused), reordered: [] };
}

/** Leaves out the marks of tasks whose output the thread has said that it may show again. */
export function withoutReplays(seen: string[], taskIds: string[]): string[] {
  const ids = new Set(taskIds);
  return seen.filter((mark) => !ids.has(/^\w+-(\w+-\d+)/.exec(mark)?.[1]));
}

/** Leaves out the first place where `seen` has these marks in a row. */
export function withoutRun(seen: string[], run: string[]): string[] {
  const start = seen.findIndex((_mark, place) => run.every((mark, offset) => seen[place + offset] === mark));
  return start === -1 ? seen : seen.toSpliced(start, run.length);
}

/** The tasks that were under way between two times. One that a later task had overtaken by then was lost before. */
export function underWay<Task extends { sentAt: number; doneAt?: number }>(
  tasks: Task[],
  from: number,
  to: number,
): Task[] {
  const lastDone = tasks.findLastIndex(({ doneAt = Infinity }) => doneAt < from);
  return tasks.filter(
    ({ sentAt, doneAt }, index) => sentAt <= to && (doneAt ? doneAt >= from : index > lastDone),
  );
}

export interface Findings {
  /** By what was compared, such as "shell: lines in the thread". */
  comparisons: Record<string, Comparison>;
  inputs: number;
  /** Reported uncertain, with no incident to account for it. */
  uncertain: number;
  /** Left unfinished by an incident that the thread told of. */
  excused: number;
  /** Whatever else went wrong, in words. */
  problems: string[];
}

const UNCERTAIN_SHARE = 0.01;
const MARKS_SHOWN = 8;

/** Empty if the promise was kept. */
export function failuresOf({ comparisons, inputs, uncertain, problems }: Findings): string[] {
  const failures = Object.entries(comparisons).flatMap(([subject, comparison]) =>
    FLAWS.filter((flaw) => comparison[flaw].length > 0).map((flaw) => {
      const marks = comparison[flaw];
      return `${subject}: ${marks.length} ${flaw}: ${marks.slice(0, MARKS_SHOWN).join(' ')}`;
    }),
  );
  if (uncertain > 0 && uncertain >= inputs * UNCERTAIN_SHARE) {
    failures.push(`${uncertain} of ${inputs} inputs were reported uncertain, which is not under 1%`);
  }
  return [...failures, ...problems];
}
