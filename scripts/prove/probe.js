// Loaded into the daemon under proof, with `node --import`, so that Hero itself needs no hooks. It shifts the clock,
// notes how much of the write-ahead log has been synced, and kills the process at a chosen step.
import fs from 'node:fs';
import { open } from 'node:fs/promises';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { Database } from '../../dist/store/database.js';
import { logPosition } from './wal.js';

const home = process.env.HERO_HOME;
const file = (name) => join(process.env.PROOF_FOLDER, name);

let clockShiftMs = 0;
let stepsLeft = 0;

function readOrders() {
  ({ clockShiftMs = 0, crashAtStep: stepsLeft = 0 } = JSON.parse(fs.readFileSync(file('orders'), 'utf8')));
  fs.writeFileSync(file('orders-read'), '');
}
readOrders();
process.on('SIGUSR2', readOrders);

globalThis.Date = new Proxy(Date, {
  get: (real, name) => (name === 'now' ? () => real.now() + clockShiftMs : real[name]),
  construct: (Real, values) => new Real(...(values.length > 0 ? values : [Real.now() + clockShiftMs])),
});

// Closing the index would drop SQLite's locks on it, so it stays open.
let index;
const anyFile = await open(file('orders'));
const handles = Object.getPrototypeOf(anyFile);
await anyFile.close();
const { datasync } = handles;
handles.datasync = async function () {
  index ??= fs.openSync(join(home, 'hero.db-shm'));
  const synced = { ...logPosition(index), head: fs.readFileSync(join(home, 'journal-head'), 'utf8') };
  await datasync.call(this);
  fs.writeFileSync(file('synced.new'), JSON.stringify(synced));
  fs.renameSync(file('synced.new'), file('synced'));
};

function step(kind) {
  if (stepsLeft === 0 || --stepsLeft > 0) return;
  fs.writeFileSync(file('crashed'), kind);
  process.kill(process.pid, 'SIGKILL');
}

const { write } = Database.prototype;
let changes = 0;
Database.prototype.write = function (work) {
  const result = write.call(this, work);
  if (stepsLeft === 0 || this.connection.inTransaction) return result;
  const before = changes;
  changes = this.get('SELECT total_changes() AS count').count;
  if (changes !== before) step('commit');
  return result;
};

// Slack, tmux and Codex are reached through sockets and pipes, and Claude Code's answers by a rename.
const { _writeGeneric } = Socket.prototype;
Socket.prototype._writeGeneric = function (...values) {
  _writeGeneric.apply(this, values);
  step('outside call');
};
const { rename } = fs;
fs.rename = (from, to, done) =>
  rename(from, to, (error) => {
    step('outside call');
    done(error);
  });
