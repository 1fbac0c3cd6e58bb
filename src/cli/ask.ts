import type { Reply } from '../api/engine.js';
import { heroPaths } from '../config/paths.js';
import { imageTypeOf } from '../domain/images.js';
import { withoutControls } from '../domain/text.js';
import { askDaemon } from '../front-ends/control/client.js';

/** Runs a verb in the daemon of this `HERO_HOME`. */
export function ask(verb: string, input: unknown = {}, timeoutMs?: number): Promise<Reply> {
  return askDaemon(heroPaths(process.env).controlSocket, verb, input, timeoutMs);
}

export function printReply({ text, block, data, file }: Reply, asJson: boolean | undefined): void {
  if (file && !asJson) {
    // Only the file goes to stdout, so that it can be piped.
    const content = Buffer.from(file.base64, 'base64');
    if (text) console.error(withoutControls(text));
    if (!process.stdout.isTTY) process.stdout.write(content);
    else if (imageTypeOf(content))
      console.error(`That is an image. To save it, add: > ${withoutControls(file.name)}`);
    else process.stdout.write(withoutControls(content.toString()));
    return;
  }
  console.log(
    asJson
      ? JSON.stringify(data ?? file ?? { text }, null, 2)
      : withoutControls([text, block].filter(Boolean).join('\n\n')),
  );
}
