import { expect, it } from 'vitest';
import { withWorkspace } from '../../src/engine/sessions/program.js';

const fresh = { id: 'new', repo: 'app', cwd: '/src/app', state: 'creating' };
const mirror = { phase: 'mirrored', state: 'closed', mirror: 'following' };

it.each([
  ['a live session in a subfolder', { cwd: '/src/app/web', state: 'idle' }, true],
  ['a local session in mid-turn', { ...mirror, turnId: 'one' }, true],
  ['a quiet local session', mirror, undefined],
  ['a repo of its own inside this one', { repo: 'lib', cwd: '/src/app/lib', state: 'idle' }, undefined],
])('whether a new session shares its checkout with %s', (_what, other, warned) => {
  const store = { sessions: { current: () => [{ ...fresh, id: 'old', ...other }] } };
  expect(withWorkspace(fresh, store, {}).sharesCheckout).toBe(warned);
});
