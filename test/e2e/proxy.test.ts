import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { proxiesIn } from '../../src/config/proxy.js';
import { sharedForge } from '../shipping/forge.js';
import { startHero } from '../support/hero.js';
import { startProxy } from '../support/proxy.js';
import { scratch } from '../support/scratch.js';
import { until } from '../support/until.js';

/** Slack under a name that only the proxy knows, with a certificate that only the extra CA vouches for. */
async function behindProxy() {
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratch(), name));
  const subject = ['-subj', '/CN=slack.test', '-addext', 'subjectAltName=DNS:slack.test'];
  execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject],
    { stdio: 'ignore' },
  );
  const proxy = await startProxy({ key: readFileSync(key), cert: readFileSync(cert) });
  const hero = await startHero({
    start: false,
    slack: { host: 'https://slack.test' },
    env: { NODE_EXTRA_CA_CERTS: cert },
  });
  onTestFinished(async () => {
    await hero.close();
    proxy.close();
  });
  return { hero, proxy };
}

it('reaches the Web API, the socket and files through a proxy that .env names, and leaves a silent socket', async () => {
  const { hero, proxy } = await behindProxy();
  appendFileSync(join(hero.cwd, '.env'), `HTTPS_PROXY="${proxy.url}"\r\n`);
  await hero.start();
  const thread = await hero.open('shell app');
  thread.say('', { raw: true, files: [{ name: 'in.txt', content: 'came in' }] });
  await thread.sees('in.txt');
  thread.say('!get README.md');
  await until('the upload', () => hero.slack.files.some(({ content }) => content === '# App\n'));

  const before = new Set(proxy.tunnels);
  hero.slack.silenceSocket();
  await until(
    'the silent tunnel to be closed',
    () => hero.log.includes('went silent') && [...before].some((each) => !proxy.tunnels.has(each)),
    45_000,
  );
  thread.say('echo back-$((1+1))');
  await thread.sees('back-2');

  const { stdout } = await hero.cli('doctor');
  expect(stdout).toContain(`proxy: Slack and GitHub are reached through ${proxy.host}.`);
  expect(stdout + hero.log).not.toContain(proxy.password);
  expect(hero.slack.violations).toEqual([]);
});

it('says when the proxy turns Hero away, and when its certificate is not trusted', async () => {
  const { hero, proxy } = await behindProxy();
  hero.env.https_proxy = proxy.host;
  expect((await hero.cli('doctor')).stdout).toMatch(/407.*\n.*The proxy turned Hero away/);

  hero.env.https_proxy = proxy.url;
  appendFileSync(join(hero.cwd, '.env'), `NODE_EXTRA_CA_CERTS=${hero.env.NODE_EXTRA_CA_CERTS}\n`);
  delete hero.env.NODE_EXTRA_CA_CERTS;
  const { stdout } = await hero.cli('doctor');
  expect(stdout).toContain('NODE_EXTRA_CA_CERTS is set only in .env');
  expect(stdout).toMatch(/certificate.*\n.*If a proxy inspects TLS/);
});

describe('GitHub', async () => {
  const proxy = await startProxy();
  afterAll(() => proxy.close());
  const forge = sharedForge({
    prepare: (_repo, hero) =>
      Object.assign(hero.env, {
        HTTP_PROXY: proxy.url,
        NO_PROXY: `example.com, ${new URL(hero.slack.url).host}`,
      }),
  });

  it('is reached through the proxy, and a host in NO_PROXY is not', async () => {
    await expect(forge.hero.ask('start', { runtime: 'shell', pr: 99 })).rejects.toThrow(
      'GitHub answered 404',
    );
    expect(new Set(proxy.targets)).toEqual(new Set([new URL(forge.github.url).host]));
  });
});

it('refuses a value that is no address, without repeating it', () => {
  expect(() => proxiesIn({ HTTPS_PROXY: 'ftp://me:secret@proxy' })).toThrow(
    /^HTTPS_PROXY is not a proxy's address\. Write it as http:\/\/host:port\.$/,
  );
});
