import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import axe from 'axe-core';
import { expect } from 'vitest';
import which from 'which';
import { until } from '../support/until.js';
import { launchChromium, PATIENCE_MS } from './chromium.js';

/** Set once Firefox runs. Playwright is not told of all its downloads, so they are looked for here. */
let downloadsPath;

/** The browser of the project in vitest.config.ts. */
export function launchBrowser() {
  return process.env.HERO_TEST_BROWSER === 'firefox' ? launchFirefox() : launchChromium();
}

async function launchFirefox() {
  const names = [
    process.env.FIREFOX_BIN,
    'firefox-esr',
    'firefox',
    '/Applications/Firefox.app/Contents/MacOS/firefox',
  ];
  const executablePath = names.map((name) => name && which.sync(name, { nothrow: true })).find(Boolean);
  if (!executablePath)
    throw new Error('Install Firefox, set FIREFOX_BIN, or run with `-- --project chromium`.');

  // All that Firefox asks of other hosts by itself ends at this proxy. Loopback addresses pass it by.
  const sink = createServer((socket) => socket.destroy())
    .listen(0, '127.0.0.1')
    .unref();
  await once(sink, 'listening');
  const { port } = sink.address();
  // Playwright 1.66 sends `emulation.setMediaFeaturesOverride`, which Firefox 153 lacks, so this is an older one.
  const { firefox } = await import('playwright-core-firefox');
  downloadsPath = mkdtempSync(join(tmpdir(), 'hero-downloads-'));
  const browser = await firefox.launch({
    downloadsPath,
    channel: 'moz-firefox',
    executablePath,
    firefoxUserPrefs: {
      'network.proxy.type': 1,
      'network.proxy.http': '127.0.0.1',
      'network.proxy.http_port': port,
      'network.proxy.ssl': '127.0.0.1',
      'network.proxy.ssl_port': port,
      'network.proxy.allow_bypass': false,
      'network.proxy.failover_direct': false,
      'network.trr.mode': 5,
      // It takes the place of emulation, which this Firefox lacks.
      'ui.systemUsesDarkTheme': 1,
      'ui.useOverlayScrollbars': 1,
      // The panel would take the focus from the page.
      'browser.download.alwaysOpenPanel': false,
      'focusmanager.testmode': true,
    },
  });
  return browser.on('disconnected', () => rmSync(downloadsPath, { recursive: true, force: true }));
}

/** Firefox keeps an empty file under the name until the download is whole. */
async function takeDownload() {
  const path = await until(
    'a download',
    () => {
      const paths = readdirSync(downloadsPath).map((name) => join(downloadsPath, name));
      return (
        paths.length === 1 &&
        !paths[0].endsWith('.part') &&
        statSync(paths[0], { throwIfNoEntry: false })?.size > 0 &&
        paths[0]
      );
    },
    PATIENCE_MS,
  );
  const text = readFileSync(path, 'utf8');
  rmSync(path);
  return text;
}

/** What a user does and sees on the page that `current` returns. */
export function userOf(current) {
  const eventually = (read) => expect.poll(read, { timeout: PATIENCE_MS });
  const user = {
    eventually,
    field: () => current().getByLabel('Message', { exact: true }),
    button: (name, where = current()) => where.getByRole('button', { name, exact: true }),
    click: (name, where = current()) => user.button(name, where).click(),
    follow: (name) => current().getByRole('link', { name, exact: true }).click(),
    shows: (text, selector = 'main') =>
      eventually(async () => (await current().locator(selector).allInnerTexts()).join('\n')).toMatch(text),
    lacks: (text, selector = 'main') =>
      eventually(() => current().locator(selector).innerText()).not.toMatch(text),
    hasState: (state) => user.shows(state, '.title .badge'),
    async say(text) {
      await user.field().fill(text);
      await user.click('Send');
    },
    async downloaded(name) {
      if (downloadsPath) return user.follow(name).then(takeDownload);
      const [download] = await Promise.all([current().waitForEvent('download'), user.follow(name)]);
      return readFileSync(await download.path(), 'utf8');
    },
    /** Whether it is on the screen, with nothing in front of it. */
    isInView: (locator) =>
      locator.evaluate((element) => {
        const { left, top, width, height } = element.getBoundingClientRect();
        return element.contains(document.elementFromPoint(left + width / 2, top + height / 2));
      }),
  };
  return user;
}

/** What axe finds wrong with the page, in both themes. */
export async function violationsOf(page) {
  if (!(await page.evaluate('!!window.axe'))) await page.evaluate(axe.source);
  return page.evaluate(async () => {
    const { style } = document.documentElement;
    const theme = style.colorScheme;
    const found = [];
    for (const scheme of theme ? ['light', 'dark'] : ['']) {
      style.colorScheme = scheme;
      const only = scheme === 'dark' && { runOnly: ['color-contrast', 'link-in-text-block'] };
      const { violations } = await window.axe.run({ iframes: false, resultTypes: ['violations'], ...only });
      for (const { id, nodes } of violations) found.push(`${scheme} ${id}: ${nodes[0].html.slice(0, 200)}`);
    }
    style.colorScheme = theme;
    return found;
  });
}
