import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stringify } from 'smol-toml';

const AGENTS_BIN = fileURLToPath(new URL('../agents/node_modules/.bin', import.meta.url));

/** The oldest `claude` that Hero accepts. The file has this name on every system. */
export const OLDEST_CLAUDE = fileURLToPath(
  new URL('../agents/node_modules/claude-code-oldest/bin/claude.exe', import.meta.url),
);

interface Options {
  /** Becomes HOME. */
  dir: string;
  model: { url: string; key: string };
  /** Folders that both CLIs trust already. */
  trust?: string[];
}

/** Writes a HOME in which both CLIs start with no dialog, and returns their whole environment. */
export function agentHome({ dir, model, trust = [] }: Options): Record<string, string> {
  if (!existsSync(join(AGENTS_BIN, 'codex'))) {
    throw new Error('The agent CLIs are not installed. Run `npm ci` in test/agents.');
  }
  const trusted = (entry) => Object.fromEntries(trust.map((folder) => [folder, entry]));

  mkdirSync(join(dir, '.claude'), { recursive: true });
  writeFileSync(
    join(dir, '.claude.json'),
    JSON.stringify({
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: [model.key.slice(-20)], rejected: [] },
      projects: trusted({ hasTrustDialogAccepted: true }),
    }),
  );

  mkdirSync(join(dir, '.codex'), { recursive: true });
  writeFileSync(
    join(dir, '.codex', 'config.toml'),
    `${stringify({
      model_provider: 'scripted',
      check_for_update_on_startup: false,
      analytics: { enabled: false },
      feedback: { enabled: false },
      suppress_unstable_features_warning: true,
      // Codex offers its model these two tools only to users who switch them on.
      features: {
        default_mode_request_user_input: true,
        request_permissions_tool: true,
        plugins: false,
        apps: false,
      },
      model_providers: {
        scripted: {
          name: 'Scripted',
          base_url: `${model.url}/v1`,
          env_key: 'OPENAI_API_KEY',
          wire_api: 'responses',
          request_max_retries: 0,
          stream_max_retries: 0,
        },
      },
      projects: trusted({ trust_level: 'trusted' }),
    })}\n`,
  );

  const system = ['/opt/homebrew/bin', '/usr/local/bin', '/usr/bin', '/bin', '/usr/sbin', '/sbin'];
  return {
    HOME: dir,
    // HERO_TEST_AGENTS names a folder with another release of either CLI, for trying the tests on it.
    PATH: [process.env.HERO_TEST_AGENTS ?? [], AGENTS_BIN, dirname(process.execPath), ...system]
      .flat()
      .join(':'),
    SHELL: '/bin/bash',
    LANG: process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8',
    ANTHROPIC_API_KEY: model.key,
    ANTHROPIC_BASE_URL: model.url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
    CLAUDE_CODE_MAX_RETRIES: '1',
    DISABLE_AUTOUPDATER: '1',
    OPENAI_API_KEY: model.key,
  };
}
