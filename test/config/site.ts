import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { loadSettings } from '../../src/config/load.js';
import { scratch } from '../support/scratch.js';

/** A user's home with a working folder, Hero's home and two repos, `src/api` and `src/web`, and these files in it. */
export function site(files = {}, variables = {}) {
  const root = scratch();
  const at = (path) => join(root, path);
  const write = (path, content) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  };
  for (const folder of ['work', 'src/api', 'src/web']) mkdirSync(at(folder), { recursive: true });
  for (const [path, content] of Object.entries(files)) write(path, content);

  const options = {
    env: { PATH: process.env.PATH, HOME: root, HERO_HOME: at('home'), ...variables },
    cwd: at('work'),
  };
  const load = (more = {}) => loadSettings({ ...options, ...more });
  const refusal = (more = {}) =>
    load(more).then(
      () => Promise.reject(new Error('The settings were accepted')),
      (error) => error,
    );
  return { at, write, options, load, refusal };
}
