import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { programCommand } from '../../config/installation.js';
import type { Environment } from '../../config/user-folders.js';
import { HeroError, messageOf } from '../../domain/errors.js';
import { shorten } from '../../domain/text.js';
import type { ServerAddress } from '../sandbox/network/relay.js';

const NAMES = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  'google-chrome-stable',
  '/Applications/Chromium.app/Contents/MacOS/Chromium',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];
const INSTALL =
  process.platform === 'darwin' ? 'brew install --cask google-chrome' : 'sudo apt-get install chromium';
const PROXY_VARIABLE = /^(https?|no)_proxy$/i;

const TIMEOUT_MS = 45_000;
const MOST_BYTES = 40_000_000;

export interface PageRequest {
  executable: string;
  server: ServerAddress;
  /** Begins with a slash. */
  path: string;
  device: 'phone' | 'desktop';
  /** The session's private folder, whose rules say which other hosts the page reaches, and the repo's own list. */
  sessionDir: string;
  domains: string[];
}

export interface PageResult {
  png: string;
  status?: number;
  /** From the console. They are the page's own words. */
  errors: string[];
}

export async function findBrowser(env: Environment): Promise<string> {
  for (const name of env.CHROME_BIN ? [env.CHROME_BIN] : NAMES) {
    const path = await which(name, { path: env.PATH, nothrow: true });
    if (path) return path;
  }
  throw new HeroError(
    'missing_program',
    `A screenshot takes Chrome or Chromium, and Hero found neither. Run \`${INSTALL}\` on its machine, or set \`CHROME_BIN\` to the browser's path.`,
  );
}

/** Opens the page in a fresh profile. The browser is driven from a process of its own, which has no secret of Hero's. */
export async function capturePage(request: PageRequest, env: Environment): Promise<PageResult> {
  const [node = '', ...args] = programCommand('host/browser/capture.js');
  const home = await mkdtemp(join(tmpdir(), 'hero-page-'));
  const proxies = Object.entries(env).filter(([name]) => PROXY_VARIABLE.test(name));
  try {
    const { stdout } = await promisify(execFile)(node, [...args, JSON.stringify(request)], {
      env: { ...Object.fromEntries(proxies), PATH: env.PATH, LANG: env.LANG, HOME: home, TMPDIR: home },
      timeout: TIMEOUT_MS,
      maxBuffer: MOST_BYTES,
    });
    return JSON.parse(stdout);
  } catch (cause) {
    const said = cause instanceof Object && 'stderr' in cause ? `${cause.stderr}`.trim() : messageOf(cause);
    const why = shorten(said, 400) || 'it took too long';
    throw new HeroError('unavailable', `The browser could not take the picture: ${why}`, { cause });
  } finally {
    await rm(home, { recursive: true, force: true, maxRetries: 3 });
  }
}
