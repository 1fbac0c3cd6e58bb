import type { types } from '@slack/bolt';
import { z } from 'zod';
import { needInWords, needsPerson, requestSubject } from '../../../api/describe.js';
import type { SessionInfo } from '../../../api/engine.js';
import { type MachineInfo, machineInWords } from '../../../domain/machine.js';
import { type ScheduleInfo, scheduleInWords, targetInWords } from '../../../domain/schedule.js';
import { isLive } from '../../../domain/session.js';
import { count, oneLine } from '../../../domain/text.js';
import {
  aside,
  type Block,
  buttonRow,
  commandButton,
  escapeText,
  field,
  labelOf,
  plain,
  section,
  words,
} from '../render/blocks.js';
import { buttonsOf, headlineOf } from '../render/card.js';
import { threadUrl } from '../tables.js';

export const NEW_SESSION = 'home:new-session';
export const START_FORM = 'home:start';

/** A session takes two blocks, and a view holds 100. */
const MOST_SESSIONS = 46;
const MOST_SCHEDULES = 30;
const MOST_MACHINES = 12;

/** Slack's limit for a menu. */
const MOST_OPTIONS = 100;

const GROUPS: [title: string, holds: (session: SessionInfo) => boolean][] = [
  ['Needs you', (session) => needsPerson(session, session.requests.length > 0)],
  ['Live', (session) => isLive(session.state)],
  ['Local', (session) => session.phase === 'mirrored'],
  ['Stopped', () => true],
];

/** `workspaceUrl` ends in a slash. `notice` answers the viewer's last click. */
export function renderHome(
  sessions: SessionInfo[],
  workspaceUrl: string,
  notice?: string,
  schedules: ScheduleInfo[] = [],
  machines: MachineInfo[] = [],
): types.HomeView {
  const groupOf = (session: SessionInfo): number => GROUPS.findIndex(([, holds]) => holds(session));
  const scheduled = schedules.slice(0, MOST_SCHEDULES);
  const listing = machineBlocks(machines);
  // Not by activity, which would move a button from under the finger.
  const shown = sessions
    .toSorted((a, b) => groupOf(a) - groupOf(b) || b.createdAt - a.createdAt)
    .slice(0, MOST_SESSIONS - Math.ceil((scheduled.length + 1 + listing.length) / 2));

  const blocks = [
    buttonRow([{ type: 'button', action_id: NEW_SESSION, text: plain('New session'), style: 'primary' }]),
  ];
  if (notice) blocks.push(words(`⚠️ ${notice}`));
  GROUPS.forEach(([title], index) => {
    const group = shown.filter((session) => groupOf(session) === index);
    if (group.length === 0) return;
    blocks.push(
      { type: 'header', text: plain(title) },
      ...group.flatMap((session) => rowOf(session, workspaceUrl)),
    );
  });

  const hidden = sessions.length - shown.length;
  if (hidden > 0)
    blocks.push(aside(`And ${count(hidden, 'more session')}. \`/hero sessions\` lists them all.`));
  if (sessions.length === 0) {
    blocks.push(
      section("You have no sessions. Start one here, write in a repo's channel, or send Hero a message."),
    );
  }
  if (scheduled.length > 0)
    blocks.push({ type: 'header', text: plain('Schedules') }, ...scheduled.map(scheduleRow));
  return { type: 'home', blocks: [...blocks, ...listing] };
}

/** Those that are offline first. */
function machineBlocks(machines: MachineInfo[]): Block[] {
  if (machines.length === 0) return [];
  const shown = machines.toSorted((a, b) => Number(a.online) - Number(b.online)).slice(0, MOST_MACHINES);
  const hidden = machines.length - shown.length;
  return [
    { type: 'header', text: plain('Machines') },
    ...shown.map((each) =>
      words(`${each.online ? '🟢' : '⚪'} \`${each.name}\` ${oneLine(machineInWords(each), 300)}`),
    ),
    ...(hidden > 0
      ? [aside(`And ${count(hidden, 'more machine')}. \`/hero machines\` lists them all.`)]
      : []),
  ];
}

