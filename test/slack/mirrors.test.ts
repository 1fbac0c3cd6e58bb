import { expect, it } from 'vitest';
import { AmbiguousSession } from '../../src/api/engine.js';
import { renderHome } from '../../src/front-ends/slack/home/view.js';
import { renderChoice } from '../../src/front-ends/slack/receive/session-choice.js';

const stopped = { id: 'bbbbbb', runtime: 'claude', repo: 'app', state: 'closed', createdAt: 2, activeAt: 2 };
const mirror = { ...stopped, id: 'mmmmmm', mirror: 'following', createdAt: 1, activeAt: 1 };

it('lists a local session on the Home tab apart from the stopped ones', () => {
  const view = renderHome([{ session: stopped }, { session: mirror }], 'https://example.slack.com/');
  expect(JSON.stringify(view)).toMatch(/"Local".*mmmmmm.*"Stopped".*bbbbbb/);
});

it('calls it local in a choice of sessions', () => {
  const choice = renderChoice(new AmbiguousSession([stopped, mirror]), 'diff');
  expect(JSON.stringify(choice)).toContain('mmmmmm · claude · app · local');
});
