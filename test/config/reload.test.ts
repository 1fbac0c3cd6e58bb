import { renameSync, rmSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { watchSettings } from '../../src/config/reload.js';
import { until } from '../support/until.js';
import { site } from './site.js';

const toml = (model) => `[defaults]\nmodel = "${model}"\n`;

async function watching(files) {
  const place = site(files, { HERO_REPOS: '~/src/api' });
  const models = [];
  const errors = [];
  const watcher = watchSettings(await place.load(), place.options, {
    onChange: (settings) => models.push(settings.repos[0].model),
    onError: (error) => errors.push(error.message),
  });
  onTestFinished(() => watcher.close());
  return { ...place, watcher, models, errors };
}

test('follows a file that appears, is renamed over, is rewritten and is removed', async () => {
  const { write, at, models, errors } = await watching({});
  const changes = (count) => until(`change ${count}`, () => models.length === count);

  write('home/hero.toml', toml('appeared'));
  await changes(1);
  write('home/draft', toml('renamed'));
  renameSync(at('home/draft'), at('home/hero.toml'));
  await changes(2);
  write('home/hero.toml', toml('rewritten'));
  await changes(3);
  rmSync(at('home/hero.toml'));
  await changes(4);

  expect(models).toEqual(['appeared', 'renamed', 'rewritten', undefined]);
  expect(errors).toEqual([]);
});

test('a bad edit says why and keeps the last good settings, and its repair is announced', async () => {
  const { write, watcher, models, errors } = await watching({ 'work/hero.toml': toml('good') });

  write('work/hero.toml', '[defaults]\nmodle = "bad"');
  await until('the error', () => errors.length > 0);
  expect(errors[0]).toContain('Did you mean model?');
  expect(watcher.current().repos[0].model).toBe('good');

  write('work/hero.toml', toml('good'));
  await until('the repair', () => models.length > 0);
  expect(models).toEqual(['good']);
});
