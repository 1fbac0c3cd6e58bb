import { afterAll, beforeAll, expect, test } from 'vitest';
import { startHero } from '../support/hero.js';
import { folderAt } from '../workspace/checkout.js';

let hero;

beforeAll(async () => {
  hero = await startHero();
});
afterAll(() => hero?.close());

test.each(['claude', 'codex'])(
  '%s commits in its worktree, and the turn ends with a summary',
  async (runtime) => {
    const run = `echo work > ${runtime}.txt && git add -A && git commit -qm Work`;
    hero.model.on(`commit as ${runtime}`, { run }, { say: 'Committed.' });
    const thread = await hero.open(`${runtime} app --worktree --profile autonomous commit as ${runtime}`, {
      ready: false,
    });

    await thread.sees(`\`${runtime}.txt\` changed (+1 −0)`);
    expect(thread.text()).toMatch(/Committed\.[\s\S]*changed/);
    const committed = folderAt(hero.repo).git('show', '--name-only', '--format=%s', `hero/${thread.id}`);
    expect(committed).toBe(`Work\n\n${runtime}.txt`);

    await hero.ask('end', { session: thread.id });
    await thread.reaches('closed');
    expect(folderAt((await hero.session(thread.id)).cwd).git('status', '--short')).toBe('');
  },
);
