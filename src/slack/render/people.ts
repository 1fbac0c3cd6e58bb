import { type Actor, LOCAL_USER } from '../../domain/actor.js';
import { type Rendered, section } from './blocks.js';
import { escapeText } from './text.js';

const PLACES: Record<Actor['via'], string> = {
  slack: 'Slack',
  cli: 'the command line',
  dashboard: 'the dashboard',
  bridge: 'an MCP client',
  personal: 'personal mode',
  terminal: 'the terminal',
  runtime: 'the agent',
  hero: 'Hero',
};

const isMember = (id: string): boolean => /^[UW][A-Z0-9_]+$/.test(id);

export function placeOf({ via }: Actor): string {
  return PLACES[via];
}

/** As mrkdwn. Slack notifies a member who is named in a post, and not one who is named by an edit. */
export function nameOf(id: string): string {
  if (isMember(id)) return `<@${id}>`;
  return id === LOCAL_USER ? 'the local user' : escapeText(id);
}

export function whoAndWhere(actor: Actor): string {
  if (actor.via === 'hero') return 'Hero';
  return actor.via === 'slack' ? nameOf(actor.id) : `${nameOf(actor.id)} from ${placeOf(actor)}`;
}

/** The mention that calls the owner, with a space after it. Empty for an owner who is not in Slack. */
export function callOf(owner: string): string {
  return isMember(owner) ? `<@${owner}> ` : '';
}

export function calling(owner: string, { text, blocks }: Rendered): Rendered {
  const call = callOf(owner);
  return { text: call + text, blocks: call ? [section(call.trim()), ...blocks] : blocks };
}
