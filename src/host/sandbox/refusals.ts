import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

/** Where a session's network proxy lists the hosts that it turned away. The session itself cannot reach it. */
export function refusalsFile(dir: string): string {
  return join(dir, 'refused-hosts');
}

export async function refusedHosts(dir: string): Promise<string[]> {
  const text = await readFile(refusalsFile(dir), 'utf8').catch(() => '');
  return text.split('\n').filter((host) => /^[\w.:-]{1,253}$/.test(host));
}
