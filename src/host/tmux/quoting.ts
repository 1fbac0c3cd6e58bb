/** One word for a POSIX shell. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** One word for a tmux script, in which `$`, `~`, `#`, `;` and line ends would otherwise have a meaning. */
function tmuxWord(text: string): string {
  const escaped = text.replace(
    /[^\w ./=:@,\u0080-\uffff-]/g,
    (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`,
  );
  return `"${escaped}"`;
}

/** One command of a tmux script. */
export function command(...words: string[]): string {
  return words.map(tmuxWord).join(' ');
}

/** Commands of which the first to fail stops the rest. */
export function chain(...commands: string[]): string {
  return commands.join(' ; ');
}

/** Runs `then` if the format `condition` holds for a pane. Nothing can happen between the test and the commands. */
export function when(paneId: string, condition: string, then: string, otherwise?: string): string {
  const test = command('if-shell', '-F', '-t', paneId, condition);
  return `${test} { ${then} }${otherwise ? ` { ${otherwise} }` : ''}`;
}
