import type { Reply } from '../commands/gateway.js';
import { heroPaths } from '../config/paths.js';
import { askDaemon } from '../control/client.js';

/** Runs a verb in the daemon of this `HERO_HOME`. */
export function ask(verb: string, input: unknown = {}): Promise<Reply> {
  return askDaemon(heroPaths(process.env).controlSocket, verb, input);
}

export function printReply({ text, block, data }: Reply, asJson: boolean | undefined): void {
  console.log(
    asJson
      ? JSON.stringify(data ?? { text }, null, 2)
      : printable([text, block].filter(Boolean).join('\n\n')),
  );
}

/** What a session wrote must not steer the user's terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '');
}
