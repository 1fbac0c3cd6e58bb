// A proxy's address may hold a password. Other users can read a unit or a plist, and cron logs its commands, so the
// proxy's variables go in a private file in Hero's home, which Node loads with `--env-file`.

import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'dotenv';
import writeFileAtomic from 'write-file-atomic';
import type { Environment } from '../../config/user-folders.js';
import { HeroError } from '../../domain/errors.js';

const NAMES = ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY'].flatMap((name) => [
  name,
  name.toLowerCase(),
]);

export function proxyFileOf(home: string): string {
  return join(home, 'service-proxy.env');
}

export function proxyVariables(env: Environment): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const name of NAMES) {
    const value = env[name];
    if (!value) continue;
    if (/\p{Cc}/u.test(value)) {
      throw new HeroError(
        'invalid_input',
        `${name} has a control character, which the service cannot keep. Remove it.`,
      );
    }
    // The file's format has no escapes, and in an address this means the same as the quote.
    variables[name] = value.replaceAll("'", '%27');
  }
  return variables;
}

/** With no variables there is no file. A cron line that names a missing one fails, and says so in its log. */
export async function saveProxies(file: string, variables: Record<string, string>): Promise<void> {
  const lines = Object.entries(variables).map(([name, value]) => `${name}='${value}'\n`);
  if (lines.length === 0) await rm(file, { force: true });
  else await writeFileAtomic(file, lines.join(''), { mode: 0o600 });
}

export async function savedProxyNames(file: string): Promise<string[]> {
  return Object.keys(parse(await readFile(file, 'utf8').catch(() => '')));
}
