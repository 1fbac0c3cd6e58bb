// `codex login status` knows nothing of custom providers, so a short-lived app-server is asked.

import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import type { Finding } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { HERO_SECRETS } from '../../policy/environment.js';
import { CLIENT_NAME } from './connection.js';

const TIMEOUT_MS = 30_000;

const CALLS = [
  { id: 0, method: 'initialize', params: { clientInfo: { name: CLIENT_NAME, version: '1' } } },
  { id: 1, method: 'account/read', params: { refreshToken: false } },
  { id: 2, method: 'config/read', params: {} },
];

const replySchema = z.object({ id: z.number(), result: z.unknown().optional() });
const accountSchema = z.object({
  account: z.object({ type: z.string() }).nullish(),
  requiresOpenaiAuth: z.boolean(),
});
const configSchema = z.object({
  config: z.object({
    model_provider: z.string().nullish(),
    model_providers: z.record(z.string(), z.object({ env_key: z.string().nullish() })).nullish(),
  }),
});

export async function checkLogin(env: Record<string, string>): Promise<Finding> {
  const subject = 'codex login';
  const results = await askServer(env);
  const login = accountSchema.safeParse(results[1]).data;
  const config = configSchema.safeParse(results[2]).data?.config;
  if (!login || !config) {
    const detail = 'Codex did not say whether it is signed in.';
    return { level: 'warning', subject, detail, fix: 'Run `codex` to see why.' };
  }

  const provider = config.model_provider ?? 'openai';
  const key = config.model_providers?.[provider]?.env_key;
  if (key && !env[key]) {
    const detail = `Codex's provider \`${provider}\` takes its key from \`${key}\`, which Hero does not have.`;
    const fix = HERO_SECRETS.test(key)
      ? 'Hero passes that variable to no session. Give the key another name, in `env_key` and in .env.'
      : `Put \`${key}\` in Hero's .env, and restart it.`;
    return { level: 'problem', subject, detail, fix };
  }
  if (login.requiresOpenaiAuth && !login.account) {
    const fix = "Run `codex login` as Hero's user. For an API key, pipe it to `codex login --with-api-key`.";
    return { level: 'problem', subject, detail: 'Codex is not signed in.', fix };
  }
  const detail = login.requiresOpenaiAuth
    ? `signed in (${login.account?.type})`
    : `set to use ${provider}, whose credentials only a prompt can try`;
  return { level: 'ok', subject, detail };
}

/** The results of `CALLS`, as far as they came. The root folder has no project settings. */
async function askServer(env: Record<string, string>): Promise<unknown[]> {
  const server = spawn('codex', ['app-server', '-c', 'features.plugins=false'], {
    cwd: '/',
    env,
    stdio: ['pipe', 'pipe', 'ignore'],
    timeout: TIMEOUT_MS,
  });
  server.on('error', () => {});
  server.stdin.on('error', () => {});

  const results: unknown[] = [];
  const askNext = (): void => {
    const call = CALLS[results.length];
    // It exits at the end of its input.
    if (call) server.stdin.write(`${JSON.stringify(call)}\n`);
    else server.stdin.end();
  };
  askNext();
  for await (const line of createInterface({ input: server.stdout })) {
    const reply = parseJson(replySchema, line);
    if (reply?.id !== results.length) continue;
    results.push(reply.result);
    askNext();
  }
  return results;
}
