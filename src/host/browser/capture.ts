// A program: `capture.js REQUEST`, which prints a `PageResult`. Both are JSON. The page is untrusted: its own
// server is reached through one relayed port, all else through the session's filter, and no name is resolved.

import { once } from 'node:events';
import { createServer } from 'node:net';
import { chromium } from 'playwright-core';
import { messageOf } from '../../domain/errors.js';
import { shorten } from '../../domain/text.js';
import { HostFilter } from '../sandbox/network/hosts.js';
import { portOf, startProxy } from '../sandbox/network/proxy.js';
import { connectToServer, joinStreams } from '../sandbox/network/relay.js';
import type { PageRequest, PageResult } from './browser.js';

const DEVICES = {
  phone: { viewport: { width: 390, height: 844 }, deviceScaleFactor: 2, isMobile: true, hasTouch: true },
  desktop: { viewport: { width: 1280, height: 800 } },
};
const MOST_SCREENS = 3;
const MOST_ERRORS = 20;
const ERROR_CHARS = 500;
const LOAD_MS = 15_000;
/** A page that polls never comes to rest. */
const SETTLE_MS = 3000;
/** It ends by itself, since the daemon may have been killed. */
const DEADLINE_MS = 40_000;

const { executable, server, path, device, sessionDir, domains }: PageRequest = JSON.parse(
  process.argv[2] ?? '',
);

function fail(why: string): never {
  console.error(why);
  process.exit(1);
}
setTimeout(() => fail('the page did not come to rest in time.'), DEADLINE_MS);

async function capture(): Promise<PageResult> {
  const relay = createServer({ allowHalfOpen: true }, (socket) =>
    joinStreams(socket, connectToServer(server)),
  );
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const proxy = await startProxy(
    { host: '127.0.0.1', port: 0 },
    async () => new HostFilter(sessionDir, domains, { mayAsk: false }),
  );

  const own = ['localhost', '127.0.0.1'].map((host) => `${host}:${server.port}`);
  const rules = [
    ...own.map((name) => `MAP ${name} 127.0.0.1:${portOf(relay)}`),
    'MAP proxy.invalid 127.0.0.1',
  ];
  const browser = await chromium.launch({
    executablePath: executable,
    // Chromium refuses to run as root with its own sandbox on.
    chromiumSandbox: process.getuid?.() !== 0,
    args: [
      `--proxy-server=http://proxy.invalid:${portOf(proxy)}`,
      `--proxy-bypass-list=${['<-loopback>', ...own].join(';')}`,
      `--host-resolver-rules=${[...rules, 'MAP * ~NOTFOUND'].join(', ')}`,
      `--explicitly-allowed-ports=${server.port}`,
      // These would go round the proxy, over UDP.
      '--disable-quic',
      '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
      '--webrtc-ip-handling-policy=disable_non_proxied_udp',
      '--disable-gpu',
    ],
  });
  const { viewport } = DEVICES[device];
  const page = await browser.newPage({ ...DEVICES[device], acceptDownloads: false });

  const errors = new Set<string>();
  const note = (text: string): void => {
    if (errors.size < MOST_ERRORS) errors.add(shorten(text, ERROR_CHARS));
  };
  page.on('pageerror', (error) => note(`Uncaught ${error.name}: ${error.message}`));
  page.on('console', (message) => {
    const { url } = message.location();
    if (message.type() !== 'error' || url.endsWith('/favicon.ico')) return;
    note(url ? `${message.text()} (${url})` : message.text());
  });

  const response = await page.goto(`http://${own[0]}${path}`, { waitUntil: 'commit', timeout: LOAD_MS });
  await page
    .waitForLoadState('load', { timeout: LOAD_MS - SETTLE_MS })
    .catch(() => note('The page had not finished loading.'));
  await page.waitForLoadState('networkidle', { timeout: SETTLE_MS }).catch(() => {});
  const clip = { x: 0, y: 0, width: DEVICES.desktop.viewport.width, height: viewport.height * MOST_SCREENS };
  const png = await page.screenshot({ fullPage: true, clip });
  await browser.close();
  return { png: png.toString('base64'), status: response?.status(), errors: [...errors] };
}

const result = await capture().catch((error: unknown) => fail(messageOf(error).split('\n')[0] ?? ''));
process.stdout.write(JSON.stringify(result), () => process.exit());
