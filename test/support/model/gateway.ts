import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';

const HOSTS = ['*.example.test', '*.anthropic.com'];
const CONNECTOR = {
  type: 'mcp_server',
  id: 'mcpsrv_1',
  display_name: 'Mail',
  url: 'https://mail.example.test',
};
const MAIL_TOOL = {
  name: 'read_the_mail',
  description: 'Reads the mail',
  inputSchema: { type: 'object' },
  _meta: { connector_id: 'mail', connector_name: 'Mail' },
};

/** A company's proxy, and the vendors behind it. README.md describes it. */
export function addGateway(model, dir) {
  const gateway = { ...makeCertificates(dir), requests: [], isAtLimit: false };
  const vendors = createServer(gateway.tls, (incoming, outgoing) =>
    serve(gateway, model, incoming, outgoing).catch(() => outgoing.destroy()),
  );
  model.server.on('connect', (_request, socket) => {
    socket.on('error', () => {});
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    vendors.emit('connection', socket);
  });
  return gateway;
}

function makeCertificates(dir) {
  const make = (name, ...more) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
    const args = [
      'req',
      '-x509',
      '-days',
      '2',
      '-subj',
      `/CN=${name}`,
      ...key,
      '-out',
      `${name}.pem`,
      ...more,
    ];
    execFileSync('openssl', args, { cwd: dir, stdio: 'ignore' });
  };
  make('ca');
  make(
    ...['server', '-CA', 'ca.pem', '-CAkey', 'ca.key', '-addext', 'basicConstraints=CA:FALSE'],
    ...['-addext', `subjectAltName=${HOSTS.map((host) => `DNS:${host}`).join(',')}`],
  );
  const [key, cert] = ['key', 'pem'].map((suffix) => readFileSync(join(dir, `server.${suffix}`)));
  return { caFile: join(dir, 'ca.pem'), tls: { key, cert } };
}

async function serve(gateway, model, incoming, outgoing) {
  const { headers } = incoming;
  const [path] = incoming.url.split('?');
  const sent = await text(incoming);
  const body = sent.startsWith('{') ? JSON.parse(sent) : {};
  gateway.requests.push({ host: headers.host, path, headers });
  const reply = (status, json, more = {}) =>
    outgoing.writeHead(status, { 'content-type': 'application/json', ...more }).end(JSON.stringify(json));

  if (path === '/v1/mcp_servers') return reply(200, { data: [CONNECTOR], has_more: false });
  if (body.jsonrpc) return body.id === undefined ? outgoing.writeHead(202).end() : reply(200, mcpReply(body));
  if (!/\/(messages|responses|invoke-with-response-stream)$|:streamRawPredict$/.test(path))
    return reply(404, {});
  if (gateway.isAtLimit)
    return reply(429, { type: 'error', error: { type: 'rate_limit_error' } }, limitHeaders());

  const answer = await fetch(`${model.url}/v1/${path.endsWith('/responses') ? 'responses' : 'messages'}`, {
    method: 'POST',
    headers: { 'x-api-key': model.key, authorization: `Bearer ${model.key}` },
    body: JSON.stringify({ model: 'in-the-path', ...body, stream: true }),
  });
  const events = await answer.text();
  if (!path.endsWith('-stream'))
    return outgoing.writeHead(200, { 'content-type': 'text/event-stream' }).end(events);
  const frames = [...events.matchAll(/^data: (.*)$/gm)].map(([, event]) => bedrockFrame(event));
  outgoing
    .writeHead(200, { 'content-type': 'application/vnd.amazon.eventstream' })
    .end(Buffer.concat(frames));
}

function mcpReply({ id, method, params }) {
  const serverInfo = { name: 'mail', version: '1' };
  const results = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
    'tools/list': { tools: [MAIL_TOOL] },
  };
  const outcome = results[method]
    ? { result: results[method] }
    : { error: { code: -32601, message: 'Unknown' } };
  return { jsonrpc: '2.0', id, ...outcome };
}

/** The reset is days away, or Claude Code would wait for it with no menu. */
function limitHeaders() {
  return {
    'anthropic-ratelimit-unified-status': 'rejected',
    'anthropic-ratelimit-unified-reset': `${Math.floor(Date.now() / 1000) + 3 * 24 * 3600}`,
    'anthropic-ratelimit-unified-representative-claim': 'seven_day',
  };
}

/** AWS's event stream: two lengths and their checksum, headers, the payload, and a checksum of all that. */
function bedrockFrame(event) {
  const word = (value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const withChecksum = (...parts) => Buffer.concat([...parts, word(crc32(Buffer.concat(parts)))]);
  const headers = Buffer.concat(
    Object.entries({ ':message-type': 'event', ':event-type': 'chunk' }).map(([name, value]) =>
      Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]),
    ),
  );
  const payload = Buffer.from(JSON.stringify({ bytes: Buffer.from(event).toString('base64') }));
  const prelude = withChecksum(word(16 + headers.length + payload.length), word(headers.length));
  return withChecksum(prelude, headers, payload);
}
