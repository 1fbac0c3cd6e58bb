import { ErrorCode, JSONRPCMessageSchema, RequestIdSchema } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { parseJson } from '../../domain/json.js';

/** Over ten times the largest call, even with every byte escaped. */
const MAX_MESSAGE_BYTES = 1024 * 1024;
/** How much is kept of each end of a longer one, to find its id. */
const END_BYTES = 200;
const NEWLINE = 0x0a;

const ID = String.raw`"id"\s*:\s*(\d+|"[\w-]*")`;
const LEADING_ID = new RegExp(String.raw`^\s*\{[^{]*?${ID}`);
const TRAILING_ID = new RegExp(String.raw`${ID}[^{}]*\}\s*$`);

const withId = z.object({ id: RequestIdSchema });

export interface Rejection {
  jsonrpc: '2.0';
  id: string | number | null;
  error: { code: number; message: string };
}

/** Passes on well-formed messages, and rejects the rest. The SDK's transport would leave those unanswered. */
export async function* soundMessages(
  input: AsyncIterable<Buffer>,
  reject: (rejection: Rejection) => void,
): AsyncGenerator<Buffer> {
  const refuse = (code: number, message: string, id: Rejection['id'] = null) =>
    reject({ jsonrpc: '2.0', id, error: { code, message } });

  for await (const { text, isCut } of linesOf(input)) {
    if (isCut) {
      const id = (LEADING_ID.exec(text) ?? TRAILING_ID.exec(text))?.[1];
      const message = `The message is larger than ${MAX_MESSAGE_BYTES} bytes. Put long text in a file.`;
      refuse(ErrorCode.InvalidRequest, message, parseJson(RequestIdSchema, id));
    } else if (text.trim() !== '') {
      const message = parseJson(z.unknown(), text);
      if (message === undefined) refuse(ErrorCode.ParseError, 'The line is not JSON.');
      else if (JSONRPCMessageSchema.safeParse(message).success) yield Buffer.from(`${text}\n`);
      else
        refuse(
          ErrorCode.InvalidRequest,
          'That is not a JSON-RPC 2.0 message.',
          withId.safeParse(message).data?.id,
        );
    }
  }
}

/** A line past the limit loses its middle as it arrives, so memory stays bounded. */
async function* linesOf(input: AsyncIterable<Buffer>): AsyncGenerator<{ text: string; isCut: boolean }> {
  let pieces: Buffer[] = [];
  let bytes = 0;
  for await (let chunk of input) {
    while (chunk.length > 0) {
      const end = chunk.indexOf(NEWLINE);
      const piece = end < 0 ? chunk : chunk.subarray(0, end);
      chunk = chunk.subarray(piece.length + 1);
      pieces.push(piece);
      bytes += piece.length;

      const isCut = bytes > MAX_MESSAGE_BYTES;
      if (isCut) {
        const line = Buffer.concat(pieces);
        pieces = [line.subarray(0, END_BYTES), line.subarray(-END_BYTES)];
      }
      if (end < 0) break;
      yield { text: new TextDecoder().decode(Buffer.concat(pieces)), isCut };
      pieces = [];
      bytes = 0;
    }
  }
}
