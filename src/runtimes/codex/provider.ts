import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { z } from 'zod';
import { codexFolderOf } from '../../config/user-folders.js';
import { accessThrough, CLOUD_VARIABLES } from '../kit/provider.js';
import type { ProviderAccess } from '../kit/runtime.js';

const SYSTEM_CONFIG = '/etc/codex/config.toml';

/** By the name of a built-in provider. */
const CLOUDS: [RegExp, RegExp][] = [
  [/bedrock/, CLOUD_VARIABLES.aws],
  [/gcp|vertex/, CLOUD_VARIABLES.google],
];

const choiceSchema = z.object({ model_provider: z.string().optional() });
const configSchema = choiceSchema.extend({
  profiles: z.record(z.string(), choiceSchema).catch({}),
  model_providers: z
    .record(
      z.string(),
      z.object({
        env_key: z.string().optional(),
        env_http_headers: z.record(z.string(), z.string()).optional(),
      }),
    )
    .catch({}),
});

/**
 * Covers each provider in the user's config.toml and in their profiles, since the terminal can switch to any. A repo's
 * own config must not decide which of the operator's keys it gets.
 */
export async function providerAccess(environment: Record<string, string>): Promise<ProviderAccess> {
  const folder = codexFolderOf(environment);
  const own = (await readdir(folder).catch(() => [])).filter((name) => /(^|\.)config\.toml$/.test(name));
  const files = [SYSTEM_CONFIG, ...own.map((name) => join(folder, name))];
  const configs = (await Promise.all(files.map(readConfig))).flatMap(
    (each) => configSchema.safeParse(each).data ?? [],
  );

  const chosen = configs.flatMap((config) => [config, ...Object.values(config.profiles)]);
  const clouds = CLOUDS.flatMap(([name, variables]) =>
    chosen.some(({ model_provider: id = '' }) => name.test(id)) ? variables : [],
  );
  const named = configs
    .flatMap((config) => Object.values(config.model_providers))
    .flatMap(({ env_key: key = [], env_http_headers: headers = {} }) => [key, Object.values(headers)].flat())
    .filter((name) => environment[name]);

  const { names, secrets, files: credentials } = accessThrough(Object.entries(environment), clouds);
  return {
    names: [...new Set([...names, ...named])],
    secrets: [...secrets, ...named.flatMap((name) => environment[name] ?? [])],
    files: credentials,
  };
}

/** Nothing for a file that is missing or malformed, of which Codex itself tells the user. */
export function readConfig(file: string): Promise<unknown> {
  return readFile(file)
    .then((bytes) => parse(new TextDecoder().decode(bytes)))
    .catch(() => undefined);
}

/** Codex does not read the variable through which Hero and Claude Code get a company's CA. */
export function withExtraCa(env: Record<string, string>): Record<string, string> {
  const { NODE_EXTRA_CA_CERTS: extra, SSL_CERT_FILE: own } = env;
  return extra && !own ? { CODEX_CA_CERTIFICATE: extra, ...env } : env;
}
