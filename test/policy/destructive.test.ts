import { expect, test } from 'vitest';
import { RateLimit } from '../../src/engine/commands/dispatcher.js';
import { harmOf } from '../../src/policy/destructive.js';

// These are only ever given to the classifier, never to a shell.
test.each([
  'rm -rf /',
  'rm -fr /*',
  'sudo -u root /bin/rm -r -f --no-preserve-root /',
  'rm -rf ~',
  'rm -Rf ~/',
  'rm --recursive "$HOME"/*',
  'rm -rf build /usr/',
  'cd x && rm -rf ~/..',
  'ls\nrm -rf /etc',
  'echo $(rm -rf ~)',
  'bash -lc "rm -rf /"',
  'find ~ -delete',
  'chmod -R 777 /',
  'mkfs.ext4 /dev/sda1',
  'dd if=/dev/zero of=/dev/nvme0n1 bs=1M',
  'cat image > /dev/sdb',
  'sudo shutdown -h now',
  'systemctl reboot',
  ':(){ :|:& };:',
])('%s asks first', (command) => {
  expect(harmOf(command)).toBeDefined();
});

test.each([
  'rm -rf node_modules',
  'rm -rf ./dist/* /tmp/build ~/src/app/.cache',
  'rm -rf "$OUT"',
  'rm --force /etc/motd',
  'echo "rm -rf /"',
  'git commit -m "handle shutdown; reboot"',
  'grep -r mkfs /etc',
  'man shutdown',
  'dd if=/dev/urandom of=sample.bin count=1',
  'dd if=big of=/dev/null 2> /dev/stderr',
  'find ~ -name "*.pyc" -delete',
  'systemctl restart nginx',
  'ls # rm -rf /',
  'echo "unclosed ${',
])('%s passes', (command) => {
  expect(harmOf(command)).toBeUndefined();
});

test('a script that is too much to parse asks first, and a long one of other commands passes', () => {
  expect(harmOf('rm a\n'.repeat(20_000))).toBe('run more than Hero can check for harm');
  expect(harmOf(`eval eval ${'rm '.repeat(4000)}`)).toBe('run more than Hero can check for harm');
  const script = `${'echo "some words" >> notes.txt\n'.repeat(9)}rm -f build/a.o\n`.repeat(330);
  expect(harmOf(script)).toBeUndefined();
  expect(harmOf(`${script}rm -rf ~`)).toBe('delete your home or a system folder');
});

test("a user's rate is counted over the last minute, apart from other users'", () => {
  const limit = new RateLimit();
  expect([0, 1, 2].map((time) => limit.admits('a', 2, time))).toEqual([true, true, false]);
  expect([limit.admits('b', 2, 3), limit.admits('a', 2, 60_000)]).toEqual([true, true]);
});
