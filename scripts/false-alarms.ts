// Runs the guards over text that holds no live secret and is no command, and counts what they flag:
//   node scripts/run.js scripts/false-alarms.ts [--list] [folder...]
// It reads the READMEs and change logs under each folder. With no folder: under node_modules, and this clone's git log.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { parse } from 'dotenv';
import { shellWord } from '../src/host/tmux/quoting.js';
import { harmOf } from '../src/policy/destructive.js';
import { createRedactor, secretValues } from '../src/policy/redaction.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const DOCUMENT = /^(readme|changelog|changes|history|news)(\.(md|markdown|rst|txt|debian))?(\.gz)?$/i;
const SHELL_BLOCK = /^```(?:sh|bash|shell|zsh)\n([\s\S]*?)^```/gm;
/** With a value that is long enough to be redacted. */
const ASSIGNMENT = /^ *(?:export )?[A-Z][A-Z0-9_]+=(?:"[^"$\n]{12,}"|'[^'\n]{12,}'|[^\s"'$`]{12,})/gm;

interface Trial {
  name: string;
  samples: string[];
  /** What to show of a sample that is flagged. */
  alarm(sample: string): string | undefined;
}

function documentsUnder(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return documentsUnder(path);
    if (!entry.isFile() || !DOCUMENT.test(entry.name)) return [];
    const bytes = readFileSync(path);
    return `${path.endsWith('.gz') ? gunzipSync(bytes) : bytes}`.replaceAll('\r\n', '\n');
  });
}

function commitMessages(): string[] {
  const options = { cwd: ROOT, encoding: 'utf8', maxBuffer: 2 ** 28 } as const;
  return execFileSync('git', ['log', '-z', '--format=%B'], options).split('\0');
}

const redact = createRedactor();

function redactedLine(text: string): string | undefined {
  const shown = redact(text);
  return shown === text ? undefined : text.split('\n').find((line) => !shown.includes(line)) || text;
}

function heldAs(command: (text: string) => string): Trial['alarm'] {
  return (text) => {
    const harm = harmOf(command(text));
    return harm && `${harm}: ${text.split('\n').find((line) => harmOf(line)) ?? text}`;
  };
}

function takenForSecret(assignment: string): string | undefined {
  const environment = parse(assignment);
  const secrets = secretValues({ environment, passEnv: Object.keys(environment), slack: undefined });
  return secrets.length > 0 ? assignment : undefined;
}

const { values, positionals } = parseArgs({ options: { list: { type: 'boolean' } }, allowPositionals: true });
const distinct = (texts: string[]): string[] => [...new Set(texts.filter((text) => text.trim()))];
const documents = distinct(
  positionals.length > 0
    ? positionals.flatMap(documentsUnder)
    : [...documentsUnder(join(ROOT, 'node_modules')), ...commitMessages()],
);
const paragraphs = distinct(documents.flatMap((text) => text.split(/\n\s*\n/)));
const matches = (pattern: RegExp): string[] =>
  distinct(documents.flatMap((text) => [...text.matchAll(pattern)].map((found) => found.at(-1) ?? '')));

const trials: Trial[] = [
  { name: 'Paragraphs redacted, or refused as input', samples: paragraphs, alarm: redactedLine },
  {
    name: 'Paragraphs held in a here-document',
    samples: paragraphs,
    alarm: heldAs((text) => `cat > notes.md <<'END_OF_NOTES'\n${text}\nEND_OF_NOTES`),
  },
  {
    name: 'Paragraphs held as a commit message',
    samples: paragraphs,
    alarm: heldAs((text) => `git commit -m ${shellWord(text)}`),
  },
  { name: 'Shell examples held', samples: matches(SHELL_BLOCK), alarm: heldAs((text) => text) },
  { name: 'Example variables hidden when passed', samples: matches(ASSIGNMENT), alarm: takenForSecret },
];

const megabytes = documents.reduce((sum, text) => sum + Buffer.byteLength(text), 0) / 1e6;
console.log(`${documents.length} texts, ${megabytes.toFixed(1)} MB`);
for (const { name, samples, alarm } of trials) {
  const alarms = samples.flatMap((sample) => alarm(sample) ?? []);
  console.log(`${name}: ${alarms.length} of ${samples.length}`);
  if (values.list) for (const text of alarms) console.log(`    ${JSON.stringify(text.trim().slice(0, 200))}`);
}
