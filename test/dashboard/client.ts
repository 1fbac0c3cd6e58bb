import { request } from 'node:http';
import { WebSocket } from 'ws';

/** Signs in to a running daemon's dashboard, as a browser would. */
export async function signIn(hero) {
  const link = (await hero.ask('dashboard')).data.url;
  const { origin } = new URL(link);
  const setCookie = (await fetch(link, { redirect: 'manual' })).headers.get('set-cookie');
  const cookie = setCookie.split(';')[0];

  const client = {
    link,
    origin,
    cookie,
    setCookie,
    fetch: (path, options = {}) =>
      fetch(origin + path, { ...options, headers: { cookie, origin, ...options.headers } }),
    get: async (path) => (await client.fetch(path)).json(),
    post: async (path, body) =>
      (await client.fetch(path, { method: 'POST', body: JSON.stringify(body) })).json(),

    /** The status of a GET with headers that `fetch` would not send. */
    status: (path, headers) =>
      new Promise((resolve, reject) => {
        request(origin + path, { headers: { cookie, ...headers } }, (response) =>
          resolve(response.resume().statusCode),
        )
          .on('error', reject)
          .end();
      }),

    /** Resolves with the open socket, whose `text` is all it has been sent, or with the status that refused it. */
    socket: (path, headers = { cookie, origin }) =>
      new Promise((resolve, reject) => {
        const socket = Object.assign(new WebSocket(origin.replace('http', 'ws') + path, { headers }), {
          text: '',
        });
        socket.on('message', (data) => {
          socket.text += data;
        });
        socket.on('open', () => resolve(socket)).on('error', reject);
        socket.on('unexpected-response', (_request, response) => resolve(response.resume().statusCode));
      }),
  };
  return client;
}
