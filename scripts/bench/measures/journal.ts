import { statSync } from 'node:fs';
import { hero, withContender } from '../contenders.js';
import { growJournal } from '../grow-journal.js';
import { residentMb } from '../processes.js';
import { type Figure, type Row, type Sizes, timeFigure } from '../row.js';
import { commandMs, restartMs, sampled, spreadOf, timed } from '../timing.js';

const RESTARTS = 3;
const INSPECTIONS = 25;
/** Ten times the rows may cost this many times as much, and still count as flat. */
const FLAT = 1.5;

export function journal({ journalRows, samples }: Sizes): Promise<Row[]> {
  return withContender(hero, async (contender) => {
    const { rig } = contender;
    const root = await contender.open('shell', 'host');
    const [{ id }] = await rig.sessions();
    await commandMs(rig, root);

    async function costsAt(rows: number): Promise<Record<string, Figure>> {
      await rig.kill('SIGTERM');
      growJournal(rig.paths.database, rows);
      const file = `file ${Math.round(statSync(rig.paths.database).size / 2 ** 20)} MB`;

      const restarts = [];
      for (let n = 0; n < RESTARTS; n++) restarts.push(await restartMs(contender, root));
      const latency = await sampled(Math.ceil(samples / 2), () => commandMs(rig, root));
      const inspection = await timed(INSPECTIONS, () => rig.ask('inspect', { session: id }));
      return {
        'Restart, to the first output': timeFigure(spreadOf(restarts)),
        'Reply to output': timeFigure(latency),
        '`inspect`': timeFigure(inspection),
        "Daemon's memory": { value: residentMb(rig.process.pid), unit: 'MB', note: file },
      };
    }

    const fewRows = Math.ceil(journalRows / 10);
    const [few, many] = [await costsAt(fewRows), await costsAt(journalRows)];
    const at = (name: string, rows: number) => `${name}, ${rows.toLocaleString('en')} journal rows`;
    return Object.keys(few).flatMap((name) => [
      { measure: at(name, fewRows), profile: 'host', hero: few[name] },
      {
        measure: at(name, journalRows),
        profile: 'host',
        hero: many[name],
        target: {
          words: `within ${FLAT}× of the row above`,
          met: many[name].value <= FLAT * few[name].value,
        },
      },
    ]);
  });
}
