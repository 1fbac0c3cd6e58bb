import { join } from 'node:path';
import { z } from 'zod';
import { claudeStateFileOf } from '../../config/user-folders.js';
import { mayAdd, type UserEntry } from '../kit/bridge-offer.js';
import type { RuntimeContext } from '../kit/runtime.js';
import { readSettings } from './user-settings.js';

const serversSchema = z
  .object({
    mcpServers: z.record(z.string(), z.unknown()).catch({}),
    disabledMcpServers: z.array(z.string()).catch([]),
    projects: z.record(z.string(), z.unknown()).catch({}),
  })
  .catch({ mcpServers: {}, disabledMcpServers: [], projects: {} });

/** The arguments that add the bridge to this launch alone. Claude Code still asks before each of its tools. */
export async function bridgeArguments({ bridge, env, session, repo }: RuntimeContext): Promise<string[]> {
  if (!bridge) return [];
  const { name, command, args } = bridge;
  const entryIn = (file: string, table: unknown): UserEntry => {
    const { mcpServers, disabledMcpServers } = serversSchema.parse(table);
    return { file, entry: mcpServers[name], disabled: disabledMcpServers.includes(name) };
  };

  const userFile = claudeStateFileOf(env);
  const projectFile = join(session.cwd, '.mcp.json');
  const user = await readSettings(serversSchema, userFile);
  const entries = [
    ...[user, user?.projects[repo.path], user?.projects[session.cwd]].map((each) => entryIn(userFile, each)),
    entryIn(projectFile, await readSettings(serversSchema, projectFile)),
  ];
  if (!mayAdd(bridge, entries)) return [];
  // With a space in place of the equals sign, the option would take the words after it too.
  return [`--mcp-config=${JSON.stringify({ mcpServers: { [name]: { command, args } } })}`];
}
