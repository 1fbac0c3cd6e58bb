import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { z } from 'zod';
import { codexFolderOf } from '../../config/user-folders.js';
import { mayAdd, type UserEntry } from '../kit/bridge-offer.js';
import type { RuntimeContext } from '../kit/runtime.js';

/** Codex's own limit is too short for a busy machine. */
const START_SECONDS = 60;
/** Codex 0.177 begins a turn without the tools of a server that is still starting, and a first prompt comes at once. */
const FIRST_TURN_GRACE_MS = 15_000;

const configSchema = z.object({
  mcp_servers: z.record(z.string(), z.looseObject({ enabled: z.boolean().optional() })),
});

/** The arguments that add the bridge to this app-server alone. Codex asks before each tool that is not read-only. */
export async function bridgeArguments({ bridge, env, session }: RuntimeContext): Promise<string[]> {
  if (!bridge) return [];
  const folders = [codexFolderOf(env), join(session.cwd, '.codex')];
  const entries = folders.map((folder) => entryIn(join(folder, 'config.toml'), bridge.name));
  if (!mayAdd(bridge, await Promise.all(entries))) return [];

  const { name, command, args, callSeconds } = bridge;
  const server = { command, args, startup_timeout_sec: START_SECONDS, tool_timeout_sec: callSeconds };
  const settings = Object.entries(server).map(
    ([key, value]) => `mcp_servers.${name}.${key}=${JSON.stringify(value)}`,
  );
  return [...settings, `mcp_optional_startup_grace_ms=${FIRST_TURN_GRACE_MS}`].flatMap((each) => [
    '-c',
    each,
  ]);
}

async function entryIn(file: string, name: string): Promise<UserEntry> {
  // Codex itself tells the user about a file that it cannot read.
  const config = await readFile(file)
    .then((bytes) => parse(new TextDecoder().decode(bytes)))
    .catch(() => undefined);
  const entry = configSchema.safeParse(config).data?.mcp_servers[name];
  return { file, entry, disabled: entry?.enabled === false };
}
