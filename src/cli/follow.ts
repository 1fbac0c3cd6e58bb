import { z } from 'zod';
import { withoutControls } from '../domain/text.js';
import { followPage } from '../engine/commands/follow.js';
import { ask } from './ask.js';

export const queuedInput = z.object({ session: z.string(), input: z.number(), shown: z.string().optional() });

/** Prints what an input brings about, as it happens or as one JSON object at the end. Returns the exit code. */
export async function follow(
  { shown = '', ...queued }: z.output<typeof queuedInput>,
  asJson: boolean,
): Promise<number> {
  let position: unknown;
  let output = '';
  const unrepeated = shown.split('\n').slice(0, -1);
  for (;;) {
    const page = followPage.parse((await ask('follow', { ...queued, position })).data);
    position = page.position;
    for (const remark of page.remarks) console.error(withoutControls(remark));
    const fresh = withoutShown(page.output, unrepeated);
    if (asJson) output += fresh;
    else process.stdout.write(withoutControls(fresh));
    if (page.exitCode === undefined) continue;

    if (asJson) console.log(JSON.stringify({ ...queued, output, exitCode: page.exitCode }, null, 2));
    return page.exitCode;
  }
}

/** A running program's unfinished lines are committed when it gets input. Those in `shown` were there before. */
function withoutShown(output: string, shown: string[]): string {
  let rest = output;
  while (shown.length > 0 && rest !== '') {
    const line = `${shown.shift()}\n`;
    if (rest.startsWith(line)) rest = rest.slice(line.length);
    else shown.length = 0;
  }
  return rest;
}
