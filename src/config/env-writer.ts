import { isDeepStrictEqual } from 'node:util';
import writeFileAtomic from 'write-file-atomic';
import { HeroError, messageOf } from '../domain/errors.js';
import { parseEnvFile } from './environment.js';
import { type Problem, readTextFile, settingsError } from './problems.js';

const QUOTES = ["'", '"', '`'];
const QUOTED = QUOTES.map((quote) => String.raw`${quote}(?:\\${quote}|[^${quote}])*${quote}`).join('|');
/** Matches every variable, ours or not, so that a line inside a quoted value is never taken for one. */
const ASSIGNMENT = new RegExp(
  String.raw`^([ \t]*(?:export[ \t]+)?)([\w.-]+)[ \t]*(?:=|:(?=\s))(?:[ \t]*(?:${QUOTED})(?=[ \t]*(?:#|$))|[^#\r\n]*[^#\s])?(#?)`,
  'gm',
);

/** Sets variables in a `.env` file in one step, with mode 0600. Every other line and comment stays. */
export async function updateEnvFile(path: string, values: Record<string, string>): Promise<void> {
  const problems: Problem[] = [];
  const before = (await readTextFile(path, problems)) ?? '';
  if (problems.length > 0) throw settingsError(problems);

  const after = withValues(before, values);
  if (!isDeepStrictEqual(parseEnvFile(after), { ...parseEnvFile(before), ...values })) {
    throw new HeroError(
      'invalid_settings',
      `${path} was left as it is, because the new values would not read back. Look there for a quote that is never closed.`,
    );
  }

  try {
    await writeFileAtomic(path, after, { mode: 0o600 });
  } catch (cause) {
    throw new HeroError('storage', `Could not write ${path}: ${messageOf(cause)}. Make it a writable file.`, {
      cause,
    });
  }
}

function withValues(text: string, values: Record<string, string>): string {
  const unwritten = new Map(Object.entries(values));
  const edited = text.replace(ASSIGNMENT, (line: string, lead: string, typed: string, comment: string) => {
    const name = typed.toUpperCase();
    const value = values[name];
    if (value === undefined) return line;
    unwritten.delete(name);
    return `${lead}${assignment(name, value)}${comment && ' #'}`;
  });

  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const added = [...unwritten].map(([name, value]) => assignment(name, value) + newline).join('');
  return edited + (added && /[^\n]$/.test(edited) ? newline : '') + added;
}

/** The format has no escapes, so a value takes whichever quotes carry it. */
function assignment(name: string, value: string): string {
  if (/^[\w@%+=:,./~-]*$/.test(value)) return `${name}=${value}`;

  const line = QUOTES.toSorted((a, b) => Number(value.includes(a)) - Number(value.includes(b)))
    .map((quote) => `${name}=${quote}${value}${quote}`)
    .find((candidate) => parseEnvFile(candidate)[name] === value);
  if (line) return line;
  throw new HeroError(
    'invalid_input',
    `${name} mixes more kinds of quotes than a .env file can hold. Remove one kind.`,
  );
}
