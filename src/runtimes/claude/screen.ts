import stripAnsi from 'strip-ansi';

const RULE = /^─{8}/;
const DIALOG_TOP = /^[─▔]{8}/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it looks for the escape sequence of dim text
const DIM = /\x1b\[(?:0;)?2m/;

export interface Composer {
  /** In `shell` mode, which a typed `!` begins, the text would run as a command. */
  mode: 'prompt' | 'shell';
  hasDraft: boolean;
  /** As much of the draft as shows, with the screen's own line breaks. */
  draft: string;
  /** In vim's insert mode, Escape only leaves that mode. */
  isInserting: boolean;
  hasStash: boolean;
}

/** The input box, if a screen captured with its escape sequences shows it. */
export function composerOf(screen: string): Composer | undefined {
  const lines = stripAnsi(screen).split('\n');
  const top = composerTop(lines);
  if (top < 0) return undefined;

  const bottom = lines.findIndex((line, at) => at > top && RULE.test(line));
  // In a history search, Enter would send the match.
  if (/search prompts/i.test(lines.slice(bottom).join(' '))) return undefined;

  const text = lines.slice(top + 1, bottom).join('\n');
  const isPlaceholder = DIM.test(screen.split('\n')[top + 1]?.replace(/^.*?[❯!]/, '') ?? '');
  const draft = isPlaceholder ? '' : text.slice(1).trim();
  return {
    mode: text.startsWith('!') ? 'shell' : 'prompt',
    hasDraft: draft !== '',
    draft,
    isInserting: /-- (INSERT|VISUAL)/.test(lines.slice(bottom).join(' ')),
    hasStash: /\bstashed\b/i.test(lines[top - 1] ?? ''),
  };
}

/** The line under the composer names the permission mode. */
export function showsPlanMode(screen: string): boolean {
  return /\bplan mode on\b/.test(footerOf(screen));
}

/** What the status file would say, going by a screen captured with its escape sequences. */
export function statusOf(screen: string): 'idle' | 'busy' | 'waiting' {
  if (!composerOf(screen)) return 'waiting';
  return /\besc to interrupt\b/.test(footerOf(stripAnsi(screen))) ? 'busy' : 'idle';
}

/** The part of a screen that a dialog takes up, without the conversation above it. */
export function dialogOf(screen: string): string {
  const lines = stripAnsi(screen).split('\n');
  const lastMessage = lines.findLastIndex((line) => /^[●⏺✻]/.test(line));
  const top = lines.findIndex((line, at) => at > lastMessage && DIALOG_TOP.test(line));
  const isOnlyComposer = top === composerTop(lines);
  return lines
    .slice(isOnlyComposer ? 0 : top + 1)
    .join('\n')
    .replace(/\n{3,}/g, '\n\n')
    .replace(/^\n+/, '')
    .trimEnd();
}

export function offersKeys(dialog: string): boolean {
  return /❯|\b(esc|enter) to \w|\bpress \w/i.test(dialog);
}

function footerOf(screen: string): string {
  const lines = screen.split('\n');
  return lines.slice(lines.findLastIndex((line) => RULE.test(line))).join('\n');
}

function composerTop(lines: string[]): number {
  const lastRule = lines.findLastIndex((line) => RULE.test(line));
  return lines.findLastIndex(
    (line, at) => at < lastRule && RULE.test(line) && /^[❯!](\s|$)/.test(lines[at + 1] ?? ''),
  );
}
