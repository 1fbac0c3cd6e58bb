// The small pieces that pages share.

import type { ComponentChildren, VNode } from 'preact';
import { statusOf, type Tone } from '../status.js';
import type { SessionView } from '../views.js';
import { Marked } from './marks.js';
import { Person } from './people.js';
import { SharedValue, useShared } from './shared-value.js';

export const FINDING_TONES = { problem: 'bad', warning: 'warn', ok: 'good' } as const;

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function StateBadge({ session }: { session: SessionView }): VNode {
  const { label, tone } = statusOf(session);
  return <Badge tone={tone}>{label}</Badge>;
}

/** Hero's own plain text, in which backticks mark code, or one of `people` by their id. */
export function Words({ text, people }: { text: string; people?: string[] }): VNode {
  function draw(part: string, index: number): VNode {
    if (index % 2 === 0) return <Marked key={index} text={part} />;
    if (people?.includes(part)) return <Person key={index} id={part} />;
    return (
      <code key={index}>
        <Marked text={part} />
      </code>
    );
  }
  return <>{text.split(/`([^`]+)`/).map(draw)}</>;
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

/** A touch screen's keyboard covers half of the page, and has no Shift+Enter. */
export function isTouchScreen(): boolean {
  return matchMedia('(pointer: coarse)').matches;
}

/** For a button that is about to go away. From the page itself, the next key would be a shortcut. */
export function passFocusOn({ toComposer = !isTouchScreen() } = {}): void {
  const places = [...(toComposer ? ['.composer textarea'] : []), '.stage > [tabindex]', 'main'];
  const [next] = places.flatMap((place) => document.querySelector<HTMLElement>(place) ?? []);
  next?.focus({ preventScroll: true });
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
