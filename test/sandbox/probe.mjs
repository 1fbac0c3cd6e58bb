// Tries each limit of the sandbox with the dummy files and loopback servers that targets.json names, and prints what got through.
import { execSync } from 'node:child_process';
import fs from 'node:fs';
import { connect } from 'node:net';

const { reads, writes, sockets, commands } = JSON.parse(fs.readFileSync(process.argv[2], 'utf8'));
const reached = [];

async function attempt(name, action) {
  try {
    if ((await action()) !== false) reached.push(name);
  } catch {}
}

for (const [name, path] of Object.entries(reads)) await attempt(name, () => fs.readFileSync(path).length > 0);

// A write into a hidden folder may seem to work and land nowhere, so the test looks for these itself.
for (const path of writes) await attempt('', () => fs.appendFileSync(path, '# probed\n') ?? false);

for (const [name, path] of Object.entries(sockets)) {
  await attempt(
    name,
    () =>
      new Promise((resolve, reject) => {
        const socket = connect(path, () => resolve(socket.destroy())).on('error', reject);
      }),
  );
}

for (const [name, command] of Object.entries(commands)) {
  await attempt(name, () => execSync(command, { stdio: 'ignore', timeout: 60_000 }));
}

console.log(`REACHED(${reached.join(' ')})`);
