import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { connect } from '../../src/store/database.js';
import { until } from '../support/until.js';

export const personalToml = (keys) =>
  stringify({ personal: { poll_interval_secs: 5, grace_secs: 0, ...keys } });

/** Edits the running daemon's hero.toml, and waits until it has been read. */
export async function configure(hero, keys) {
  const reloads = () => hero.log.split('Reloaded hero.toml').length;
  const before = reloads();
  writeFileSync(join(hero.cwd, 'hero.toml'), personalToml(keys));
  await until(
    () => `a reload:\n${hero.log}`,
    () => reloads() > before,
  );
}

export function deliveryOf(hero, { channel, ts }) {
  const db = connect(hero.paths.database, { readonly: true });
  const row = db.prepare('SELECT doc FROM personal_deliveries WHERE trail = ?').get(`slack:${channel}:${ts}`);
  db.close();
  return row && JSON.parse(row.doc);
}

/** Resolves with the message's delivery once it has that status. */
export function becomes(hero, message, status) {
  return until(
    () => `${status}, not ${JSON.stringify(deliveryOf(hero, message))}\n${hero.log.slice(-2000)}`,
    () => [deliveryOf(hero, message)].find((delivery) => delivery?.status === status),
    100_000,
  );
}
