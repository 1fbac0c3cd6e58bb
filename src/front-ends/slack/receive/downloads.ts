import type { Attachment } from '../../../api/engine.js';
import { HeroError, messageOf } from '../../../domain/errors.js';
import { safeName } from '../../../host/files/attachments.js';
import type { SlackContext } from '../context.js';
import type { SharedFile } from './inbox.js';
import { isSlackAddress } from './private-replies.js';

const TIMEOUT_MS = 120_000;
const MOST_REDIRECTS = 5;

/** Nothing is downloaded until a verb reads them, which is after the sender is authorised. */
export function attachmentsOf(files: SharedFile[], context: SlackContext): Attachment[] | undefined {
  if (files.length === 0) return undefined;
  return files.map((file) => ({ name: file.name, size: file.size, read: () => download(file, context) }));
}

async function* download(file: SharedFile, context: SlackContext): AsyncIterable<Uint8Array> {
  try {
    const response = await fetchFromSlack(file.url, context);
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      yield chunk;
    }
    // Slack refuses with status 200 and a sign-in page. Only its size tells that from an attached page.
    if (response.headers.get('content-type')?.startsWith('text/html') && size !== file.size) {
      throw new Error('Slack sent its sign-in page, as it does when the app lacks the scope `files:read`');
    }
  } catch (cause) {
    throw new HeroError(
      'unavailable',
      `That message was not delivered, because \`${safeName(file.name)}\` could not be downloaded: ${messageOf(cause)}. Upload it again, or run \`/hero doctor\`.`,
      { cause },
    );
  }
}

/** Follows redirects itself, so that each address is checked before it is sent the token. */
async function fetchFromSlack(start: string | undefined, context: SlackContext): Promise<Response> {
  const { api, settings } = context;
  const signal = AbortSignal.any([context.signal, AbortSignal.timeout(TIMEOUT_MS)]);
  const headers = { authorization: `Bearer ${api.client.token}` };
  let url = start;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    if (!url) throw new Error('Slack gave no address for it');
    if (!isSlackAddress(url, settings().slackApiUrl)) throw new Error('it is kept outside Slack');
    const response = await fetch(url, { headers, redirect: 'manual', signal });
    if (response.ok) return response;

    await response.body?.cancel();
    const location = response.headers.get('location');
    if (!location) throw new Error(`Slack answered with HTTP ${response.status}`);
    url = new URL(location, url).href;
  }
  throw new Error('Slack redirected too often');
}
