import { execFile } from 'node:child_process';
import { delimiter, dirname } from 'node:path';

/** Long enough to compile SQLite twice on a busy machine. */
const COMMAND_LIMIT_MS = 20 * 60_000;

/** Without the checkout's own tools, which `npm run` puts first. */
export const PATH = [dirname(process.execPath), ...process.env.PATH.split(delimiter)]
  .filter((folder) => !folder.endsWith('node_modules/.bin'))
  .join(delimiter);

/** From Node 22 on, an install must succeed with no compiler. */
const noCompiler = process.versions.node.startsWith('20.') ? {} : { CC: 'false', CXX: 'false' };

/** Resolves with what the program printed. Rejects, with all that it said, if it fails. */
export function output(program, args, options = {}) {
  const env = { ...process.env, ...noCompiler, PATH };
  return new Promise((resolve, reject) => {
    execFile(
      program,
      args,
      { env, timeout: COMMAND_LIMIT_MS, maxBuffer: 2 ** 26, ...options },
      (error, stdout) => (error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout)),
    );
  });
}
