import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import { anthropic } from './anthropic.js';
import { openai } from './openai.js';
import {
  type HistoryItem,
  type ModelRequest,
  type Response,
  type Rule,
  sinceNewestPrompt,
  stepsFor,
} from './script.js';

export { gate } from './script.js';

const DUMMY_KEY = 'dummy-key-for-the-scripted-model';
const PROVIDERS = { '/v1/messages': anthropic, '/v1/responses': openai };

export type Model = Awaited<ReturnType<typeof startModel>>;

/** A model API on loopback that answers from a script. README.md describes it. */
export async function startModel() {
  const rules: Rule[] = [];
  const titles = new Map<string, string>();
  const requests: ModelRequest[] = [];
  const prompts: string[] = [];
  const problems: string[] = [];
  const seen = new Map<string, Set<string>>();

  /** A prompt is known by its place in its conversation: a retry adds nothing, a second sending does. */
  function notePrompts(request: ModelRequest, history: HistoryItem[]) {
    if (request.kind === 'compaction') seen.delete(request.conversation);
    if (request.kind !== 'turn') return;

    const known = seen.get(request.conversation) ?? new Set();
    seen.set(request.conversation, known);
    const unanswered = history.slice(history.findLastIndex((item) => item.type === 'assistant') + 1);
    const first = request.prompts.length - unanswered.filter((item) => item.type === 'prompt').length;

    for (const [place, text] of request.prompts.entries()) {
      if (place < first || known.has(`${place} ${text}`)) continue;
      known.add(`${place} ${text}`);
      prompts.push(text);
    }
  }

  async function serve(incoming: IncomingMessage, outgoing: ServerResponse) {
    const fail = (status, body) =>
      outgoing.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    const refuse = (status, message) => {
      problems.push(message);
      fail(status, { type: 'error', error: { type: 'invalid_request_error', message } });
    };

    const path = incoming.url.split('?')[0];
    const provider = incoming.method === 'POST' && PROVIDERS[path];
    if (!provider) return refuse(404, `No route for ${incoming.method} ${path}`);
    if (provider.keyOf(incoming.headers) !== DUMMY_KEY) return refuse(401, `Wrong key for ${path}`);

    const body = await json(incoming);
    if (!body.model || body.stream !== true) return refuse(400, `${path} needs a model and stream: true`);

    const history = provider.historyOf(body);
    const said = history.filter((item) => item.type === 'prompt').map((item) => item.text);
    const prompt = said.at(-1) ?? '';
    const request: ModelRequest = {
      provider: provider.name,
      kind: provider.kindOf(body, prompt),
      conversation: provider.conversationOf(incoming.headers, body),
      model: body.model,
      prompt,
      prompts: said,
      toolResults: sinceNewestPrompt(history).filter((item) => item.type === 'result'),
      body,
    };
    requests.push(request);
    notePrompts(request, history);

    const steps = await stepsFor(rules, request, history, titles);
    const failure = steps.find((step) => 'fail' in step);
    if (failure) return fail(failure.fail, provider.errorBody(failure.fail, failure.error));

    outgoing.writeHead(200, { 'content-type': 'text/event-stream' });
    for await (const event of provider.events(steps, body)) {
      if (outgoing.destroyed) return;
      outgoing.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    }
    outgoing.end();
  }

  const server = createServer((incoming, outgoing) =>
    serve(incoming, outgoing).catch((error) => {
      if (!outgoing.destroyed) problems.push(String(error));
      outgoing.destroy();
    }),
  );
  // `closeAllConnections` misses a proxy's tunnels.
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    key: DUMMY_KEY,
    server,
    requests,
    get turns() {
      return requests.filter(({ kind }) => kind === 'turn');
    },
    prompts,
    problems,
    titles,
    on(match: string | RegExp, ...responses: Response[]) {
      rules.push({ match, responses });
    },
    async close() {
      server.close();
      for (const socket of sockets) socket.destroy();
      await once(server, 'close');
    },
  };
}
