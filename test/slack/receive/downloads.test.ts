import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { SlackApi } from '../../../src/front-ends/slack/api.js';
import { downloadAll } from '../../../src/front-ends/slack/receive/downloads.js';

/** Redirects to the address in `to`, or else answers with the token that it was sent. */
async function host() {
  const asked = [];
  const server = createServer((request, response) => {
    asked.push(request.url);
    const to = request.url === '/loop' ? '/loop' : new URL(request.url, url).searchParams.get('to');
    if (to) response.writeHead(302, { location: to });
    response.end(request.headers.authorization);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/`;
  return { url, asked };
}

it("asks only Slack's host, redirects included", async () => {
  const [slack, other] = [await host(), await host()];
  const receiving = {
    api: new SlackApi({ botToken: 'dummy', apiUrl: slack.url }),
    settings: () => ({ slackApiUrl: slack.url }),
    signal: new AbortController().signal,
  };
  const fetched = (url) => downloadAll([{ name: 'a.txt', url }], receiving);

  const whyMissing = async (url) => (await fetched(url)).missingFiles[0].why;

  expect((await fetched(`${slack.url}?to=/file`)).attachments).toEqual([
    { name: 'a.txt', base64: btoa('Bearer dummy') },
  ]);
  expect(await whyMissing(other.url)).toContain('outside Slack');
  expect(await whyMissing(`${slack.url}?to=${other.url}`)).toContain('outside Slack');
  expect(await whyMissing(`${slack.url}loop`)).toContain('too often');
  expect(other.asked).toEqual([]);
});
