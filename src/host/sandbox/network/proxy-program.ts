// A program: `proxy-program.js SESSION_DIR PORT_FILE DOMAINS_JSON`. It is the proxy of a sandbox that an agent builds
// for itself. It listens on the port in the file, or else on a free one, which it writes there.
import { readFile, rename, writeFile } from 'node:fs/promises';
import { portOf, startProxy } from './proxy.js';

const [dir = '', portFile = '', json = ''] = process.argv.slice(2);
const { listed, agent } = JSON.parse(json);
const known = Number(await readFile(portFile, 'utf8').catch(() => 0));
const server = await startProxy({ host: '127.0.0.1', port: known }, async () => {
  const { HostFilter } = await import('./hosts.js');
  return new HostFilter(dir, listed, { agent });
});
if (!known) {
  await writeFile(`${portFile}.new`, `${portOf(server)}`, { mode: 0o600 });
  await rename(`${portFile}.new`, portFile);
}
