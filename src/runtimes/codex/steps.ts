import { parse } from 'shell-quote';
import stripAnsi from 'strip-ansi';
import { headOf, oneLine } from '../../domain/text.js';
import { resultInWords } from '../kit/plain-words.js';
import { shortPath } from '../kit/runtime.js';
import type { FileChange, Item } from './protocol.js';

const TITLE_CHARS = 200;
/** A longer command is shown with its wrapper, since parsing it would hold up the daemon. */
const UNWRAPPED_CHARS = 100_000;
const OUTPUT_CHARS = 2000;

const NOT_LISTED = /Network access to "([^"\s]+)" was blocked: domain is not on the allowlist/;

/** Codex wraps each command in the user's shell. Only a system shell is left out, as any other could be anything. */
const SHELL_WRAPPER = /^(?:\/usr(?:\/local)?|\/opt\/homebrew)?\/bin\/(?:ba|z)?sh -l?c /;

/** The command as the agent wrote it. */
export function unwrapCommand(command: string): string {
  if (command.length > UNWRAPPED_CHARS || !SHELL_WRAPPER.test(command)) return command;
  try {
    const [, , script, ...rest] = parse(command, (name) => `$${name}`);
    return typeof script === 'string' && rest.length === 0 ? script : command;
  } catch {
    return command;
  }
}

export function titleOfChanges(changes: FileChange[], cwd: string): string {
  const [only] = changes;
  if (!only || changes.length > 1) return `Edit ${changes.length} files`;
  const verb = { add: 'Create', delete: 'Delete' }[only.kind.type] ?? 'Edit';
  return `${verb} ${shortPath(only.path, cwd)}`;
}

/** How an item shows as a tool step, if it is one. */
export function stepOf(item: Item, cwd: string): { title: string; output?: string } | undefined {
  const step = describe(item, cwd);
  if (!step) return undefined;

  const title = titleOf(stripAnsi(step.title));
  return step.output ? { title, output: headOf(stripAnsi(step.output), OUTPUT_CHARS) } : { title };
}

/** The redactor cannot know a secret that is cut short, so a long title ends between two words. */
function titleOf(text: string): string {
  const head = oneLine(text, TITLE_CHARS + 2);
  if (head.length <= TITLE_CHARS) return head;
  return `${head.slice(0, Math.max(0, head.lastIndexOf(' ', TITLE_CHARS - 1)))}…`;
}

function describe(item: Item, cwd: string): { title: string; output?: string | null } | undefined {
  switch (item.type) {
    case 'commandExecution':
      return { title: `Run: ${unwrapCommand(item.command)}`, output: item.aggregatedOutput };
    case 'fileChange':
      return { title: titleOfChanges(item.changes, cwd) };
    case 'mcpToolCall':
      return {
        title: `${item.server}: ${item.tool}`,
        output:
          item.error?.message ??
          item.result?.content.map((part) => resultInWords(part.text ?? '')).join('\n'),
      };
    case 'dynamicToolCall':
      return { title: item.tool };
    case 'collabAgentToolCall':
      return { title: `Agent: ${item.prompt ?? item.tool}` };
    case 'webSearch':
      return { title: `Search the web: ${item.query ?? ''}` };
    case 'imageView':
      return { title: `View ${shortPath(item.path, cwd)}` };
    case 'imageGeneration':
      return { title: 'Make an image' };
    case 'contextCompaction':
      return { title: 'Compact the conversation' };
    default:
      return undefined;
  }
}

/** Codex ends a command at the first host that its proxy refuses, and says so last. */
export function refusedHostOf(item: Item): string | undefined {
  if (item.type !== 'commandExecution') return undefined;
  return NOT_LISTED.exec(item.aggregatedOutput?.slice(-OUTPUT_CHARS) ?? '')?.[1]?.toLowerCase();
}
