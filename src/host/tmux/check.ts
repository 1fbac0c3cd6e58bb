import semver from 'semver';
import type { Environment } from '../../config/user-folders.js';
import { codeOf, messageOf } from '../../domain/errors.js';
import type { Finding } from '../../domain/finding.js';
import { INSTALL_TMUX, runProgram } from './client.js';

const subject = 'tmux';

/** Whether tmux is installed and new enough, going by `env.PATH`, and `ps` with it. */
export async function checkTmux(env: Environment): Promise<Finding> {
  let detail: string;
  try {
    detail = (await runProgram('tmux', ['-V'], env)).trim();
  } catch (error) {
    const why = codeOf(error) === 'ENOENT' ? 'is not installed' : `does not run: ${messageOf(error).trim()}`;
    return { level: 'problem', subject, detail: `tmux ${why}`, fix: `Run \`${INSTALL_TMUX}\`.` };
  }

  // A build from source may have no number.
  const version = semver.coerce(detail);
  if (version && semver.lt(version, '3.2.0')) {
    return { level: 'problem', subject, detail: `${detail} is too old`, fix: 'Install tmux 3.2 or later.' };
  }

  try {
    await runProgram('ps', ['-p', String(process.pid)], env);
  } catch {
    const fix = 'Run `sudo apt-get install procps`.';
    return {
      level: 'problem',
      subject,
      detail: '`ps` is missing, so sessions cannot be paused or stopped',
      fix,
    };
  }
  return { level: 'ok', subject, detail };
}
