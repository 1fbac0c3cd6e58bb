import { join, resolve } from 'node:path';
import { z } from 'zod';
import {
  claudeStateFileOf,
  codexFolderOf,
  configHomeOf,
  type Environment,
  homeOf,
} from '../../config/user-folders.js';
import { type Fields, type Format, JSON_FORMAT, JSONC_FORMAT, TOML_FORMAT } from './formats.js';

export interface Launch {
  command: string;
  args: string[];
}

/** Where one agent harness keeps its MCP servers, and how it writes one. */
export interface Harness {
  format: Format;
  /** The files that it reads. The first that has Hero's entry is used, else the first that exists, else the last. */
  files(env: Environment): string[];
  /** The table of servers in this file's content. */
  servers(content: unknown): string[];
  /** Only how to start the server: nothing here may grant access or skip an approval. */
  fields(launch: Launch): Fields;
  /** Folders for which the user has switched a server off. */
  disabledIn?(content: unknown, name: string): string[];
}

const claudeProjects = z.object({
  projects: z.record(z.string(), z.object({ disabledMcpServers: z.array(z.string()).catch([]) })),
});
/** OpenCode 2 keeps its servers one level further down. In version 1, that could only be a server named `servers`. */
const openCodeTwo = z.object({ mcp: z.object({ servers: z.record(z.string(), z.object({})) }) });

export const HARNESSES: Record<string, Harness> = {
  claude: {
    format: JSON_FORMAT,
    files: (env) => [resolve(claudeStateFileOf(env))],
    servers: () => ['mcpServers'],
    fields: (launch) => ({ type: 'stdio', ...launch }),
    disabledIn: (content, name) =>
      Object.entries(claudeProjects.safeParse(content).data?.projects ?? {})
        .filter(([, project]) => project.disabledMcpServers.includes(name))
        .map(([folder]) => folder),
  },
  codex: {
    format: TOML_FORMAT,
    files: (env) => [resolve(codexFolderOf(env), 'config.toml')],
    servers: () => ['mcp_servers'],
    fields: (launch) => ({ ...launch }),
  },
  cursor: {
    format: JSONC_FORMAT,
    files: (env) => jsonOrJsonc(env.CURSOR_CONFIG_DIR || join(homeOf(env), '.cursor'), 'mcp'),
    servers: () => ['mcpServers'],
    fields: (launch) => ({ ...launch }),
  },
  opencode: {
    format: JSONC_FORMAT,
    files(env) {
      if (env.OPENCODE_CONFIG) return [resolve(env.OPENCODE_CONFIG)];
      return jsonOrJsonc(env.OPENCODE_CONFIG_DIR || join(configHomeOf(env), 'opencode'), 'opencode');
    },
    servers: (content) => (openCodeTwo.safeParse(content).success ? ['mcp', 'servers'] : ['mcp']),
    fields: ({ command, args }) => ({ type: 'local', command: [command, ...args] }),
  },
};

function jsonOrJsonc(folder: string, name: string): string[] {
  return [resolve(folder, `${name}.jsonc`), resolve(folder, `${name}.json`)];
}
