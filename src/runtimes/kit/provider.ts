// The clouds through which an agent can reach its model, and the variables that their SDKs read.

import type { Settings } from '../../config/settings.js';
import { escapeRegExp } from '../../domain/text.js';
import { loginFiles, namesLoginFile } from '../../host/sandbox/private-paths.js';
import type { ProviderAccess, Runtime } from './runtime.js';

export const CLOUD_VARIABLES = {
  aws: /^AWS_/,
  google: /^(GOOGLE_(APPLICATION_CREDENTIALS$|CLOUD_)|GCLOUD_|CLOUDSDK_|CLOUD_ML_REGION$|VERTEX_REGION_)/,
  azure: /^(AZURE_|IDENTITY_(ENDPOINT|HEADER)$|MSI_(ENDPOINT|SECRET)$)/,
};

const NAMES_SECRET = /(KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PASSPHRASE|HEADERS?)$|_BEARER_TOKEN_/;

/** For those of `variables` whose names match. */
export function accessThrough(variables: [string, string][], patterns: RegExp[]): ProviderAccess {
  const used = variables.filter(([name]) => patterns.some((pattern) => pattern.test(name)));
  return {
    names: [...new Set(used.map(([name]) => name))],
    secrets: used
      .filter((each) => NAMES_SECRET.test(each[0]) && !namesLoginFile(each))
      .map(([, value]) => value),
    files: loginFiles(used),
  };
}

/** A runtime's access, and a pattern for all the variables that its program inherits. */
export async function providerOf(
  { providerEnv, providerAccess }: Runtime,
  { environment }: Pick<Settings, 'environment'>,
): Promise<ProviderAccess & { pattern?: RegExp }> {
  const access = (await providerAccess?.(environment)) ?? { names: [], secrets: [], files: [] };
  const exact = access.names.map((name) => `^${escapeRegExp(name)}$`);
  const sources = [...(providerEnv ? [providerEnv.source] : []), ...exact];
  return { ...access, pattern: sources.length > 0 ? new RegExp(sources.join('|')) : undefined };
}
