import { execFile } from 'node:child_process';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { HERO_COMMAND, stablePath } from '../../config/installation.js';
import type { Environment } from '../../config/user-folders.js';
import { sha256 } from '../../domain/digest.js';
import { codeOf, HeroError, messageOf } from '../../domain/errors.js';
import { proxyFileOf, proxyVariables } from './proxy-file.js';

export const PASS_MINUTES = 5;
/** Longer than a manager waits for a hung daemon to stop. */
const TIMEOUT_MS = 90_000;

/** Besides `HERO_HOME` and `PATH`. None is a secret; the pass needs the last to find its units. */
const CARRIED = ['LANG', 'XDG_CONFIG_HOME'];
/** Paths of certificates, for Node and for the programs that Hero starts. Node reads them only at its launch. */
const CERTIFICATES = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'SSL_CERT_DIR'];

/** What any service manager has to know to run Hero. */
export interface Definition {
  /** Where the daemon looks for `.env` and `hero.toml`. */
  cwd: string;
  /** Node, its flags and Hero's script. */
  command: [node: string, ...words: string[]];
  env: Record<string, string>;
  /** These may hold a password, so they are not in `env`. Node reads them from `proxyFile`. */
  proxies: Record<string, string>;
  proxyFile: string;
  /** For managers that keep no log of their own. */
  logFile: string;
}

/** The service of one `HERO_HOME`, as one of the system's service managers runs it. */
export interface Manager {
  name: string;
  /** The daemon's file comes first. */
  paths: string[];
  /** Where to read the daemon's log, and what else a user should know. */
  advice(definition: Definition): string[];
  files(definition: Definition): { path: string; text: string }[];
  /** Starts the daemon and the schedule from the files as they now are. */
  load(): Promise<void>;
  /** Stops both, and leaves tmux running. */
  unload(): Promise<void>;
  /** Called once the files are gone. */
  forget?(): Promise<void>;
  restart(): Promise<void>;
  state(): Promise<{ active: boolean; scheduled: boolean }>;
}

export function defineService(home: string, cwd: string, env: Environment): Definition {
  // A relative entry would find programs in whatever folder a session works in.
  const path = [...new Set(env.PATH?.split(delimiter).filter(isAbsolute).map(stablePath))].join(delimiter);
  const carried = CARRIED.flatMap((name) => (env[name] ? [[name, env[name]]] : []));
  const certificates = CERTIFICATES.flatMap((name) => (env[name] ? [[name, resolve(cwd, env[name])]] : []));
  const proxies = proxyVariables(env);
  const proxyFile = proxyFileOf(home);
  const [node, hero] = HERO_COMMAND;
  const definition: Definition = {
    cwd,
    command: Object.keys(proxies).length > 0 ? [node, `--env-file=${proxyFile}`, hero] : [node, hero],
    env: { HERO_HOME: home, PATH: path, ...Object.fromEntries([...carried, ...certificates]) },
    proxies,
    proxyFile,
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

export async function control(program: string, args: string[], env: Environment): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { env, timeout: TIMEOUT_MS })).stdout;
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT') throw new HeroError('missing_program', `There is no ${program} here.`);
    const said = cause instanceof Error && 'stderr' in cause ? String(cause.stderr).trim() : '';
    const text = `\`${program} ${args.join(' ')}\` failed (${said || messageOf(cause).trim()}).`;
    throw new HeroError('unavailable', text, { cause });
  }
}
