import { chromium } from 'playwright-core';
import which from 'which';

const NAMES = [
  'chromium',
  'chromium-browser',
  'google-chrome',
  '/Applications/Chromium.app/Contents/MacOS/Chromium',
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
];

export function launchChromium() {
  const executablePath =
    process.env.CHROME_BIN ?? NAMES.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!executablePath) throw new Error('Install Chromium or Chrome, or set CHROME_BIN to its path.');
  return chromium.launch({
    executablePath,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
    ],
  });
}

/** A signed-in page. `trouble` collects script errors, breaches of the policy, and requests to other origins. */
export async function openDashboard(browser, hero, options = {}) {
  const link = (await hero.ask('dashboard')).data.url;
  const { origin } = new URL(link);
  const page = await browser.newPage({ baseURL: origin, viewport: { width: 1280, height: 800 }, ...options });
  page.setDefaultTimeout(60_000);

  const trouble = [];
  page.on('pageerror', (error) => trouble.push(error.message));
  page.on(
    'console',
    (message) => /Content Security Policy|Trusted/.test(message.text()) && trouble.push(message.text()),
  );
  page.on('request', (request) => request.url().startsWith(origin) || trouble.push(request.url()));
  await page.goto(link);
  return { page, trouble, link };
}
