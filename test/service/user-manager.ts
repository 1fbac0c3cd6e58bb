import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { until } from '../support/until.js';

const SYSTEMD = ['/usr/lib/systemd/systemd', '/lib/systemd/systemd'].find(existsSync);

/** The folder of this process's control group, if this user may make groups in it and move processes to them. */
export function writableControlGroup() {
  if (process.platform !== 'linux') return undefined;
  const mount = /^\S+ (\S+) cgroup2 /m.exec(readFileSync('/proc/mounts', 'utf8'))?.[1];
  const own = /^0::(.*)$/m.exec(readFileSync('/proc/self/cgroup', 'utf8'))?.[1];
  try {
    const folder = join(mount, own);
    for (const path of [folder, join(folder, 'cgroup.procs')]) accessSync(path, constants.W_OK);
    return folder;
  } catch {
    return undefined;
  }
}

/**
 * A real `systemd --user` for the `HOME` in `env`. It has a new control group, which its cgroup namespace shows as the
 * root, and a /run of its own. Neither it nor its `systemctl` can reach a manager that the machine has.
 */
export async function startUserManager(dir, { HOME, PATH }) {
  const parent = writableControlGroup();
  if (!parent) throw new Error('systemd needs a cgroup v2 group that this user can write in.');
  const group = mkdtempSync(join(parent, 'hero-test-'));
  const env = { HOME, PATH, XDG_RUNTIME_DIR: join(dir, 'run') };
  mkdirSync(env.XDG_RUNTIME_DIR, { mode: 0o700 });

  const isRoot = process.getuid() === 0;
  const namespaces = [
    '--cgroup',
    '--mount',
    ...(isRoot ? [] : ['--user', '--map-current-user', '--keep-caps']),
  ];
  // A user manager starts only if /run says that systemd booted the machine. bubblewrap refuses a user with capabilities.
  const inside = `mount -t tmpfs none /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup &&
    mount -t tmpfs none /run && mkdir -p /run/systemd/system &&
    exec setpriv --inh-caps=-all --ambient-caps=-all ${SYSTEMD} --user --log-target=console`;
  const enter = 'echo $$ >"$0/cgroup.procs" && exec "$@"';
  const manager = spawn('sh', ['-c', enter, group, 'unshare', ...namespaces, 'sh', '-c', inside], {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(manager, 'exit');
  let log = '';
  manager.stderr.on('data', (text) => {
    log += text;
  });

  const systemctl = async (...args) =>
    (await promisify(execFile)('systemctl', ['--user', ...args], { env })).stdout.trim();

  async function close() {
    // The group holds only what this manager started.
    writeFileSync(join(group, 'cgroup.kill'), '1');
    await exited;
    await until('the group to empty', () =>
      readFileSync(join(group, 'cgroup.events'), 'utf8').includes('populated 0'),
    );
    removeGroup(group);
    // systemd leaves a folder there that even its owner may not open.
    await promisify(execFile)('chmod', ['-R', 'u+rwX', env.XDG_RUNTIME_DIR]);
  }

  await until(
    () => `systemd to start:\n${log}`,
    () => {
      if (manager.exitCode !== null) throw new Error(`systemd exited:\n${log}`);
      return systemctl('is-active', 'default.target').catch(() => undefined);
    },
  ).catch(async (error) => {
    await close();
    throw error;
  });
  return { env, systemctl, close };
}

function removeGroup(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isDirectory()) removeGroup(join(folder, entry.name));
  rmdirSync(folder);
}
