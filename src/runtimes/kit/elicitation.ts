// What an MCP server asks of the user in the middle of a tool call: to fill in a form, or to visit a page.

import { HeroError } from '../../domain/errors.js';
import type { EventOf } from '../../domain/events.js';
import { formOf, readForm } from '../../domain/form.js';
import type { Answer, Request } from '../../domain/request.js';

const THIS_MACHINE = /^(localhost|127\.[\d.]+|\[::1\])$/;

export interface Elicitation {
  server: string;
  message: string;
  /** For a form. */
  schema?: unknown;
  /** For a page. */
  url?: string;
}

type Form = Extract<Request, { type: 'question' }>;

/** Undefined for what a card cannot show, which is left to the terminal. A page becomes a form with no fields. */
export function formFor({ server, message, schema, url }: Elicitation): Form | undefined {
  if (url === undefined) return formOf(server, message, schema);
  const page = pageAt(url);
  if (!page) return undefined;
  const where = THIS_MACHINE.test(page.hostname) ? "in a browser on Hero's machine" : 'if you trust it';
  return formOf(server, `${message}\n\nOpen this page ${where}, then answer this card:\n${page.href}`, {});
}

/** A card's text is not a link, so this goes with it. */
export function linkFor({ server, url = '' }: Elicitation): EventOf<'notice'>[] {
  const page = pageAt(url);
  if (!page) return [];
  const text = `The MCP server \`${server}\` asks you to open a page at \`${page.host}\`.`;
  return [{ kind: 'notice', level: 'info', text, link: { text: `Open ${page.host}`, url: page.href } }];
}

/** The answer as MCP wants it. */
export function resultFor(elicitation: Elicitation, answer: Answer): { action: string; content?: object } {
  if (answer.type !== 'answers') return { action: 'decline' };
  if (elicitation.url !== undefined) return { action: 'accept' };
  const read = readForm(formFor(elicitation)?.questions ?? [], answer.answers);
  if ('problem' in read) throw new HeroError('invalid_input', read.problem);
  return { action: 'accept', content: read.content };
}

function pageAt(url: string): URL | undefined {
  return /^https?:/i.test(url) && URL.canParse(url) ? new URL(url) : undefined;
}
