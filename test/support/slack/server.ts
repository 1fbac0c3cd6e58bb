import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { fillFile } from './methods/files.js';
import { Refusal, Violation } from './refusal.js';
import { useResponseUrl } from './responses.js';

const SIGN_IN_PAGE =
  '<!DOCTYPE html><html><head><title>Slack</title></head><body>Sign in to Slack</body></html>';

async function callMethod({ api, name, url, type, body, token }) {
  const text = body.toString();
  const posted = type.includes('json')
    ? JSON.parse(text || '{}')
    : Object.fromEntries(new URLSearchParams(text));
  const { token: tokenArgument, ...args } = { ...Object.fromEntries(url.searchParams), ...posted };
  return api.call(name, args, token ?? tokenArgument);
}

async function upload({ workspace, name, type, body }) {
  const file = workspace.storedFiles.get(name);
  if (!file || file.bytes) throw new Violation('upload_url_invalid');
  let bytes = body;
  if (type.startsWith('multipart/')) {
    const [part] = (await new Response(body, { headers: { 'content-type': type } }).formData()).values();
    bytes = Buffer.from(await new Response(part).arrayBuffer());
  }
  if (bytes.length !== file.size)
    throw new Violation('length_mismatch', `${file.size} promised, ${bytes.length} sent`);
  fillFile(file, bytes);
  return { type: 'text/plain', body: `OK - ${bytes.length}` };
}

/** Slack answers a download that it does not authorise with status 200 and its sign-in page. */
function download({ workspace, api, name, token }) {
  try {
    workspace.needScope(api.callerOf(token), 'files:read');
  } catch {
    return { type: 'text/html; charset=utf-8', body: SIGN_IN_PAGE };
  }
  const file = workspace.storedFiles.get(name.split('-')[1]);
  if (!file?.bytes) throw new Refusal('file_not_found');
  return { type: file.mimetype, body: file.bytes };
}

function respond({ workspace, name, body }) {
  useResponseUrl(workspace, name, JSON.parse(body.toString()));
  return { body: { ok: true } };
}

const ROUTES = { api: callMethod, upload, 'files-pri': download, respond };

async function answer(workspace, api, request, body) {
  const url = new URL(request.url, workspace.origin);
  const [, route, name] = url.pathname.split(/\/+/);
  const type = request.headers['content-type'] ?? '';
  const token = request.headers.authorization?.replace(/^Bearer /, '');
  try {
    if (!ROUTES[route]) throw new Violation('not_found', url.pathname);
    return await ROUTES[route]({ workspace, api, name, url, type, body, token });
  } catch (error) {
    if (error instanceof Violation) workspace.violate(route, error.code, error.detail);
    if (error instanceof Refusal) return { status: 404, body: { ok: false, error: error.code } };
    workspace.violate(url.pathname, 'fatal_error', error.stack);
    return { status: 500, body: { ok: false, error: 'fatal_error' } };
  }
}

/** Serves the Web API, files, response URLs and Socket Mode on one loopback port. */
export async function listen(workspace, api) {
  let down = false;
  const server = createServer(async (request, response) => {
    const received = await buffer(request).catch(() => undefined);
    const reply = received && !down && (await answer(workspace, api, request, received));
    if (!reply) return void response.destroy();
    const { status = 200, type, headers, body } = reply;
    response.writeHead(status, { 'content-type': type ?? 'application/json; charset=utf-8', ...headers });
    response.end(type ? body : JSON.stringify(body));
  });
  // Closing idle connections races with their reuse, which would be a fault that no test asked for.
  server.keepAliveTimeout = 0;
  server.on('upgrade', (request, stream, head) =>
    down ? stream.destroy() : workspace.hub.upgrade(request, stream, head),
  );
  await new Promise((resolve) => server.listen(workspace.options.port, '127.0.0.1', resolve));
  workspace.origin = `${workspace.options.host}:${server.address().port}`;

  return {
    outage(on = true) {
      down = on;
      if (!on) return;
      workspace.hub.cut();
      server.closeAllConnections();
    },
    close() {
      workspace.hub.close();
      return new Promise((resolve) => server.close(() => resolve()).closeAllConnections());
    },
  };
}
