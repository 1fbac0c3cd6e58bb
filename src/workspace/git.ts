import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const TIMEOUT_MS = 10_000;

/** The checked-out branch, or nothing outside a repo and on a detached head. Runs none of the repo's hooks. */
export async function currentBranch(cwd: string): Promise<string | undefined> {
  const args = ['symbolic-ref', '--quiet', '--short', 'HEAD'];
  const options = { cwd, timeout: TIMEOUT_MS, env: { PATH: process.env.PATH, HOME: process.env.HOME } };
  return promisify(execFile)('git', args, options).then(
    ({ stdout }) => stdout.trim(),
    () => undefined,
  );
}
