// Markdown becomes DOM nodes and never HTML text, so nothing that an agent writes can be markup.
import type { MarkedToken, Token, Tokens } from 'marked';
import { type ComponentChild, h, type VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { markdownTokens } from '../../../domain/markdown.js';
import { Marked } from './marks.js';

const ENTITIES: Record<string, string> = {
  amp: '&',
  lt: '<',
  gt: '>',
  quot: '"',
  '#39': "'",
  nbsp: '\u00a0',
};

export function Markdown({ text }: { text: string }): VNode {
  return useMemo(() => {
    const tokens = markdownTokens(text);
    return (
      <div class="markdown">
        {tokens ? (
          nodes(tokens)
        ) : (
          <p class="verbatim">
            <Marked text={text} />
          </p>
        )}
      </div>
    );
  }, [text]);
}

function nodes(tokens: Token[]): ComponentChild[] {
  // With no extensions, every token is one of marked's own.
  return (tokens as MarkedToken[]).map(node);
}

function node(token: MarkedToken): ComponentChild {
  switch (token.type) {
    case 'paragraph':
      return <p>{nodes(token.tokens)}</p>;
    case 'heading':
      return h(`h${Math.min(token.depth + 2, 6)}`, null, nodes(token.tokens));
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, null, nodes(token.tokens));
    case 'br':
    case 'hr':
      return h(token.type, null);
    case 'code':
      return (
        <pre tabIndex={0}>
          <Marked text={token.text} />
        </pre>
      );
    case 'codespan':
      return (
        <code>
          <Marked text={token.text} />
        </code>
      );
    case 'list': {
      const items = token.items.map((item) => h('li', null, nodes(item.tokens)));
      return token.ordered ? <ol start={token.start || 1}>{items}</ol> : <ul>{items}</ul>;
    }
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'table':
      return table(token);
    case 'link':
      return link(token.href, nodes(token.tokens));
    case 'image':
      // Loading it would tell its server whatever the address holds.
      return link(token.href, `[image: ${token.text || token.href}]`);
    case 'text':
      return token.tokens ? nodes(token.tokens) : <Marked text={token.text.replace(/&(#?\w+);/g, decoded)} />;
    case 'escape':
      return token.text;
    case 'html':
      return h(token.block ? 'p' : 'span', { class: 'verbatim' }, <Marked text={token.raw.trimEnd()} />);
    case 'space':
    case 'def':
      return null;
    default:
      return token.raw;
  }
}

function decoded(entity: string, name: string): string {
  return Object.hasOwn(ENTITIES, name) ? (ENTITIES[name] ?? entity) : entity;
}

function link(href: string, label: ComponentChild): ComponentChild {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return <span title={href}>{label}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): VNode {
  const row = (tag: string, cells: Tokens.TableCell[]): ComponentChild =>
    h(
      'tr',
      null,
      ...cells.map(({ align, tokens }) => h(tag, { style: { textAlign: align } }, nodes(tokens))),
    );
  return (
    <div class="scrolls" tabIndex={0}>
      <table>
        <thead>{row('th', header)}</thead>
        <tbody>{rows.map((cells) => row('td', cells))}</tbody>
      </table>
    </div>
  );
}
