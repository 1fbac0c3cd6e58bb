import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Reply } from '../commands/gateway.js';
import { codeOf, HeroError, messageOf } from '../domain/errors.js';
import { response } from './protocol.js';

const TIMEOUT_MS = 60_000;

/** The daemon gave no answer: it is not running, hangs, or cannot be reached from here. */
export class NoDaemon extends HeroError {
  constructor(
    readonly why: 'down' | 'hung' | 'denied',
    message: string,
    cause: unknown,
  ) {
    super('unavailable', message, { cause });
  }
}

/** Runs a verb in the daemon. Its refusals arrive as they were thrown. */
export async function askDaemon(
  socketPath: string,
  verb: string,
  input: unknown,
  timeoutMs = TIMEOUT_MS,
): Promise<Reply> {
  const options = { socketPath, method: 'POST', path: `/commands/${verb}`, agent: false };
  const body = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ ...options, signal: AbortSignal.timeout(timeoutMs) }, resolve)
      .on('error', reject)
      .end(JSON.stringify(input));
  })
    .then(json)
    .catch((error: unknown) => {
      throw noDaemon(socketPath, error);
    });

  const answer = response.parse(body);
  if ('error' in answer) throw new HeroError(answer.error.code, answer.error.message);
  return answer.reply;
}

function noDaemon(socketPath: string, error: unknown): NoDaemon {
  const code = codeOf(error);
  if (code === 'ENOENT' || code === 'ECONNREFUSED') {
    const text = `Hero is not running (nothing listens on ${socketPath}). Start it with \`npm start\` or \`hero serve\`.`;
    return new NoDaemon('down', text, error);
  }
  if (code === 'EPERM' || code === 'EACCES') {
    const text = `The system denied access to ${socketPath}. Run this as the user who runs Hero, outside any sandbox.`;
    return new NoDaemon('denied', text, error);
  }
  const text = `Hero did not answer (${messageOf(error)}). The command may have taken effect: check before you repeat it.`;
  return new NoDaemon('hung', text, error);
}
