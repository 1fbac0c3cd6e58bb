import { setTimeout as delay } from 'node:timers/promises';
import type { Caller } from '../../../api/engine.js';
import { assertFilesFit } from '../../../api/verbs.js';
import { timeoutSignal } from '../../../domain/async.js';
import { filesProblem } from '../../../domain/attachments.js';
import { HeroError } from '../../../domain/errors.js';
import { reasonOf } from '../api.js';
import type { SlackContext } from '../context.js';
import { parseFile, type SharedFile } from './content.js';
import { isSlackAddress } from './private-replies.js';

const TIMEOUT_MS = 120_000;
const MOST_REDIRECTS = 5;
/** Slack writes out a clip after it has posted it. */
const TRANSCRIPT_MS = 15_000;
const TRANSCRIPT_POLL_MS = 1000;
/** A thread can hold hundreds of files, and each may take a call. */
const MOST_TRIED = 30;

type Downloads = Required<Pick<Caller, 'missingFiles'>> & {
  attachments: { name: string; base64: string; quoted?: boolean }[];
  /** What the sender says in clips of their own. */
  spoken: string[];
};

/**
 * Fetches what it can, and says why of the rest. Throws if the sender's own files are past the limits; other
 * people's get the room that is left, in their order. Call it only for a sender who may send the files.
 */
export async function downloadAll(files: SharedFile[], context: SlackContext): Promise<Downloads> {
  const own = files.filter(({ quoted }) => !quoted);
  // A file's size is Slack's word until its bytes have come.
  assertFilesFit(own.map(({ size = 0, link }) => (link === undefined ? size : 0)));
  const found: Downloads = { attachments: [], missingFiles: [], spoken: [] };
  const sizes: number[] = [];

  async function add(file: SharedFile): Promise<void> {
    const { name, quoted, size = 0 } = file;
    const checkSize = (bytes: number): void => {
      if (quoted && filesProblem([...sizes, bytes])) throw new Error('there was no room for more files');
      assertFilesFit([...sizes, bytes]);
    };
    checkSize(size);
    const bytes = await download(file, context, checkSize);
    sizes.push(bytes.length);
    found.attachments.push({ name, base64: bytes.toString('base64'), quoted });
  }

  for (const [index, given] of [...own, ...files.filter(({ quoted }) => quoted)].entries()) {
    let file = given;
    try {
      if (index >= MOST_TRIED) throw new Error('there was no room for more files');
      file = await completed(given, context);
      const { name, quoted, transcript, link, isGone } = file;
      if (transcript?.start && !quoted) found.spoken.push(transcript.start);
      if (link !== undefined) throw new Error('it is kept outside Slack');
      if (isGone) throw new Error('Slack no longer has it');
      await add(file);
      // Only the start of a long clip's words comes with the message.
      if (transcript?.url) await add({ name: `${name}.vtt`, url: transcript.url, quoted }).catch(() => {});
    } catch (error) {
      context.signal.throwIfAborted();
      if (error instanceof HeroError) throw error;
      found.missingFiles.push({
        name: file.name,
        why: reasonOf(error),
        link: file.link,
        quoted: file.quoted,
      });
    }
  }
  return found;
}

/** Asks for what the event lacks: the address of a Slack Connect file, or the words of a new clip. */
async function completed(given: SharedFile, { api, signal }: SlackContext): Promise<SharedFile> {
  const deadline = performance.now() + TRANSCRIPT_MS;
  const awaitsWords = ({ transcript, quoted }: SharedFile): boolean =>
    !quoted && transcript !== undefined && !transcript.start && !transcript.url;
  const ask = async (): Promise<SharedFile> => {
    const answer = await api.call('files.info', { file: given.id }, signal);
    return { ...parseFile('file' in answer && answer.file), quoted: given.quoted };
  };

  const lacksAddress = given.id && !given.url && given.link === undefined && !given.isGone;
  let file = lacksAddress ? await ask() : given;
  while (awaitsWords(file) && performance.now() < deadline) {
    await delay(TRANSCRIPT_POLL_MS, undefined, { signal });
    file = await ask().catch(() => file);
  }
  return file;
}

export async function download(
  file: SharedFile,
  context: SlackContext,
  checkSize: (size: number) => void = () => {},
): Promise<Buffer> {
  const response = await fetchFromSlack(file.url, context);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    checkSize(size);
    chunks.push(chunk);
  }
  // Slack refuses with status 200 and a sign-in page. Only its size tells that from an attached page.
  if (response.headers.get('content-type')?.startsWith('text/html') && size !== file.size && !file.isPage) {
    throw new Error('Slack sent its sign-in page, as it does when the app lacks the scope `files:read`');
  }
  return Buffer.concat(chunks);
}

/** Follows redirects itself, so that each address is checked before it is sent the token. */
async function fetchFromSlack(start: string | undefined, context: SlackContext): Promise<Response> {
  const { api, settings } = context;
  const signal = timeoutSignal(TIMEOUT_MS, context.signal);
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
