// To install from a git URL, npm clones to a temporary folder, runs a second npm there, and unpacks what that built.
// npm 11 passes `--global` on to the second, which then replaces the folder being installed with a link to the clone.
//
// Other packages must not be unpacking into that folder meanwhile. npm unpacks a package that bundles a dependency
// before all others, which is the only reason for `bundleDependencies` in package.json.
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

/** Whether the second npm runs this script. */
export function isGitStaging() {
  return Boolean(process.env._PACOTE_NO_PREPARE_);
}

/** Puts the folder back. Otherwise Hero is unpacked into the clone, and deleted with it. */
export function removeStagingLink(clone) {
  const { npm_config_global_prefix: prefix = '', npm_package_name: name = '' } = process.env;
  const target = join(prefix, 'lib', 'node_modules', name);
  if (!lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink()) return;
  if (!existsSync(target) || realpathSync(target) !== realpathSync(clone)) return;

  unlinkSync(target);
  mkdirSync(target);
}
