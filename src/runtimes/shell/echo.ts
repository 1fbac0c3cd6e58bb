import { RUN_LINE } from './marks.js';

const squeeze = (text: string) => text.replace(/\s/g, '');

/**
 * Of the lines that appeared after a prompt, those that are not the line editor's echo of `command`: what
 * background jobs printed. The echo comes last, and an editor may have broken it anywhere.
 */
export function withoutEcho(lines: string[], command: string): string[] {
  if (lines.some((line) => RUN_LINE.test(line))) return lines;

  const typed = squeeze(command);
  let echo = '';
  let count = lines.length;
  while (count > 0 && echo !== typed) {
    echo = squeeze(lines[count - 1] ?? '') + echo;
    if (!typed.endsWith(echo)) break;
    count -= 1;
  }
  return lines.slice(0, Math.min(count, lines.length - 1));
}
