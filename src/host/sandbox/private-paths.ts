import { realpath } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import type { Settings } from '../../config/settings.js';
import { type Environment, homeOf } from '../../config/user-folders.js';
import { isWithin } from '../../domain/folders.js';

const IN_HOME = [
  '.ssh',
  '.aws',
  '.azure',
  '.kube',
  '.docker',
  '.gnupg',
  '.netrc',
  '.npmrc',
  '.pypirc',
  '.pgpass',
  '.git-credentials',
  '.password-store',
  '.vault-token',
  '.cargo/credentials.toml',
  '.terraform.d/credentials.tfrc.json',
  '.claude.json',
  'Library/Keychains',
];
const IN_CONFIG = ['gcloud', 'gh', 'glab-cli', 'git/credentials', 'op'];
const IN_DATA = ['keyrings', 'kwalletd', 'opencode/auth.json'];

const NAMES_FILE =
  /^(GOOGLE_APPLICATION_CREDENTIALS|CLOUDSDK_(CONFIG|AUTH_\w+_FILE\w*)|AWS_\w*(CREDENTIALS|CONFIG|TOKEN)_FILE|AZURE_(CONFIG_DIR|FEDERATED_TOKEN_FILE|CLIENT_CERTIFICATE_PATH)|CLAUDE_CODE_CLIENT_KEY)$/;

/** Whether a variable points a cloud's SDK at its login. */
export function namesLoginFile([name, value]: [string, string]): boolean {
  return NAMES_FILE.test(name) && isAbsolute(value);
}

/** `/dev/null` is a common way to switch such a file off. */
export function loginFiles(variables: [string, string][]): string[] {
  return variables.filter(namesLoginFile).flatMap(([, path]) => (path.startsWith('/dev/') ? [] : path));
}

/** Where programs usually keep their logins. */
export function credentialStores(env: Environment): string[] {
  const home = homeOf(env);
  const under = (folders: (string | undefined)[], names: string[]) =>
    folders.flatMap((folder) => (folder ? names.map((name) => join(folder, name)) : []));

  return [
    ...under([home], IN_HOME),
    ...under([join(home, '.config'), env.XDG_CONFIG_HOME], IN_CONFIG),
    ...under([join(home, '.local', 'share'), env.XDG_DATA_HOME], IN_DATA),
    ...under(
      [join(home, '.claude'), env.CLAUDE_CONFIG_DIR],
      ['.credentials.json', '.claude.json', 'backups'],
    ),
    ...under([join(home, '.codex'), env.CODEX_HOME], ['auth.json', '.credentials.json']),
  ];
}

/** The real paths in a workspace that never leave it: Hero's own settings and state, and the user's logins. */
export async function privatePaths(
  cwd: string,
  { paths, files, environment }: Pick<Settings, 'paths' | 'files' | 'environment'>,
): Promise<string[]> {
  const logins = [...credentialStores(environment), ...loginFiles(Object.entries(environment))];
  const named = [paths.home, ...files.env, ...files.toml, ...logins];
  const real = await Promise.all(named.map((path) => realpath(path).catch(() => path)));
  return real.filter((path) => isWithin(path, cwd));
}
