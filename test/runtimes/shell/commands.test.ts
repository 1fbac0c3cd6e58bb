import { existsSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { shellRuntime } from '../../../src/runtimes/shell/index.js';
import { until } from '../../support/until.js';
import { outputOf, SHELLS, startShell } from './shell-rig.js';

test('the check names a missing shell, and falls back to bash from any other', async () => {
  expect(await shellRuntime.check({ PATH: '/nowhere' })).toMatchObject({ level: 'problem' });
  const finding = await shellRuntime.check({ PATH: process.env.PATH, SHELL: '/usr/bin/fish' });
  expect(finding.detail).toMatch(/\/bash$/);
});

test("bash reads a line back only if a person typed it, even after Hero's own key", async () => {
  const rig = await startShell('bash');
  const hasPS0 = (await rig.run('[ $__hero_version -ge 404 ]')).exitCode === 0;
  await rig.run('__hero_typed() { echo "$1" >> lines; }');
  await rig.run('true');
  await rig.atPrompt();
  await rig.type('C-^', 'pwd', 'Enter');
  const lines = () => readFileSync(join(rig.cwd, 'lines'), 'utf8').trimEnd().split('\n');
  await until('the typed line', () => existsSync(join(rig.cwd, 'lines')) && lines().includes('pwd'));
  expect(lines()).toHaveLength(hasPS0 ? 1 : 2);
});

describe.each(SHELLS)('%s', (shell) => {
  test('any reply is one turn, with only its own output and its exit code', async () => {
    const rig = await startShell(shell);
    const long = 'x'.repeat(20_000);
    const cases = [
      ['echo hello', 'hello\n', 0],
      ['(exit 7)', '', 7],
      ['echo $?', '7\n', 0],
      ['echo a\r\necho b', 'a\nb\n', 0],
      ["cat <<'END' | tr '\\t' T\n\tone\n\ntwo\nEND", 'Tone\n\ntwo\n', 0],
      [`echo ${long}`, `${long}\n`, 0],
      ['# only a comment', '', 0],
      ['', '', 0],
      ['echo "hi!" !foo', 'hi! !foo\n', 0],
      ['printf open', 'open\n', 0],
      ['printf "\\na\\n\\n"', '\na\n\n', 0],
      ['echo 日本語 🎉', '日本語 🎉\n', 0],
      ['typeset kept=yes; cd /', '', 0],
      ['echo $kept $PWD $GIT_PAGER', 'yes / cat\n', 0],
      ['seq 3; clear; echo after', '1\n2\n3\nafter\n', 0],
      ['printf "10%%\\r50%%\\r100%%\\n"', '100%\n', 0],
      [
        'printf "\\033]133;D;0;0\\007"; echo -e "$PS1" >/dev/tty; clear >/dev/null; false',
        expect.any(String),
        1,
      ],
    ];
    for (const [reply, output, exitCode] of cases) {
      expect.soft(await rig.run(reply), reply.slice(0, 40)).toEqual({ output, exitCode });
    }

    const broken = ['echo "open', 'if true; then', 'echo )', ';', '-n x'];
    for (const reply of broken) {
      const { output } = await rig.run(reply);
      if (reply !== ';' || shell === 'bash')
        expect.soft(output, reply).toMatch(/syntax|parse|match|not found/);
    }
    expect(rig.of('turn.ended')).toHaveLength(cases.length + broken.length);
    expect(rig.of('output').filter((event) => !event.turnId)).toEqual([]);
    expect(rig.of('prompt.typed')).toEqual([]);
  });

  test('the rc file is loaded, may be loaded again, and its history file is left alone', async () => {
    const rc = [
      'alias greet="echo hi"; HISTFILE=~/history; SAVEHIST=100; echo welcome',
      shell === 'bash'
        ? 'PS1="\\n\\w\\n> "; PROMPT_COMMAND="history -a"; set -o vi'
        : "PS1=$'\\n%~\\n> '; RPROMPT=right; precmd_functions=(); setopt inc_append_history; bindkey -v",
    ].join('\n');
    const rig = await startShell(shell, { rc });

    await rig.run('greet');
    await rig.run(`source ~/.${shell}rc`);
    await rig.atPrompt();
    await rig.type('Escape');
    await rig.run('greet');
    await rig.deliver('exit >/dev/null 2>&1');
    await until('the exit', () => rig.of('exited').length);

    expect(outputOf(rig.events)).toMatch(/^hi\nwelcome\nhi\n(exit\n)?$/);
    expect(existsSync(join(rig.env.HOME, 'history'))).toBe(false);
  });

  test('tracing lasts from reply to reply, and shows nothing of the hooks', async () => {
    const rig = await startShell(shell);
    await rig.run('set -eux');
    expect((await rig.run('echo traced')).output).toMatch(/^\+.* echo traced\ntraced\n$/);
    await rig.run('set +x');
    expect((await rig.run('echo plain')).output).toBe('plain\n');
    expect(outputOf(rig.events)).not.toContain('hero');
  });

  test('a half-typed line is kept out of a reply, and can be finished afterwards', async () => {
    const rig = await startShell(shell);
    const needsYank = (await rig.run('[ -n "$BASH" ] && [ $__hero_version -lt 404 ]')).exitCode === 0;
    await rig.atPrompt();
    await rig.type('echo', 'Space', 'hal');
    await rig.shows('echo hal');

    expect(await rig.run('echo reply')).toEqual({ output: 'reply\n', exitCode: 0 });
    await rig.atPrompt();
    if (needsYank) await rig.type('C-y');
    await until('the line to return', async () => /reply\n.*echo hal$/.test(await rig.screen()));
    await rig.type('f', 'Enter');
    await rig.ended(3);

    expect(rig.of('prompt.typed')).toEqual([{ kind: 'prompt.typed', text: 'echo half' }]);
    expect(outputOf(rig.events)).toBe('reply\nhalf\n');
  });

  test('a burst of commands runs in order, each once and as its own turn', async () => {
    const rig = await startShell(shell);
    const numbers = Array.from({ length: 20 }, (_, index) => index);
    for (const number of numbers) await rig.deliver(`printf ${number} | tee -a log; /bin/echo`);
    await rig.ended(numbers.length);

    const turns = rig.of('turn.started').map(({ turnId }) => rig.events.filter((e) => e.turnId === turnId));
    expect(turns.map(outputOf)).toEqual(numbers.map((number) => `${number}\n`));
    expect(readFileSync(join(rig.cwd, 'log'), 'utf8')).toBe(numbers.join(''));
  });

  test('a background job is heard without a turn, and without the prompt', async () => {
    const rig = await startShell(shell);
    await rig.run('mkfifo gate; (cat gate &)');
    await rig.atPrompt();
    await writeFile(join(rig.cwd, 'gate'), 'one\ntwo\n');

    await until('its output', () => outputOf(rig.events).includes('two'));
    expect(outputOf(rig.events.filter((event) => !event.turnId))).toBe('one\ntwo\n');
  });

  test('a reply is its input while a program runs', async () => {
    const rig = await startShell(shell);
    await rig.deliver('printf "Go on? "; read answer; echo "got $answer"');
    await rig.drafted('Go on?');
    expect(await rig.run('y')).toEqual({ output: 'Go on? y\ngot y\n', exitCode: 0 });
    expect(rig.draft).toBeUndefined();

    await rig.deliver(`'${process.execPath}'`);
    await rig.drafted('>');
    await rig.deliver('6 * 7');
    await rig.drafted('42');
    await rig.run('.exit');
    expect(outputOf(rig.events)).toContain('> 6 * 7\n42\n> .exit\n');
    expect(rig.turnsAndInputs()).toEqual([1, 'started', 2, 'ended', 3, 'started', 4, 5, 'ended']);
  });

  test('what a long-running program leaves unread is run by the shell, once', async () => {
    const rig = await startShell(shell);
    await rig.deliver('mkfifo gate; cat gate');
    await until('the pipe', () => existsSync(join(rig.cwd, 'gate')));
    expect(await rig.deliver('echo $((1 + 1))')).toEqual({ status: 'accepted', program: 'cat' });
    await rig.deliver('echo $((1 + 2))');
    await rig.drafted('1 + 2');
    await writeFile(join(rig.cwd, 'gate'), '');
    await rig.ended(3);

    expect(outputOf(rig.events)).toBe('echo $((1 + 1))\necho $((1 + 2))\n2\n3\n');
    expect(rig.of('prompt.typed')).toEqual([]);
  });

  test('an open quote left to the shell is explained, and an interrupt drops it', async () => {
    const rig = await startShell(shell);
    await rig.deliver('mkfifo gate; cat gate');
    await rig.deliver("echo it's");
    await rig.drafted("echo it's");
    await writeFile(join(rig.cwd, 'gate'), '');
    await until('a notice', () => rig.of('notice').length);

    expect(await rig.deliver('echo next')).toMatchObject({ status: 'refused' });
    await rig.driver.interrupt();
    await until('a new prompt', async () => (await rig.send('echo next')).status === 'accepted');
    await rig.ended(2);
    expect(outputOf(rig.events)).toBe("echo it's\nnext\n");
  });

  test('a password or an overlong line is refused, and an interrupt ends the turn', async () => {
    const rig = await startShell(shell);
    await rig.deliver('stty -echo; printf Password:; cat');
    await rig.drafted('Password:');
    expect(await rig.deliver('hunter2')).toEqual({
      secret: true,
      status: 'refused',
      why: expect.stringMatching(/password/),
    });
    await rig.driver.interrupt();
    await rig.ended(1);
    expect(rig.of('turn.ended')).toMatchObject([{ outcome: 'interrupted', exitCode: 130 }]);

    await rig.deliver('stty echo; printf Text:; cat');
    await rig.drafted('Text:');
    expect(await rig.deliver('x'.repeat(5000))).toEqual({
      status: 'refused',
      why: expect.stringMatching(/bytes/),
    });
    expect(await rig.screen()).not.toMatch(/hunter2|xxx/);
  });

  test('a full-screen program shows as a screen, and leaves no lines', async () => {
    const rig = await startShell(shell);
    await rig.deliver('echo before; printf "\\033[?1049h\\033[2;3Hmenu"; read key; printf "\\033[?1049l"');
    await rig.drafted('menu');
    expect(rig.draft).toEqual({ type: 'screen', turnId: rig.session.turnId, text: '\n  menu' });
    expect(await rig.run('q')).toEqual({ output: 'before\n', exitCode: 0 });
  });
});
