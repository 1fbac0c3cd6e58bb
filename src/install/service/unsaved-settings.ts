import { join } from 'node:path';
import { fileLayer } from '../../config/environment.js';
import { loadSettings } from '../../config/load.js';
import type { Environment } from '../../config/user-folders.js';
import { VARIABLE_NAMES } from '../../config/variables.js';
import { sessionEnvironment } from '../../policy/environment.js';
import { RUNTIMES } from '../../runtimes/registry.js';
import type { Definition } from './definition.js';

/**
 * The names of the variables that Hero takes from `env` now, and that the service will not find in a file.
 * Throws if the settings are wrong.
 */
export async function unsavedSettings(
  { cwd, env: carried }: Definition,
  env: Environment,
): Promise<string[]> {
  const settings = await loadSettings({ env, cwd, runtimes: [...RUNTIMES.keys()] });
  const layers = await Promise.all([settings.paths.home, cwd].map((dir) => fileLayer(join(dir, '.env'), [])));
  const saved: Environment = Object.assign({}, ...layers.map(({ values }) => values), carried);

  const forAnySession = sessionEnvironment(settings);
  const forAgents = [...RUNTIMES.values()]
    .flatMap(({ providerEnv }) => Object.keys(sessionEnvironment(settings, providerEnv)))
    .filter((name) => !(name in forAnySession));
  const used = new Set([...VARIABLE_NAMES, ...settings.passEnv, ...forAgents]);
  return [...used].filter((name) => env[name] && env[name] !== saved[name]);
}
