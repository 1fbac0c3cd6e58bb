// An MCP server with two tools: `probe` answers, and `form` first asks the user to fill in a form.
// Its argument `ask` replaces that request, and `--started=FILE` notes each start of the server there.
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const tool = (name) => ({ name, description: name, inputSchema: { type: 'object' } });
const text = (words) => ({ content: [{ type: 'text', text: words }] });
const FORM = {
  message: 'Which colour?',
  requestedSchema: { type: 'object', properties: { colour: { type: 'string', enum: ['red', 'blue'] } } },
};

const log = process.argv[2]?.replace('--started=', '');
if (log) appendFileSync(log, 'server\n');

let formCall;
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, result } = JSON.parse(line);
  if (id === undefined) continue;

  if (id === 'form') send({ id: formCall, result: text(JSON.stringify(result)) });
  else if (method === 'initialize') {
    const serverInfo = { name: 'lab', version: '1' };
    send({
      id,
      result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo },
    });
  } else if (method === 'tools/list') send({ id, result: { tools: [tool('probe'), tool('form')] } });
  else if (params?.name === 'form') {
    formCall = id;
    send({ id: 'form', method: 'elicitation/create', params: params.arguments?.ask ?? FORM });
  } else if (params?.name === 'probe') send({ id, result: text('probed') });
  else send({ id, error: { code: -32601, message: 'Method not found' } });
}
