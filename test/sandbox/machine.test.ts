import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import which from 'which';
import { assertSandbox, checkSandbox } from '../../src/host/sandbox/check.js';
import { openAgent } from '../e2e/agent-thread.js';
import { startHero } from '../support/hero.js';
import { scratch } from '../support/scratch.js';

async function rig(options) {
  const hero = await startHero(options);
  onTestFinished(() => hero.close());
  return hero;
}

test.runIf(process.platform === 'linux')(
  'doctor fails a machine where only the nested sandbox fails',
  async () => {
    const hero = await rig({ start: false });
    expect(await checkSandbox(hero.env)).toMatchObject({ level: 'ok' });

    // The real bubblewrap, in whose sandbox no further user namespace can be made.
    const bin = join(hero.root, 'bin');
    mkdirSync(bin);
    const script = `#!/bin/sh\nexec ${await which('bwrap')} --disable-userns "$@"\n`;
    writeFileSync(join(bin, 'bwrap'), script, { mode: 0o755 });
    hero.env.PATH = `${bin}:${hero.env.PATH}`;

    const { code, stdout } = await hero.cli('doctor', '--json');
    expect(code).toBe(1);
    expect(JSON.parse(stdout).find(({ subject }) => subject === 'sandbox')).toMatchObject({
      level: 'problem',
      detail: expect.stringContaining('apply-seccomp'),
      fix: expect.stringContaining('bwrap-userns-restrict'),
    });
    // Codex needs no more than this.
    await expect(assertSandbox(hero.env)).resolves.toBeUndefined();

    await hero.start();
    const thread = await hero.open('shell app', { ready: false });
    await thread.sees('hero doctor');

    // Claude Code's sandbox is not affected by that wrapper, so its command repeats the helper's complaint.
    const claude = await openAgent(hero, 'claude app --profile autonomous');
    claude.prompt(
      { run: 'echo "apply-seccomp: write /proc/self/setgroups: Permission denied" >&2; exit 1' },
      { say: 'tried' },
    );
    await claude.sees('hero doctor');
  },
);

test.each(['shell', 'claude', 'codex'])(
  "%s: zsh's here-documents work in the sandbox, with a space in Hero's home, and there is no SSH agent",
  async (runtime) => {
    const home = join(scratch(), 'Application Support');
    const hero = await rig({ home, env: { SSH_AUTH_SOCK: '/agent.sock' } });
    const script = join(hero.repo, 'try.zsh');
    writeFileSync(script, 'exec >said 2>&1\ncat <<EOF\nagent: $SSH_AUTH_SOCK.\nEOF\n');

    const thread = await openAgent(hero, `${runtime} app --profile autonomous`);
    if (runtime === 'shell') thread.say('zsh -f try.zsh; echo finished-$?');
    else thread.prompt({ run: 'zsh -f try.zsh' }, { say: 'finished-0' });
    await thread.finishes('finished-0');
    expect(readFileSync(join(hero.repo, 'said'), 'utf8')).toBe('agent: .\n');
  },
);

test("a session under `host` reaches the operator's SSH agent", async () => {
  const hero = await rig({ env: { SSH_AUTH_SOCK: '/agent.sock' } });
  const thread = await hero.open('shell app --profile host');
  thread.say('echo "agent: $SSH_AUTH_SOCK"');
  await thread.sees('agent: /agent.sock');
});
