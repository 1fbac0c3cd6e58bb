import { setTimeout as delay } from 'node:timers/promises';
import type { Model } from '../../test/support/model/index.js';
import { gate, type ModelRequest, type Step } from '../../test/support/model/script.js';
import { effectCommand, mark, marksIn } from './tasks.js';
import type { Sent } from './user.js';

/** More tool calls than one turn can make. */
const CALLS_A_TURN = 100;

/** In order. A reply that was held for a request and became the reason for its denial reaches Claude as that tool's result. */
function promptsIn(prompts: string[], body: ModelRequest['body']): string[] {
  const results = (body.messages ?? [])
    .flatMap(({ content }) => content)
    .filter(({ type }) => type === 'tool_result');
  const all = marksIn(JSON.stringify(body), 'prompt');
  const places = new Map(all.map((each, place) => [each, place] as const).reverse());
  return marksIn(prompts.join('\n') + JSON.stringify(results), 'prompt').sort(
    (a, b) => places.get(a) - places.get(b),
  );
}

/**
 * Has the model answer, in order, each prompt that the conversation holds no answer to. An agent may pass on
 * several prompts in one call, or end a turn at a denial, and every prompt still gets one answer. `received`
 * grows by a prompt's mark each time that the model receives it.
 */
export function scriptModel(model: Model, tasks: () => Sent[], received: string[]): void {
  /** By conversation, how often each prompt has stood in it. */
  const counts = new Map<string, Map<string, number>>();
  const answered = new Set<string>();

  function receive(conversation: string, marks: string[]): void {
    const known = counts.get(conversation) ?? new Map<string, number>();
    const now = new Map<string, number>();
    for (const each of marks) {
      now.set(each, (now.get(each) ?? 0) + 1);
      if (now.get(each) <= (known.get(each) ?? 0)) continue;
      known.set(each, now.get(each));
      received.push(each);
    }
    counts.set(conversation, known);
  }

  function respond({ conversation, prompts, body }: ModelRequest): Step[] {
    // Each call holds its whole conversation, and a long run makes thousands.
    model.requests.length = 0;
    const marks = promptsIn(prompts, body);
    receive(conversation, marks);
    const asked = new Set(marks);
    const said = new Set(marksIn(JSON.stringify(body), 'line'));
    // An answer that an incident cut short is not given again, so that any repeat is Hero's.
    const isOpen = ({ id, lines }: Sent) =>
      asked.has(mark('prompt', id)) && !said.has(lines[0]) && !answered.has(id);
    const open = tasks().filter(isOpen);

    const steps: Step[] = [];
    for (const { id, lines, pauseMs = 0, approval } of open) {
      answered.add(id);
      const pause = { ...gate(), pass: () => delay(pauseMs) };
      steps.push({ stream: lines.map((line) => `${line}\n`), gate: pause });
      if (approval) return [...steps, { run: effectCommand(id) }];
    }
    return steps.length > 0 ? steps : [{ say: 'That is settled.' }];
  }
  model.on(/(?:)/, ...Array(CALLS_A_TURN).fill(respond));
}
