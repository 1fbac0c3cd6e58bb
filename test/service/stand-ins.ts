import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Programs named `systemctl` and `launchctl` that only record their calls. Put `bin` first on the PATH. */
export function managerStandIns(dir) {
  const bin = join(dir, 'managers');
  const [calls, broken] = ['calls', 'broken'].map((name) => join(bin, name));
  mkdirSync(bin);
  const script = `#!/bin/sh
echo "\${0##*/} $*" >>'${calls}'
[ ! -e '${broken}' ] || { echo 'Failed to connect to bus' >&2; exit 1; }
[ "$1" != print ] || echo 'state = running'
`;
  for (const name of ['systemctl', 'launchctl']) writeFileSync(join(bin, name), script, { mode: 0o755 });
  return {
    bin,
    calls: () => (existsSync(calls) ? readFileSync(calls, 'utf8').trim().split('\n') : []),
    break: () => writeFileSync(broken, ''),
  };
}
