import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

const inPackage = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const VERSION: string = createRequire(import.meta.url)('../../package.json').version;

/** When Hero is a project's dependency, npm puts the packages that Hero loads beside it. */
const enclosingModules = /^.*?\/node_modules(?=\/)/.exec(inPackage(''))?.[0];

/** Hero's own code. It runs outside the sandbox, so no session may change it. */
export const INSTALLATION = enclosingModules
  ? [enclosingModules]
  : ['bin', 'dist', 'node_modules'].map(inPackage);

/**
 * Homebrew deletes `Cellar/<formula>/<version>` after an upgrade, and points `opt/<formula>` at the new version.
 * Gives the path through that link if there is one, and any other path as it is.
 */
export function stablePath(path: string): string {
  const linked = path.replace(/\/Cellar\/([^/]+)\/[^/]+(?=\/)/, '/opt/$1');
  return linked !== path && existsSync(linked) ? linked : path;
}

/** The Node that runs Hero. Services, hooks and the running daemon go on using this path after Node is upgraded. */
export const NODE = stablePath(process.execPath);

/** These keep a Node process that only passes bytes along as small as it can be. */
const LEAN = ['--max-semi-space-size=1', '--v8-pool-size=1', '--no-opt', '--no-warnings'];

/** The command that runs one of Hero's modules as a program. `path` is relative to `dist`. */
export function programCommand(path: string): string[] {
  return [NODE, ...LEAN, inPackage(`dist/${path}`)];
}

/** Runs this Hero. Both paths are absolute, because whoever runs it may not share the user's PATH. */
export const HERO_COMMAND: [node: string, script: string] = [NODE, inPackage('bin/hero.js')];
