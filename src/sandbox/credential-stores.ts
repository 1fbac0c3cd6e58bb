import { join } from 'node:path';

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

/** Where programs usually keep their logins. */
export function credentialStores(home: string, env: Record<string, string>): string[] {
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

export function agentFolders(home: string, env: Record<string, string>): string[] {
  return [env.CLAUDE_CONFIG_DIR || join(home, '.claude'), env.CODEX_HOME || join(home, '.codex')];
}