function scheduleRow(schedule: ScheduleInfo): Block {
  const { id, prompt, when, target, state } = schedule;
  const lines = [
    oneLine(prompt, 150),
    `${id} · ${when} · ${targetInWords(target)}`,
    scheduleInWords(schedule),
  ];
  const accessory =
    state === 'paused'
      ? commandButton('Resume schedule', 'reschedule', { id })
      : commandButton('Remove', 'unschedule', { id });
  return { type: 'section', text: plain(lines.join('\n')), accessory };
}

function rowOf(session: SessionInfo, workspaceUrl: string): Block[] {
  const { id, title } = session;
  const url = threadUrl(session, workspaceUrl);
  const waitsOn = session.requests[0]?.request;
  const way = url ? `<${url}|Open the thread>` : `\`hero attach ${id}\``;
  const command = waitsOn?.type === 'approval' && requestSubject(waitsOn);
  const why =
    needsPerson(session, !!waitsOn) && `${needInWords(session, waitsOn)}${command ? `: ${command}` : ''}`;
  const lines = [
    title && escapeText(title),
    headlineOf(session),
    why && escapeText(oneLine(why, 200)),
    `\`${id}\`${session.machine ? ` on \`${session.machine}\`` : ''} · ${way}`,
  ];
  const buttons = buttonsOf(session);
  return [section(lines.filter(Boolean).join('\n')), ...(buttons.length > 0 ? [buttonRow(buttons)] : [])];
}

const choice = z.object({ selected_option: z.object({ value: z.string() }).nullish() });
const submission = z.object({
  user: z.object({ id: z.string() }),
  trigger_id: z.string(),
  view: z.object({
    state: z.object({
      values: z.object({
        repo: z.object({ repo: choice }),
        runtime: z.object({ runtime: choice }),
        machine: z.object({ machine: choice }).optional(),
        prompt: z.object({ prompt: z.object({ value: z.string().nullish() }) }),
      }),
    }),
  }),
});

export function renderStartForm(
  repos: { name: string }[],
  runtimes: { runtime: string }[],
  machines: MachineInfo[] = [],
): types.ModalView {
  const machineMenu = {
    type: 'static_select',
    options: optionsOf(machines.map(({ name }) => name)),
    placeholder: plain('The least busy'),
  } as const;
  const options = optionsOf(repos.map(({ name }) => name));
  const repoMenu = { type: 'static_select', options, initial_option: options[0] } as const;
  return {
    type: 'modal',
    callback_id: START_FORM,
    title: plain('New session'),
    submit: plain('Start'),
    close: plain('Cancel'),
    blocks: [
      field('repo', 'Repo', repoMenu, false),
      field('runtime', 'Runtime', {
        type: 'static_select',
        options: optionsOf(runtimes.map(({ runtime }) => runtime)),
        placeholder: plain("The repo's default"),
      }),
      ...(machines.length > 1 ? [field('machine', 'Machine', machineMenu)] : []),
      field('prompt', 'First prompt', { type: 'plain_text_input', multiline: true }),
    ],
  };
}

/** Who submitted the form, and the input for `start`. */
export function readStartForm(body: unknown) {
  const { user, trigger_id, view } = submission.parse(body);
  const { repo, runtime, machine, prompt } = view.state.values;
  const input = {
    repo: repo.repo.selected_option?.value,
    runtime: runtime.runtime.selected_option?.value,
    on: machine?.machine.selected_option?.value,
    prompt: prompt.prompt.value?.trim() || undefined,
  };
  return { user: user.id, trigger: trigger_id, input };
}

function optionsOf(names: string[]): types.PlainTextOption[] {
  return names.slice(0, MOST_OPTIONS).map((name) => ({ text: labelOf(name), value: name }));
}
