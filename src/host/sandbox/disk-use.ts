import { execFile } from 'node:child_process';

/** The megabytes that these folders take up. Links are not followed, and a missing folder counts as empty. */
export function megabytesIn(folders: string[]): Promise<number> {
  return new Promise((resolve) => {
    // `du` fails when a file goes away under it, and still prints its totals.
    execFile('du', ['-sk', ...folders], { timeout: 60_000 }, (_error, stdout) => {
      const kilobytes = stdout.split('\n').map((line) => Number.parseInt(line, 10) || 0);
      resolve(kilobytes.reduce((sum, each) => sum + each, 0) / 1024);
    });
  });
}
