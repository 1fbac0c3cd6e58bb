import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';

const INSIDE = fileURLToPath(new URL('network-inside.mjs', import.meta.url));

/** These look like other machines', and are served inside the namespace, from which no packet can leave. */
export const REMOTE_ADDRESS = '11.0.0.5';
export const LINK_LOCAL_ADDRESS = '169.254.7.7';

const MEND = `ip route add local ${REMOTE_ADDRESS} dev lo`;
/** Without its local route, the address leads into a veth pair at whose other end nobody listens. */
const CUT = [
  '{ [ -e /proc/sys/net/ipv4/conf/void ] || ip link add name void type veth peer name sink; }',
  'ip link set dev void arp off up',
  'ip link set dev sink up',
  'ip address replace 192.0.2.1/32 dev void',
  `ip route replace ${REMOTE_ADDRESS} dev void`,
  `ip route del local ${REMOTE_ADDRESS} dev lo`,
].join(' && ');

/**
 * A network namespace for a daemon, with an /etc/hosts of its own. `names` maps each host to its address. Port 80 of
 * every address leads to `webPort` here, and each of `ports` on its loopback to the same port here. Linux only.
 */
export async function startNetwork({ names = {}, webPort, ports }) {
  const dir = mkdtempSync(join(tmpdir(), 'hero-net-'));
  const lines = Object.entries({ localhost: '127.0.0.1', ...names }).map(([name, at]) => `${at} ${name}\n`);
  writeFileSync(join(dir, 'hosts'), lines.join(''));

  const routes = [[80, webPort], ...ports.map((port) => [port, port])];
  const servers = routes.map(([inner, outer]) =>
    createServer({ allowHalfOpen: true }, (socket) => {
      const target = connect({ port: outer, host: '127.0.0.1', allowHalfOpen: true });
      pipeline(socket, target, () => {});
      pipeline(target, socket, () => {});
    }).listen(join(dir, `${inner}`)),
  );
  const script = `export PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && mount --bind "$0/hosts" /etc/hosts &&
    ip route add local ${REMOTE_ADDRESS} dev lo && ip route add local ${LINK_LOCAL_ADDRESS} dev lo && exec "$@"`;
  const flags = ['--user', '--map-current-user', '--keep-caps', '--net', '--mount'];
  const program = [process.execPath, INSIDE, dir, ...routes.map(([inner]) => `${inner}`)];
  const holder = spawn('unshare', [...flags, 'sh', '-c', script, dir, ...program], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const failure = once(holder, 'exit').then(() => new Error('Could not make a network namespace.'));
  const outcome = await Promise.race([once(holder.stdout, 'data'), failure]);
  if (outcome instanceof Error) throw outcome;

  return {
    /** The words to put before a command that is to run in it, in the folder `cwd`. */
    enter: (cwd) => [
      'nsenter',
      '-t',
      `${holder.pid}`,
      '-U',
      '-n',
      '-m',
      '--preserve-credentials',
      'env',
      '-C',
      cwd,
    ],
    /** From now on, or no longer, packets to `REMOTE_ADDRESS` vanish, and no connection is told. One call at a time. */
    async setCut(isCut) {
      holder.stdin.write(`${isCut ? CUT : MEND}\n`);
      const [answer] = await once(holder.stdout, 'data');
      if (`${answer}` !== 'done\n') throw new Error(`Could not change the namespace's routes: ${answer}`);
    },
    close() {
      holder.kill();
      for (const server of servers) server.close();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
