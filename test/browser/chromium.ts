import { chromium } from 'playwright-core';
import { findBrowser } from '../../src/host/browser/browser.js';

/** How long a test waits for a page. */
export const PATIENCE_MS = Number(process.env.HERO_TEST_PATIENCE_MS ?? 60_000);

export async function launchChromium(args = []) {
  return chromium.launch({
    executablePath: await findBrowser(process.env),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      ...args,
    ],
  });
}

/** A signed-in page. `trouble` collects script errors, breaches of the policy, and requests to other origins. */
export async function openDashboard(browser, hero, options = {}) {
  const link = (await hero.ask('dashboard')).data.url;
  const { origin } = new URL(link);
  const page = await browser.newPage({ baseURL: origin, viewport: { width: 1280, height: 800 }, ...options });
  page.setDefaultTimeout(PATIENCE_MS);

  const trouble = [];
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on(
    'console',
    (message) => /Content Security Policy|Trusted/.test(message.text()) && trouble.push(message.text()),
  );
  page.on(
    'request',
    (request) =>
      request.url().startsWith(origin) ||
      request.url().startsWith(`blob:${origin}`) ||
      trouble.push(request.url()),
  );
  await page.goto(link);
  return { page, trouble, link };
}
