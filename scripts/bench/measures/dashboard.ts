import { launchChromium, openDashboard } from '../../../test/browser/chromium.js';
import { signIn } from '../../../test/dashboard/client.js';
import { hero, withContender } from '../contenders.js';
import { fillHistory, pastId } from '../fill-history.js';
import { type Row, type Sizes, timeFigure } from '../row.js';
import { timed } from '../timing.js';

const RUNS = 5;
const SESSION = `sessions/${pastId(500)}`;
/** The last has two filters that no entry satisfies. */
const REQUESTS = ['overview', SESSION, 'audit', 'search?q=tests', 'audit?user=local&kind=notice'];
/** Each page, and what shows that it has its content. The first has no data, for comparison. */
const PAGES = {
  '/no-such-page': '.empty',
  '/': '.sessions',
  [`/${SESSION}`]: '.markdown',
  '/audit': '.audit',
  '/search?q=tests': '.matches',
};

export function dashboard({ journalRows }: Sizes): Promise<Row[]> {
  return withContender(hero, async ({ rig }) => {
    await rig.kill('SIGTERM');
    fillHistory(rig.paths.database, rig.repo, journalRows);
    await rig.start();

    const rows: Row[] = [];
    const time = async (what: string, runs: number, work: () => Promise<unknown>) => {
      rows.push({ measure: `Dashboard: ${what}`, profile: '', hero: timeFigure(await timed(runs, work)) });
    };
    const client = await signIn(rig);
    const get = async (path: string) => {
      const response = await client.fetch(`/api/${path}`);
      const body = await response.text();
      if (!response.ok) throw new Error(`GET /api/${path} gave ${response.status}: ${body}`);
    };
    await time('verifying the chain', 1, () => get('audit/chain'));
    for (const path of REQUESTS) await time(`GET /api/${path}`, RUNS, () => get(path));

    const browser = await launchChromium();
    try {
      const { page } = await openDashboard(browser, rig);
      for (const [path, content] of Object.entries(PAGES)) {
        await time(`a fresh load of ${path}`, RUNS, async () => {
          await page.goto(path);
          await page.waitForFunction((selector) => document.querySelector(selector), content);
        });
      }
    } finally {
      await browser.close();
    }
    return rows;
  });
}
