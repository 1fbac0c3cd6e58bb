// Claude Code joins the lists in all its settings files, so Hero's own settings cannot take an entry back.

import { z } from 'zod';
import { HeroError } from '../../domain/errors.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { widensSandbox } from './profile.js';
import { readSettings, settingsFiles } from './user-settings.js';

/** With any of these a command could reach Hero's own files or sockets. */
const BREACHES = [
  'sandbox.excludedCommands',
  'sandbox.filesystem.allowRead',
  'sandbox.filesystem.allowWrite',
  'sandbox.network.allowUnixSockets',
  'sandbox.network.allowMachLookup',
  'sandbox.network.httpProxyPort',
  'sandbox.network.socksProxyPort',
  'sandbox.ripgrep',
];
const OPENINGS = ['sandbox.network.allowedDomains', 'permissions.additionalDirectories'];
/** These run outside the sandbox. The user's own are theirs to choose, but a repo's come with the repo. */
const PROGRAMS = [
  'hooks',
  'statusLine',
  'apiKeyHelper',
  'enableAllProjectMcpServers',
  'enabledMcpjsonServers',
  'env',
];

const tableSchema = z.record(z.string(), z.unknown());

/** Refuses settings that would break the walls, and tells the thread of those that move them. */
export async function checkWidenings({ env, session, repo, policy, report }: RuntimeContext): Promise<void> {
  if (!policy) return;
  const lines: string[] = [];

  for (const [index, file] of settingsFiles(env, session.cwd, repo.path).entries()) {
    const settings = await readSettings(tableSchema, file);
    const isSet = (key: string) => hasContent(valueAt(settings, key));

    const breach = BREACHES.find(isSet);
    if (breach) {
      throw new HeroError(
        'invalid_settings',
        `\`${breach}\` in ${file} would open the sandbox. Remove it, or have an admin start the session with \`--profile host\`.`,
      );
    }
    const rules = z.array(z.string()).catch([]).parse(valueAt(settings, 'permissions.allow'));
    const keys = [...OPENINGS, ...(index > 0 ? PROGRAMS : [])].filter(isSet);
    lines.push(...[...keys, ...rules.filter(widensSandbox)].map((what) => `${file}: ${what}`));
  }

  if (lines.length === 0) return;
  const text = "These Claude Code settings reach beyond Hero's sandbox, and are in force in this session.";
  report([{ kind: 'notice', level: 'warning', text, block: lines.join('\n') }]);
}

function valueAt(settings: unknown, key: string): unknown {
  return key.split('.').reduce((value, name) => tableSchema.safeParse(value).data?.[name], settings);
}

function hasContent(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length > 0 : Boolean(value);
}
