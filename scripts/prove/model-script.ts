import { setTimeout as delay } from 'node:timers/promises';
import type { Model } from '../../test/support/model/index.js';
import { gate, type ModelRequest, type Step } from '../../test/support/model/script.js';
import { effectCommand, mark, marksIn, type Task } from './tasks.js';

/** More tool calls than one turn can make. */
const CALLS_A_TURN = 100;

/**
 * Has the model answer, in order, each prompt that the conversation holds no answer to. An agent may pass on
 * several prompts in one call, or end a turn at a denial, and every prompt still gets one answer.
 */
export function scriptModel(model: Model, tasks: () => Task[]): void {
  function respond({ prompts, body }: ModelRequest): Step[] {
    const asked = new Set(marksIn(prompts.join('\n'), 'prompt'));
    const said = new Set(marksIn(JSON.stringify(body), 'line'));
    const open = tasks().filter(({ id, lines }) => asked.has(mark('prompt', id)) && !said.has(lines[0]));

    const steps: Step[] = [];
    for (const { id, lines, pauseMs = 0, approval } of open) {
      const pause = { ...gate(), pass: () => delay(pauseMs) };
      steps.push({ stream: lines.map((line) => `${line}\n`), gate: pause });
      if (approval) return [...steps, { run: effectCommand(id) }];
    }
    return steps.length > 0 ? steps : [{ say: 'That is settled.' }];
  }
  model.on(/(?:)/, ...Array(CALLS_A_TURN).fill(respond));
}
