// What would work in the terminal that installs the service, and not in the service.

import { fileLayer } from '../../config/environment.js';
import { loadSettings } from '../../config/load.js';
import type { Settings } from '../../config/settings.js';
import type { Environment } from '../../config/user-folders.js';
import { VARIABLE_NAMES } from '../../config/variables.js';
import { sessionEnvironment } from '../../policy/environment.js';
import { providerOf } from '../../runtimes/kit/provider.js';
import { RUNTIME_NAMES, RUNTIMES } from '../../runtimes/registry.js';
import type { Definition } from './definition.js';
import { protectedFolderWarning } from './protected-folders.js';
import { savedProxyNames } from './proxy-file.js';

/** Sentences for the user. They name variables, and never give a value. Throws if the settings are wrong. */
export async function serviceWarnings(
  definition: Definition,
  manager: string,
  env: Environment,
): Promise<string[]> {
  const { cwd, proxyFile } = definition;
  const settings = await loadSettings({ env, cwd, ...RUNTIME_NAMES });
  const layers = await Promise.all(settings.files.env.toReversed().map((file) => fileLayer(file, [])));
  const inFiles: Environment = Object.assign({}, ...layers.map(({ values }) => values));
  const carried = { ...definition.env, ...definition.proxies };
  const warnings: string[] = [];

  const unsaved = (await usedNames(settings)).filter(
    (name) => env[name] && !(name in carried) && env[name] !== inFiles[name],
  );
  if (unsaved.length > 0) {
    warnings.push(
      `The service will not get these, which are set only in this environment: ${unsaved.join(', ')}.`,
      `Put them in the .env of ${cwd}, then run this again.`,
    );
  }

  if (inFiles.NODE_EXTRA_CA_CERTS && !env.NODE_EXTRA_CA_CERTS) {
    warnings.push(
      'NODE_EXTRA_CA_CERTS is set only in a .env, and Node reads it before Hero reads that file. Export it, then run this again.',
    );
  }

  const dropped = (await savedProxyNames(proxyFile)).filter((name) => !(name in carried || name in inFiles));
  if (dropped.length > 0) {
    warnings.push(
      `The service had ${dropped.join(', ')}, which this environment lacks, and will now run without. To keep a proxy, export it and run this again.`,
    );
  }

  // launchd gives each job the system's agent. Elsewhere its socket may change with each login.
  if (env.SSH_AUTH_SOCK && !inFiles.SSH_AUTH_SOCK && manager !== 'launchd') {
    warnings.push(
      'The service does not keep SSH_AUTH_SOCK. If pushes need your SSH agent, give the agent a socket that lasts, and name that in the .env.',
    );
  }

  if (manager === 'launchd' || process.platform === 'darwin') {
    const repos = settings.repos.map(({ path }) => path);
    warnings.push(...protectedFolderWarning(definition, [settings.paths.home, ...repos], env));
  }
  return warnings;
}

/** The variables that Hero reads, or hands to sessions on purpose. */
async function usedNames(settings: Settings): Promise<string[]> {
  const forAnySession = sessionEnvironment(settings);
  const providers = await Promise.all([...RUNTIMES.values()].map((runtime) => providerOf(runtime, settings)));
  const forAgents = providers
    .flatMap(({ pattern }) => Object.keys(sessionEnvironment(settings, pattern)))
    .filter((name) => !(name in forAnySession));
  return [...new Set([...VARIABLE_NAMES, ...settings.passEnv, ...forAgents])];
}
