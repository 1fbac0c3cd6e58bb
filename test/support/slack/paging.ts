import { Violation } from './refusal.js';

/** A cursor names the next item, so pages hold still while messages arrive. */
export function pageOf(items, { args, workspace }, defaultLimit) {
  const keyOf = (item) => Buffer.from(`next:${item.ts ?? item.id ?? item}`).toString('base64');
  const size = Math.min(Number(args.limit) || defaultLimit, workspace.options.pageSize, 1000);
  const start = args.cursor ? items.findIndex((item) => keyOf(item) === args.cursor) : 0;
  if (start < 0) throw new Violation('invalid_cursor');
  const next = items[start + size];
  const more = { has_more: Boolean(next), response_metadata: { next_cursor: next ? keyOf(next) : '' } };
  return [items.slice(start, start + size), more];
}
