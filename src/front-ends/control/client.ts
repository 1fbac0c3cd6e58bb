import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import type { Reply } from '../../api/engine.js';
import { codeOf, HeroError, messageOf } from '../../domain/errors.js';
import { type BridgeCall, response } from './protocol.js';

export const TIMEOUT_MS = 60_000;

/** What to do when the system denies the socket. */
const CLI_DENIED =
  "If this is an agent's sandboxed shell, that is intended: use the `hero` MCP tools, which `hero integrate install` adds to an agent that lacks them. Otherwise check that you are the user who runs Hero.";
const BRIDGE_DENIED = 'The harness must start `hero mcp` outside its sandbox, as the user who runs Hero.';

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
export function askDaemon(
  socketPath: string,
  verb: string,
  input: unknown,
  timeoutMs = TIMEOUT_MS,
): Promise<Reply> {
  return post(
    { socketPath, path: `/commands/${verb}`, signal: AbortSignal.timeout(timeoutMs) },
    input,
    CLI_DENIED,
  );
}

/** Runs one of the bridge's verbs, with the rights that the daemon finds the caller to have. */
export function askAsBridge(
  socketPath: string,
  verb: string,
  call: BridgeCall,
  signal: AbortSignal,
): Promise<Reply> {
  return post({ socketPath, path: `/bridge/${verb}`, signal }, call, BRIDGE_DENIED);
}

async function post(
  target: { socketPath: string; path: string; signal: AbortSignal },
  input: unknown,
  ifDenied: string,
): Promise<Reply> {
  const body = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ ...target, method: 'POST', agent: false }, resolve)
      .on('error', reject)
      .end(JSON.stringify(input));
  })
    .then(json)
    .catch((error: unknown) => {
      throw noDaemon(target.socketPath, error, ifDenied);
    });

  const answer = response.parse(body);
  if ('error' in answer) throw new HeroError(answer.error.code, answer.error.message);
  return answer.reply;
}

function noDaemon(socketPath: string, error: unknown, ifDenied: string): NoDaemon {
  const code = codeOf(error);
  if (code === 'ENOENT' || code === 'ECONNREFUSED') {
    const text = `Hero is not running (nothing listens on ${socketPath}). Start it with \`npm start\` or \`hero serve\`.`;
    return new NoDaemon('down', text, error);
  }
  if (code === 'EPERM' || code === 'EACCES') {
    const text = `The system denied access to ${socketPath}. ${ifDenied}`;
    return new NoDaemon('denied', text, error);
  }
  const text = `Hero did not answer (${messageOf(error)}). The command may have taken effect: check before you repeat it.`;
  return new NoDaemon('hung', text, error);
}
