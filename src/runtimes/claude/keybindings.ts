// The user's `keybindings.json` can take away any key that Hero presses in the composer, but for Ctrl-C.

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { claudeFolderOf } from '../../config/user-folders.js';
import { parseJson } from '../../domain/json.js';

/** Those of Claude Code's own bindings that Hero uses. */
const DEFAULTS: [string, string][] = [
  ['enter', 'chat:submit'],
  ['ctrl+x enter', 'chat:queueSubmit'],
  ['ctrl+s', 'chat:stash'],
  ['escape', 'chat:cancel'],
];
/** The contexts whose bindings hold in the composer. */
const CONTEXTS = ['Global', 'Chat'];

const OTHER_NAMES = new Map([
  ['control', 'ctrl'],
  ['meta', 'alt'],
  ['opt', 'alt'],
  ['option', 'alt'],
  ['command', 'cmd'],
  ['super', 'cmd'],
  ['win', 'cmd'],
  ['return', 'enter'],
  ['esc', 'escape'],
]);
const TMUX_NAMES = new Map([
  ['enter', 'Enter'],
  ['escape', 'Escape'],
  ['tab', 'Tab'],
]);

/** For the keystrokes that need the kitty keyboard protocol, which Claude Code reads from any terminal. */
const MODIFIER_BITS = new Map([
  ['shift', 1],
  ['alt', 2],
  ['ctrl', 4],
  ['cmd', 8],
]);
const KEY_CODES = new Map([
  ['enter', 13],
  ['escape', 27],
  ['tab', 9],
  ['space', 32],
]);

const fileSchema = z.object({
  bindings: z.array(z.object({ context: z.string(), bindings: z.record(z.string(), z.string().nullable()) })),
});

/** Keys as tmux takes them. An action is missing if no key that Hero can press does it. */
export interface ComposerKeys {
  submit?: string[];
  stash?: string[];
  cancel?: string[];
  /** A sentence on what the user's file has made of a keystroke, such as `enter`. */
  explain(keystroke: string): string;
}

/** Claude Code follows edits to the file, so it is read for each use. */
export async function readComposerKeys(env: Record<string, string>): Promise<ComposerKeys> {
  const file = join(claudeFolderOf(env), 'keybindings.json');
  const blocks = parseJson(fileSchema, await readFile(file, 'utf8').catch(() => undefined))?.bindings ?? [];
  const own = blocks
    .filter(({ context }) => CONTEXTS.includes(context))
    .flatMap(({ bindings }) => Object.entries(bindings))
    .map(([chord, action]) => [normalised(chord), action] as const);
  const actions = new Map<string, string | null>([...DEFAULTS, ...own]);

  const startsChord = (chord: string): boolean =>
    [...actions].some(([longer, action]) => action && longer.startsWith(`${chord} `));
  const keysFor = (wanted: string): string[] | undefined =>
    [...actions]
      .filter(([chord, action]) => action === wanted && !startsChord(chord))
      .map(([chord]) => chord.split(' ').map(tmuxKeysOf))
      .find((keystrokes) => keystrokes.every((keys) => keys.length > 0))
      ?.flat();

  return {
    submit: keysFor('chat:submit') ?? keysFor('chat:queueSubmit'),
    stash: keysFor('chat:stash'),
    cancel: keysFor('chat:cancel'),
    explain(keystroke) {
      const action = actions.get(keystroke);
      if (startsChord(keystroke)) return `\`${file}\` makes \`${keystroke}\` the start of a chord.`;
      return `\`${file}\` binds \`${keystroke}\` to ${action ? `\`${action}\`` : 'nothing'}.`;
    },
  };
}

function normalised(chord: string): string {
  const keystrokes = chord.trim().toLowerCase().split(/\s+/);
  return keystrokes
    .map((keystroke) => {
      const names = keystroke.split('+').map((name) => OTHER_NAMES.get(name) ?? name);
      return [...names.slice(0, -1).sort(), names.at(-1)].join('+');
    })
    .join(' ');
}

/** Empty for a keystroke that Hero cannot press. */
function tmuxKeysOf(keystroke: string): string[] {
  const modifiers = keystroke.split('+');
  const key = modifiers.pop() ?? '';
  if (modifiers.length === 0) return [TMUX_NAMES.get(key) ?? []].flat();
  // The control codes of the other four letters are those of Backspace, Tab and Enter.
  if (/^ctrl\+[a-gk-ln-z]$/.test(keystroke)) return [`C-${key}`];

  const code = key.length === 1 ? key.codePointAt(0) : KEY_CODES.get(key);
  const bits = modifiers.reduce((sum, name) => sum + (MODIFIER_BITS.get(name) ?? Number.NaN), 1);
  return code && bits ? ['Escape', `[${code};${bits}u`] : [];
}
