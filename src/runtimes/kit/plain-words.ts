// Data as a person reads it on a phone: `name: value` lines, with no braces, quotes or escapes.

import { z } from 'zod';
import { parseJson } from '../../domain/json.js';

const INDENT = '  ';
/** Deeper than this, the indent would take more room than the data. */
const MAX_DEPTH = 20;
/** Only the start of a tool's output is shown, which is not worth parsing more for. */
const MAX_PARSED_CHARS = 100_000;

const dataSchema = z.union([z.array(z.unknown()), z.record(z.string(), z.unknown())]);
const messageSchema = z.union([
  z.object({ error: z.object({ message: z.string() }) }).transform(({ error }) => error.message),
  z.object({ message: z.string() }).transform(({ message }) => message),
]);

/** Leaves nothing out. Each line of a longer text is marked, so that none can pass for another field. */
export function fieldsInWords(value: unknown): string {
  return linesOf(value, 0).join('\n');
}

function linesOf(value: unknown, depth: number): string[] {
  if (value === null || value === undefined) return ['(none)'];
  if (typeof value !== 'object') {
    const lines = String(value).split('\n');
    return lines.length > 1 ? lines.map((line) => `| ${line}`) : [String(value) || '(empty)'];
  }
  if (depth > MAX_DEPTH) return [JSON.stringify(value)];

  const entries = Object.entries(value);
  if (entries.length === 0) return ['(empty)'];
  return entries.flatMap(([name, item]) => {
    const lines = linesOf(item, depth + 1);
    if (Array.isArray(value)) return lines.map((line, at) => (at === 0 ? '- ' : INDENT) + line);
    const label = /^[^\n:|]+$/.test(name) ? name : JSON.stringify(name);
    const isNested = typeof item === 'object' && item !== null && Object.keys(item).length > 0;
    return isNested || lines.length > 1
      ? [`${label}:`, ...lines.map((line) => INDENT + line)]
      : [`${label}: ${lines[0]}`];
  });
}

/** The result of an MCP tool, which is often JSON. */
export function resultInWords(text: string): string {
  const data = text.length <= MAX_PARSED_CHARS ? parseJson(dataSchema, text) : undefined;
  return data ? fieldsInWords(data) : text;
}

/** Both agents quote a provider's response whole. This keeps its message, and the words around it. */
export function errorInWords(text: string): string {
  const [start, end] = [text.indexOf('{'), text.lastIndexOf('}') + 1];
  const body = start >= 0 ? parseJson(dataSchema, text.slice(start, end)) : undefined;
  if (!body) return text;
  return text.slice(0, start) + (messageSchema.safeParse(body).data ?? fieldsInWords(body)) + text.slice(end);
}
