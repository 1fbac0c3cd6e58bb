// The clouds through which an agent can reach its model, and the variables that their SDKs read.

import { isAbsolute } from 'node:path';
import type { Settings } from '../../config/settings.js';
import type { ProviderAccess, Runtime } from './runtime.js';

export const CLOUD_VARIABLES = {
  aws: /^AWS_/,
  google: /^(GOOGLE_(APPLICATION_CREDENTIALS$|CLOUD_)|GCLOUD_|CLOUDSDK_|CLOUD_ML_REGION$|VERTEX_REGION_)/,
  azure: /^(AZURE_|IDENTITY_(ENDPOINT|HEADER)$|MSI_(ENDPOINT|SECRET)$)/,
};

const NAMES_FILE =
  /^(GOOGLE_APPLICATION_CREDENTIALS|CLOUDSDK_(CONFIG|AUTH_\w+_FILE\w*)|AWS_\w*(CREDENTIALS|CONFIG|TOKEN)_FILE|AZURE_(CONFIG_DIR|FEDERATED_TOKEN_FILE|CLIENT_CERTIFICATE_PATH)|CLAUDE_CODE_CLIENT_KEY)$/;
const NAMES_SECRET = /(KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PASSPHRASE|HEADERS?)$|_BEARER_TOKEN_/;

/** For those of `variables` whose names match. */
export function accessThrough(variables: [string, string][], patterns: RegExp[]): ProviderAccess {
  const used = variables.filter(([name]) => patterns.some((pattern) => pattern.test(name)));
  const isFile = ([name, value]: [string, string]): boolean => NAMES_FILE.test(name) && isAbsolute(value);
  return {
    names: [...new Set(used.map(([name]) => name))],
    secrets: used.filter((each) => NAMES_SECRET.test(each[0]) && !isFile(each)).map(([, value]) => value),
    // `/dev/null` is a common way to switch such a file off.
    files: used.flatMap((each) => (isFile(each) && !each[1].startsWith('/dev/') ? each[1] : [])),
  };
}

/** A runtime's access, and a pattern for all the variables that its program inherits. */
export async function providerOf(
  { providerEnv, providerAccess }: Runtime,
  { environment }: Pick<Settings, 'environment'>,
): Promise<ProviderAccess & { pattern?: RegExp }> {
  const access = (await providerAccess?.(environment)) ?? { names: [], secrets: [], files: [] };
  const exact = access.names.map((name) => `^${name.replace(/\W/g, '\\$&')}$`);
  const sources = [...(providerEnv ? [providerEnv.source] : []), ...exact];
  return { ...access, pattern: sources.length > 0 ? new RegExp(sources.join('|')) : undefined };
}
