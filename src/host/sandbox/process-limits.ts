import which from 'which';
import type { Limits } from '../../config/settings.js';

const MB = 1024 * 1024;

/** The limits hold for each process, and children inherit them. macOS has no `prlimit`, and gets none. */
export async function limiterOf(limits: Limits, env: Record<string, string>): Promise<string[]> {
  const prlimit = await which('prlimit', { path: env.PATH, nothrow: true });
  if (!prlimit) return [];

  const words = [prlimit];
  // Not `--as`: JavaScript engines reserve far more address space than they use.
  if (limits.memoryMb > 0) words.push(`--data=${limits.memoryMb * MB}`);
  // The soft limit's signal makes a shell say why the process ended. The hard one kills what ignores it.
  if (limits.cpuSeconds > 0) words.push(`--cpu=${limits.cpuSeconds}:${limits.cpuSeconds + 5}`);
  return words.length > 1 ? [...words, '--'] : [];
}
