import { expect, it } from 'vitest';
import { findSession } from '../../src/engine/commands/dispatcher.js';
import { renderHome } from '../../src/front-ends/slack/home/view.js';

const common = { runtime: 'claude', repo: 'app', owner: 'U1', state: 'closed', requests: [] };
const stopped = { ...common, id: 'bbbbbb', phase: 'stopped', createdAt: 2, activeAt: 2 };
const mirror = { ...common, id: 'mmmmmm', phase: 'mirrored', mirror: 'following', createdAt: 1, activeAt: 1 };

it('lists a local session on the Home tab apart from the stopped ones', () => {
  const view = renderHome([stopped, mirror], 'https://example.slack.com/');
  expect(JSON.stringify(view)).toMatch(/"Local".*mmmmmm.*"Stopped".*bbbbbb/);
});

it('calls it local in a choice of sessions', () => {
  const store = { sessions: { everywhere: () => [stopped, mirror] } };
  const caller = { actor: { via: 'slack', id: 'U1' }, origin: { place: { channel: 'C1' } } };
  const choices = [
    { id: 'bbbbbb', label: 'bbbbbb · claude · app · stopped' },
    { id: 'mmmmmm', label: 'mmmmmm · claude · app · local' },
  ];
  expect(() => findSession(store, undefined, caller)).toThrow(expect.objectContaining({ choices }));
});
