import type { PassReport } from './pass-context.js';

/** What a pass did, one line for each kind of thing. Its problems are told apart from this. */
export function deedsInWords(report: PassReport): string[] {
  const lists: [string, string[]][] = [
    ['Found without a terminal', report.lost],
    ['Removed the leftover panes of', report.strays],
    ['Stopped as idle', report.stopped],
    ['Ended as long stopped', report.ended],
    ['Archived', report.archived],
    ['Kept worktrees that may hold work', report.keptWorktrees],
    ['Removed the files and transcript of', report.purged],
  ];
  const lines = lists.filter(([, ids]) => ids.length > 0).map(([what, ids]) => `${what}: ${ids.join(', ')}`);
  if (report.prunedEntries > 0) lines.push(`Journal entries whose text was removed: ${report.prunedEntries}`);
  return lines;
}

export function reportInWords(report: PassReport): string {
  return deedsInWords(report).join('\n') || (report.problems.length > 0 ? '' : 'Nothing to do.');
}
