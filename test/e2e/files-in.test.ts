import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { workFolders } from '../../src/config/paths.js';
import { startHero } from '../support/hero.js';
import { sessionUnder } from '../support/opened-thread.js';
import { until } from '../support/until.js';

const TOKEN = ['ghp', 'a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8'].join('_');
const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);

let hero;
let slack;
let shell;

const folderOf = ({ id }) => workFolders(hero.paths, id).attachments;
const savedFor = (thread) =>
  existsSync(folderOf(thread))
    ? readdirSync(folderOf(thread)).flatMap((folder) =>
        readdirSync(join(folderOf(thread), folder)).map((name) => join(folderOf(thread), folder, name)),
      )
    : [];

beforeAll(async () => {
  hero = await startHero();
  ({ slack } = hero);
  shell = await hero.open('shell app');
});

afterAll(async () => {
  await hero.close();
  expect(slack.violations).toEqual([]);
});

it.each(['claude', 'codex'])(
  'names files to %s, which can read them, in order with the next reply',
  async (runtime) => {
    const files = [
      { name: 'build log.txt', content: `the ${runtime} build broke` },
      { name: 'shot.png', content: PNG },
    ];
    hero.model.on(
      `${runtime}, look`,
      ({ prompt }) => ({ run: `cat ${/`(\S+log\.txt)`/.exec(prompt)[1]}` }),
      ({ toolResults }) => ({ say: `Read: ${JSON.stringify(toolResults)}` }),
    );
    const before = hero.model.prompts.length;
    const message = slack.say({ channel: slack.dm(), text: `!start ${runtime} app ${runtime}, look`, files });
    const thread = await sessionUnder(hero, message);
    // Under the `workspace` profile, Codex asks before every command.
    if (runtime === 'codex') await thread.click('Allow');
    await thread.sees(`the ${runtime} build broke`, 90_000);
    expect(readFileSync(savedFor(thread).find((path) => path.endsWith('shot.png')))).toEqual(PNG);

    thread.say('', { files: [{ name: 'alone.png', content: PNG }] });
    thread.say('and then this');
    await thread.sees(/You said:.*and then this/s);
    expect(hero.model.prompts.slice(before).join('\n')).toMatch(
      /shot\.png.*Attached files:.*alone\.png.*and then this/s,
    );
    expect(thread.text()).not.toContain('uncertain');
    await hero.ask('end', { session: thread.id });
  },
);

it.each([
  [
    'holds a credential',
    [{ name: 'fine.txt' }, { name: 'env.txt', content: `${'x\n'.repeat(200_000)}${TOKEN}` }],
  ],
  ['may have 10 files', Array(11).fill({ name: 'a.txt' })],
  ['may have 25 MB', [{ name: 'said.bin', size: 26e6 }]],
  ['may have 25 MB', [{ name: 'unsaid.bin', size: 1, content: Buffer.alloc(26e6) }]],
])('refuses the whole message, and says "%s"', async (why, files) => {
  const before = shell.replies().length;
  shell.say('echo ran-$((1+1))', { files });
  await expect.poll(() => shell.replies().slice(before).map(slack.textOf).join()).toContain(why);
  expect(savedFor(shell)).toEqual([]);
  expect(shell.text()).not.toContain('ran-2');
});

it("takes Slack's sign-in page for an error", async () => {
  onTestFinished(slack.withoutScope('files:read'));
  shell.say('', { files: [{ name: 'page.html', content: '<html></html>' }] });
  await shell.sees('files:read');
  expect(savedFor(shell)).toEqual([]);
});

it('saves nothing for someone who may not use the session', async () => {
  for (const user of ['USTRANGER', 'UMEMBER']) shell.say('', { user, files: [{ name: 'theirs.txt' }] });
  await until('both refusals', () => slack.ephemerals.filter(({ thread_ts }) => thread_ts).length === 2);
  expect(savedFor(shell)).toEqual([]);
});

it('gives a shell safe names in a notice, where it can read them and git does not see them', async () => {
  const names = [
    '../../up.txt',
    '$(touch x) *.txt',
    'same.html',
    'SAME.html',
    '.bashrc',
    `${'é'.repeat(300)}.log`,
  ];
  shell.say('echo "[$#]" only-this', {
    files: names.map((name) => ({ name, content: `<p>text of ${name.length}` })),
  });
  await shell.sees('Saved where');
  await shell.sees(/only-this\s*(```)?\s*$/m);

  const saved = savedFor(shell);
  expect(saved.map((path) => basename(path)).sort()).toEqual(
    ['up.txt', 'touch_x_.txt', 'same.html', '2-SAME.html', 'bashrc', `${'é'.repeat(51)}.log`].sort(),
  );
  for (const path of saved) expect(shell.text()).toContain(path);
  shell.say(`cat ${saved.find((path) => path.endsWith('up.txt'))}`);
  await shell.sees('text of 12');
  expect(
    execFileSync('git', ['status', '--porcelain', '--', '*.txt'], { cwd: hero.repo, encoding: 'utf8' }),
  ).toBe('');
});

it('removes the files with the rest of an old session', async () => {
  const other = await startHero({ env: { HERO_ARCHIVE_AFTER_HOURS: '0', HERO_RETENTION_DAYS: '0' } });
  onTestFinished(other.close);
  const thread = await other.open('shell app');
  const folder = workFolders(other.paths, thread.id).attachments;
  thread.say('', { files: [{ name: 'a.txt' }] });
  await thread.sees('Saved where');
  expect(readdirSync(folder)).toHaveLength(1);

  await other.ask('end', { session: thread.id });
  await until('the folder to go', async () => (await other.ask('supervise')) && !existsSync(folder));
});

it('writes through no link', async () => {
  const thread = await hero.open('shell app');
  const elsewhere = join(hero.root, 'elsewhere');
  mkdirSync(elsewhere);
  rmSync(folderOf(thread), { recursive: true, force: true });
  symlinkSync(elsewhere, folderOf(thread));
  thread.say('', { files: [{ name: 'a.txt' }] });
  await thread.sees('leads through a link');
  expect(readdirSync(elsewhere)).toEqual([]);
});
