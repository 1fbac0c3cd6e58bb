import type { Caller } from '../../../api/engine.js';
import { assertFilesFit } from '../../../api/verbs.js';
import { withTimeout } from '../../../domain/async.js';
import { HeroError, messageOf } from '../../../domain/errors.js';
import { oneLine } from '../../../domain/text.js';
import { orFailure, type SlackContext } from '../context.js';
import type { SharedFile } from './inbox.js';
import { isSlackAddress } from './private-replies.js';

const TIMEOUT_MS = 120_000;
const MOST_REDIRECTS = 5;

/** Call it only for a sender who may send the files. */
export async function downloadAll(
  files: SharedFile[],
  context: SlackContext,
): Promise<Caller['attachments']> {
  return files.length > 0 ? orFailure(downloadEach(files, context)) : undefined;
}

async function downloadEach(files: SharedFile[], context: SlackContext) {
  // A file's size is Slack's word until its bytes have come.
  const sizes = files.map(({ size = 0 }) => size);
  assertFilesFit(sizes);
  const fetched = [];
  for (const [index, file] of files.entries()) {
    const bytes = await download(file, context, (size) => assertFilesFit(sizes.with(index, size)));
    sizes[index] = bytes.length;
    fetched.push({ name: file.name, base64: bytes.toString('base64') });
  }
  return fetched;
}

async function download(
  file: SharedFile,
  context: SlackContext,
  checkSize: (size: number) => void,
): Promise<Buffer> {
  try {
    const response = await fetchFromSlack(file.url, context);
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      checkSize(size);
      chunks.push(chunk);
    }
    // Slack refuses with status 200 and a sign-in page. Only its size tells that from an attached page.
    if (response.headers.get('content-type')?.startsWith('text/html') && size !== file.size) {
      throw new Error('Slack sent its sign-in page, as it does when the app lacks the scope `files:read`');
    }
    return Buffer.concat(chunks);
  } catch (cause) {
    if (cause instanceof HeroError) throw cause;
    throw new HeroError(
      'unavailable',
      `That message was not delivered, because \`${oneLine(file.name.replaceAll('`', "'"), 100)}\` could not be downloaded: ${messageOf(cause)}. Upload it again, or run \`/hero doctor\`.`,
      { cause },
    );
  }
}

/** Follows redirects itself, so that each address is checked before it is sent the token. */
async function fetchFromSlack(start: string | undefined, context: SlackContext): Promise<Response> {
  const { api, settings } = context;
  const signal = withTimeout(TIMEOUT_MS, context.signal);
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
