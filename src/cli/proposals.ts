// A proposal's card at a terminal.

import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { proposalInWords } from '../api/describe.js';
import type { Engine, Reply } from '../api/engine.js';
import { type Card, noticeInWords, outcomeOf } from '../api/proposal-outcome.js';
import { heroPaths } from '../config/paths.js';
import { HeroError } from '../domain/errors.js';
import type { Answer } from '../domain/request.js';
import { withoutControls } from '../domain/text.js';
import { connectEngine } from '../front-ends/control/client.js';
import { ask } from './ask.js';

export interface AnswerFlags {
  json?: boolean;
  yes?: boolean;
  cancel?: boolean;
  choice?: string;
  set?: string[];
}

const engineHere = (): Engine => connectEngine(heroPaths(process.env).controlSocket);

export function registerConfirm(program: Command): void {
  program
    .command('confirm')
    .description('Go ahead with a card that a verb such as push has opened')
    .argument('<session>')
    .argument('<request>')
    .option('--choice <label>', 'which of its buttons (default: the first)')
    .option('--set <field=value...>', 'change one of its texts')
    .option('--cancel', 'close it, and do nothing')
    .option('--json', 'print JSON')
    .action(async (name: string, requestId: string, flags: AnswerFlags) => {
      const sessionId = name.toLowerCase();
      const [session] = await engineHere().read('sessions', { id: sessionId });
      const request = session?.requests.find(({ id }) => id === requestId)?.request;
      if (request?.type !== 'proposal') {
        const text = `\`${name}\` has no open card \`${requestId}\`. Run the verb again for a new one.`;
        throw new HeroError('not_found', text);
      }
      await answerCard({ sessionId, requestId, request }, flags);
    });
}

/** Shows a card. It is answered with `--yes`, or by the person at the terminal; otherwise it stays open. */
export async function offerCard(card: Card, reply: Reply, flags: AnswerFlags): Promise<void> {
  if (!flags.json) printCard(card);
  if (flags.yes) return answerCard(card, flags);
  if (flags.json) return console.log(JSON.stringify(reply.data, null, 2));
  if (!process.stdin.isTTY) return printHowToAnswer(card);

  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  const typed = await terminal
    .question(`\n${card.request.choices[0]}? [y/N] `)
    .finally(() => terminal.close());
  if (/^\s*y(es)?\s*$/i.test(typed)) await answerCard(card, flags);
  else printHowToAnswer(card);
}

function printCard({ request }: Card): void {
  console.log(withoutControls(proposalInWords(request).filter(Boolean).join('\n\n')));
}

function printHowToAnswer({ sessionId, requestId, request: { choices, fields = [] } }: Card): void {
  const flags = [
    ...(choices.length > 1 ? [`[--choice ${choices.map((choice) => `'${choice}'`).join('|')}]`] : []),
    ...fields.map(({ name }) => `[--set ${name}=...]`),
  ];
  console.log(
    `\nNothing is done yet. To go ahead: hero confirm ${sessionId} ${requestId} ${flags.join(' ')}`.trimEnd(),
  );
}

/** Waits for the outcome and prints it. Exits with 1 if Hero did not do what the card showed. */
async function answerCard({ sessionId, requestId }: Card, flags: AnswerFlags): Promise<void> {
  const engine = engineHere();
  const { lastSeq } = await engine.read('figures');
  await ask('answer', { session: sessionId, request: requestId, answer: answerOf(flags) });

  const { status, notices = [], next } = (await outcomeOf(engine, { sessionId, requestId }, lastSeq)) ?? {};
  process.exitCode = status === 'done' || status === 'cancelled' ? 0 : 1;
  if (flags.json) return console.log(JSON.stringify({ session: sessionId, status, notices, next }, null, 2));
  if (status === 'cancelled') console.log('Cancelled.');
  for (const notice of notices) console.log(withoutControls(noticeInWords(notice)));
  if (!next) return;
  printCard(next);
  printHowToAnswer(next);
}

function answerOf({ cancel, choice, set = [] }: AnswerFlags): Answer {
  if (cancel) return { type: 'deny' };
  const fields = set.map((pair) => {
    const [, name, value] = /^(\w+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw new HeroError('invalid_input', 'Write each `--set` as `field=value`.');
    return [name, value];
  });
  return { type: 'allow', scope: 'once', choice, fields: Object.fromEntries(fields) };
}
