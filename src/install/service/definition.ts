import { delimiter, isAbsolute, join } from 'node:path';
import { HERO_COMMAND } from '../../config/installation.js';
import type { Environment } from '../../config/user-folders.js';
import { sha256 } from '../../domain/digest.js';
import { HeroError } from '../../domain/errors.js';

export const PASS_MINUTES = 5;

/** Besides `HERO_HOME` and `PATH`. None is a secret; the pass needs the last to find its units. */
const CARRIED = ['LANG', 'XDG_CONFIG_HOME'];

/** What any service manager has to know to run Hero. */
export interface Definition {
  /** Where the daemon looks for `.env` and `hero.toml`. */
  cwd: string;
  /** Node and Hero's script. */
  command: [node: string, hero: string];
  env: Record<string, string>;
  /** For managers that keep no log of their own. */
  logFile: string;
}

export function defineService(home: string, cwd: string, env: Environment): Definition {
  // A relative entry would find programs in whatever folder a session works in.
  const path = [...new Set(env.PATH?.split(delimiter).filter(isAbsolute))].join(delimiter);
  const carried = CARRIED.flatMap((name) => (env[name] ? [[name, env[name]]] : []));
  const definition: Definition = {
    cwd,
    command: HERO_COMMAND,
    env: { HERO_HOME: home, PATH: path, ...Object.fromEntries(carried) },
    logFile: join(home, 'service.log'),
  };

  const odd = [cwd, ...definition.command, ...Object.values(definition.env)].find((text) =>
    /\p{Cc}/u.test(text),
  );
  if (odd) {
    const text = `${JSON.stringify(odd)} has a control character, which a service file cannot hold. Rename it.`;
    throw new HeroError('invalid_input', text);
  }
  return definition;
}

/** Keeps the services of different `HERO_HOME`s apart. */
export function homeTag(home: string): string {
  return sha256(home).slice(0, 8);
}
