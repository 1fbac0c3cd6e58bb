import { delimiter } from 'node:path';
import type { Settings } from '../config/settings.js';
import type { Profile } from '../domain/session.js';

/** What any program needs to find its files, its language and the network. */
const ORDINARY =
  /^(HOME|USER|LOGNAME|SHELL|PATH|LANG|LANGUAGE|LC_\w+|TZ|TMPDIR|EDITOR|VISUAL|ZDOTDIR|XDG_(CONFIG|DATA|CACHE|STATE)_HOME|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS)$/;

/** The SSH agent signs with the operator's keys, so only a session without a sandbox is told where it is. */
const UNCONFINED_ONLY = 'SSH_AUTH_SOCK';

/** No setting passes these on. */
export const HERO_SECRETS = /^(SLACK_\w*(TOKEN|SECRET)|GITHUB_TOKEN)$/;

/** What `npm start` puts on the PATH for its own script. */
const NPM_FOLDER = /node_modules\/\.bin$|node-gyp-bin$/;

/** The part of the daemon's environment that a session inherits. */
export function sessionEnvironment(
  { environment, passEnv }: Pick<Settings, 'environment' | 'passEnv'>,
  providerEnv?: RegExp,
  profile?: Profile,
): Record<string, string> {
  const isOrdinary = (name: string): boolean =>
    ORDINARY.test(name) || (profile === 'host' && name === UNCONFINED_ONLY);
  const passes = (name: string): boolean =>
    !HERO_SECRETS.test(name) && (isOrdinary(name) || passEnv.includes(name) || !!providerEnv?.test(name));
  const env = Object.fromEntries(Object.entries(environment).filter(([name]) => passes(name)));

  const folders = (env.PATH ?? '/usr/local/bin:/usr/bin:/bin').split(delimiter);
  // npm's folders end with its node-gyp-bin. What follows is the user's own PATH.
  const npmEnd = folders.findLastIndex((folder) => folder.endsWith('node-gyp-bin'));
  env.PATH = folders.filter((folder, index) => index > npmEnd || !NPM_FOLDER.test(folder)).join(delimiter);

  // A service manager sets no locale, and without one a shell mangles all but ASCII.
  env.LANG ??= process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8';
  return env;
}
