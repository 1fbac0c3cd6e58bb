// The small pieces that pages share.

import type { ComponentChildren, VNode } from 'preact';
import type { Actor } from '../../../domain/actor.js';
import type { State } from '../../../domain/session.js';
import type { SessionView } from '../views.js';
import { SharedValue, useShared } from './shared-value.js';

export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'quiet';

export const TONES: Record<State, Tone> = {
  creating: 'busy',
  ready: 'good',
  running: 'busy',
  idle: 'good',
  paused: 'warn',
  closing: 'quiet',
  closed: 'quiet',
  archived: 'quiet',
  degraded: 'warn',
  recovering: 'busy',
  error: 'bad',
};

export const FINDING_TONES = { problem: 'bad', warning: 'warn', ok: 'good' } as const;

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function StateBadge({ session }: { session: SessionView }): VNode {
  const { state, needs, endedAt, turnId } = session;
  if (session.phase === 'mirrored') return <Badge tone={TONES[turnId ? 'running' : 'idle']}>local</Badge>;
  if (needs && state !== 'error' && state !== 'paused') return <Badge tone="warn">needs you</Badge>;
  const closed = endedAt ? 'ended' : 'stopped';
  return <Badge tone={TONES[state]}>{state === 'closed' ? closed : state}</Badge>;
}

/** Hero's own plain text, in which backticks mark code. */
export function Words({ text }: { text: string }): VNode {
  return (
    <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>
  );
}

export function Paragraph({
  text,
  ...attributes
}: {
  text?: string;
  class?: string;
  role?: 'alert';
}): VNode | null {
  if (!text) return null;
  return (
    <p {...attributes}>
      <Words text={text} />
    </p>
  );
}

export function Problem({ text }: { text?: string }): VNode {
  return <Paragraph class="callout bad" role="alert" text={text} />;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

const now = new SharedValue(Date.now());
setInterval(() => now.set(Date.now()), 5000);

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
  ['s', 1],
] as const;

export function Ago({ at }: { at: number }): VNode {
  useShared(now);
  const seconds = (Date.now() - at) / 1000;
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ['s', 1];
  return <Time at={at}>{seconds < 10 ? 'just now' : `${Math.floor(seconds / length)} ${unit} ago`}</Time>;
}

const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const DAY = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });

/** The time of day, after the date unless that is today. */
export function Time({ at, children }: { at: number; children?: string }): VNode {
  const day = DAY.format(at) === DAY.format() ? '' : `${DAY.format(at)}, `;
  return (
    <time dateTime={new Date(at).toISOString()} title={FULL.format(at)}>
      {children ?? day + CLOCK.format(at)}
    </time>
  );
}

export function nameOf({ via, id }: Actor): string {
  if (via === 'dashboard') return 'You';
  if (via === 'cli') return 'The command line';
  if (via === 'terminal') return 'The terminal';
  return via === 'slack' ? `${id} in Slack` : id;
}

export function fieldsOf(form: HTMLFormElement): Record<string, string> {
  const fields = [...new FormData(form)].map(([name, value]) => [name, `${value}`.trim()]);
  return Object.fromEntries(fields.filter(([, value]) => value));
}

/** An `onSubmit` handler that keeps the browser from sending the form itself. */
export function submitTo(handle: (form: HTMLFormElement) => void) {
  return (event: Event & { currentTarget: HTMLFormElement }): void => {
    event.preventDefault();
    handle(event.currentTarget);
  };
}

export function options(names: readonly string[]): VNode[] {
  return names.map((name) => <option key={name}>{name}</option>);
}
