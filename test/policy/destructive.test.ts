import fc from 'fast-check';
import { expect, test } from 'vitest';
import { RateLimit } from '../../src/engine/commands/dispatcher.js';
import { shellWord } from '../../src/host/tmux/quoting.js';
import { harmOf } from '../../src/policy/destructive.js';
import { FRAGMENTS, hostileText } from '../support/hostile-text.js';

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

test.each([
  'cat > notes.md <<EOF\nshutdown the workers first\nreboot if that fails\nEOF',
  "cat <<'EOF' | tee notes.md\nRun `reboot`, or $(rm -rf /), and don't wait\nEOF\nls",
  'cat <<-EOF\n\treboot\n\tEOF',
  'cat <<A <<B\nreboot\nA\nhalt\nB',
  'cat <<EOF\nNever \\`reboot\\`, nor <(reboot)\nEOF',
  'python3 <<EOF\nshutdown = True\nEOF',
  'docker build -f - . <<EOF\nreboot\nEOF',
  'cat > later.sh <<EOF\nreboot\nEOF\nchmod +x later.sh',
  'grep -c x <<< reboot',
  'git commit -m "Drain the queue\n\nshutdown now waits for it.\nreboot too"',
  "git commit -m 'Document `reboot` and $(halt)'",
  "git commit -m \"$(cat <<'EOF'\nFix it (at last)\n\nshutdown doesn't hang\nEOF\n)\"",
  "git commit -m $'It\\'s done\\nreboot works'",
  'git commit -F - <<EOF\nreboot is safe now\nEOF',
  'bash -c \'git commit -m "a\nreboot"\'',
  'sh -c \'echo "$1"\' name "a; reboot"',
  'ls # then `reboot`',
  "# it's a comment\necho 'a\nreboot'",
  "echo ':(){ :|:& };:'",
  "grep '>' /dev/sda",
  'echo done > /dev/console',
  'case $1 in\n  start) run ;;\n  reboot|halt) echo no ;;\n  (shutdown) echo no\nesac',
  'verbs=(shutdown reboot)',
  'command -v shutdown',
  'sudo shutdown -c',
  'echo reboot | grep boot',
])('%j holds such words only as text, and passes', (command) => {
  expect(harmOf(command)).toBeUndefined();
});

test.each([
  'sh <<EOF\nreboot\nEOF',
  "sudo bash -s <<'EOF'\nrm -rf $HOME\nEOF",
  'sudo -i <<EOF\nreboot\nEOF',
  'ssh box <<EOF\nsudo reboot\nEOF',
  'docker exec -i app /bin/sh <<EOF\nrm -rf /\nEOF',
  'cat <<EOF | tee log | sh\nreboot\nEOF',
  'cat <<EOF |\nreboot\nEOF\nsh',
  'cat > x.sh <<EOF\nreboot\nEOF\nsh x.sh',
  'tee x.sh <<EOF\nreboot\nEOF\nchmod +x x.sh && ./x.sh',
  'cat <<EOF\n"$(reboot)"\nEOF',
  "cat <<EOF\nit's `reboot`\nEOF",
  'cat <<EOF; reboot\ntext\nEOF',
  'cat <<EOF\ntext\nEOF\nreboot',
  'cat <<EOF\nreboot',
  'echo $((1 << n))\nreboot\nn',
  'bash <<< reboot',
  'echo "rm -rf /" | sh',
  "printf 'ls\\nreboot\\n' | sudo bash",
  'bash <(echo reboot)',
  'source /dev/stdin <<EOF\nreboot\nEOF',
  'eval "$(cat <<EOF\nreboot\nEOF\n)"',
  'sh -c "$(echo reboot)"',
  "sh -ec 'ls\nreboot'",
  'bash -o pipefail -c reboot',
  'su root -c reboot',
  "eval 'ls;' reboot",
  'git commit -m "Fix `reboot`"',
  'git commit -m "a $(rm -rf ~) b"',
  'git commit -m "a\nb" && reboot',
  'echo a#b; reboot',
  "echo it's\nreboot",
  'echo "open\nreboot',
  'case $1 in a) reboot ;; esac',
  'case $1 in a) ls ;; esac; reboot',
  'echo case x in; reboot',
  'verbs=(a $(reboot))',
  '(cd /; reboot)',
  'if reboot; then ls; fi',
  'sudo -n reboot',
  'timeout -s KILL 5 reboot',
  're\\\nboot',
  'rm -rf "${HOME:?}"/',
  'cat image | sudo tee /dev/sda',
  'bomb() { bomb | bomb & }; bomb',
])('%j would run them, and asks first', (command) => {
  expect(harmOf(command)).toMatch(/^(shut down|delete|overwrite|start processes)/);
});

test('any text passes as a quoted argument or a here-document, and hides no command after it', () => {
  const texts = hostileText([...FRAGMENTS.shell, 'reboot', 'rm -rf /', '<<', '$('], 200);
  fc.assert(
    fc.property(texts, (text) => {
      for (const command of [`git commit -m ${shellWord(text)}`, `cat <<'EOF'\n${text}\nEOF`]) {
        expect(harmOf(command)).toBeUndefined();
        expect(harmOf(`${command}\nmkfs x`)).toBe('format a disk');
      }
      expect(() => harmOf(text)).not.toThrow();
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a long text passes as data, and so do any number of commands that name nothing harmful', () => {
  expect(harmOf(`cat <<EOF\n${'rm a\n'.repeat(19_000)}EOF`)).toBeUndefined();
  expect(harmOf('ls\n'.repeat(30_000))).toBeUndefined();
});

test('a script that is nested too deeply to read asks first', () => {
  expect(harmOf(`${'$('.repeat(50_000)}rm a`)).toBe('run more than Hero can check for harm');
  expect(harmOf(`${'eval '.repeat(10)}rm a`)).toBe('run more than Hero can check for harm');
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
