/** The keys that a user may press in a pane, as tmux names them. */
export const SAFE_KEYS = [
  ...['Enter', 'Escape', 'Tab', 'BTab', 'Space', 'BSpace'],
  ...['Up', 'Down', 'Left', 'Right', 'Home', 'End', 'PageUp', 'PageDown'],
  ...['C-c', 'C-d', 'C-z', 'C-l', 'C-u'],
  ...['y', 'n', 'q', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9'],
];

const OTHER_NAMES = new Map([
  ['return', 'enter'],
  ['esc', 'escape'],
  ['shift-tab', 'btab'],
  ['backspace', 'bspace'],
  ['pgup', 'pageup'],
  ['pgdn', 'pagedown'],
]);

/** The safe key that a person means by `typed` (`esc`, `Ctrl+C`, `^c`), if any. */
export function safeKey(typed: string): string | undefined {
  const name = typed
    .toLowerCase()
    .replace('+', '-')
    .replace(/^(ctrl-|control-|\^)/, 'c-');
  const wanted = OTHER_NAMES.get(name) ?? name;
  return SAFE_KEYS.find((key) => key.toLowerCase() === wanted);
}

/** The size of a pane that nobody has resized. */
export const PANE_SIZE = { columns: 120, rows: 40 };

/** At a shell's prompt, typed keys would wait there for any Enter, and no guard would have seen the whole command. */
export const NO_PROGRAM = 'No program is running that could take keys. A plain reply runs a command.';

/** The keys that a dialog's card offers. */
export function dialogKeys(screen: string): string[] {
  const numbered = screen.match(/(?<!\S)[1-9](?=\. )/g) ?? [];
  const yesOrNo = /\by\/n\b/i.test(screen) ? ['y', 'n'] : [];
  return ['Up', 'Down', 'Enter', 'Escape', ...new Set(numbered), ...yesOrNo];
}
