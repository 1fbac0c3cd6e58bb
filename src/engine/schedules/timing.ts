// What people mean by a time. chrono reads words, and croner knows time zones and cron.

import { casual, type ParsedResult } from 'chrono-node/en';
import { Cron } from 'croner';
import cronstrue from 'cronstrue';
import { HeroError, messageOf } from '../../domain/errors.js';
import type { Timing } from '../../domain/schedule.js';
import { count, straighten } from '../../domain/text.js';
import { DAY_MS, HOUR_MS } from '../../domain/time.js';

const SHORTEST_INTERVAL_MS = 60_000;
const FURTHEST_MS = 5 * 365 * DAY_MS;
const EXAMPLES =
  'For example: "in 2 hours", "tomorrow at 9", "friday at 5pm", "every weekday at 8:30", "every 15 minutes", or cron such as "0 9 * * 1".';

const DAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
const DAY_GROUPS = new Map([
  ['day', '*'],
  ['weekday', '1-5'],
  ['workday', '1-5'],
  ['weekend', '0,6'],
]);
const UNIT_MS = new Map([
  ['second', 1000],
  ['sec', 1000],
  ['minute', 60_000],
  ['min', 60_000],
  ['hour', HOUR_MS],
]);

/** Throws, with examples, for what could mean more than one thing. */
export function parseTiming(typed: string, timeZone: string, now: number): Timing {
  const text = straighten(typed).trim().toLowerCase().replace(/\s+/g, ' ');
  const isCron =
    text.startsWith('@') || (/^[\d*][\d*,/-]*( [\w*,/#?-]+){4,5}$/.test(text) && /\*|^[\d ,/-]+$/.test(text));
  const repeats = /^(every|each|daily|hourly|weekly|monthly|weekdays|weekends|on \w+days)\b/.test(text);
  const timing = isCron ? cronIn(text) : repeats ? repetitionIn(text, now) : momentIn(text, timeZone, now);

  const times = nextTimes(timing, timeZone, now, 3);
  const [first] = times;
  if (first === undefined) refuse(`"${typed}" ${timing.type === 'once' ? 'is in the past' : 'never comes'}.`);
  if (first - now > FURTHEST_MS) refuse(`"${typed}" is more than five years away.`);
  if (times.some((time, index) => time - (times[index - 1] ?? -Infinity) < SHORTEST_INTERVAL_MS))
    refuse('A schedule may repeat once a minute at most.');
  return timing;
}

/** The first time after `after`. A time that daylight saving removes comes with the change; one that it doubles comes once. */
export function nextTime(timing: Timing, timeZone: string, after: number): number | undefined {
  switch (timing.type) {
    case 'once':
      return timing.at > after ? timing.at : undefined;
    case 'interval':
      return (
        timing.since + (Math.floor(Math.max(0, after - timing.since) / timing.everyMs) + 1) * timing.everyMs
      );
    case 'cron':
      return new Cron(timing.pattern, { timezone: timeZone }).nextRun(new Date(after))?.getTime();
  }
}

export function nextTimes(timing: Timing, timeZone: string, after: number, most: number): number[] {
  const times: number[] = [];
  for (
    let time = nextTime(timing, timeZone, after);
    time !== undefined;
    time = nextTime(timing, timeZone, time)
  )
    if (times.push(time) === most) break;
  return times;
}

export function timingInWords(timing: Timing): string {
  if (timing.type === 'once') return 'once';
  if (timing.type === 'interval') {
    const [unit, unitMs] = [...UNIT_MS].findLast(
      ([name, each]) => name.length > 3 && timing.everyMs % each === 0,
    ) ?? ['second', 1000];
    return `every ${count(timing.everyMs / unitMs, unit).replace(/^1 /, '')}`;
  }
  const words = cronstrue.toString(timing.pattern, {
    use24HourTimeFormat: true,
    verbose: true,
    throwExceptionOnParseError: false,
  });
  return words.charAt(0).toLowerCase() + words.slice(1);
}

function refuse(why: string): never {
  throw new HeroError('invalid_input', `Nothing was scheduled. ${why} ${EXAMPLES}`);
}

function cronIn(pattern: string): Timing {
  try {
    new Cron(pattern).nextRun();
  } catch (error) {
    refuse(`"${pattern}" is not valid cron (${messageOf(error).replace(/^CronPattern: /, '')}).`);
  }
  return { type: 'cron', pattern };
}

function repetitionIn(text: string, now: number): Timing {
  const [, amount = '1', unit = ''] =
    /^(?:every|each) (?:(\d{1,6}) ?)?([a-z]+?)s?$/.exec(text.replace(/^hourly$/, 'every hour')) ?? [];
  const unitMs = UNIT_MS.get(unit);
  if (unitMs) return { type: 'interval', everyMs: Math.max(1, Number(amount)) * unitMs, since: now };

  const [, days = '', time] =
    /^(?:every |each |on )?(.+?)(?: at| @)? (\d{1,2}(?:[:.]\d\d)? ?(?:[ap]\.?m\.?)?|noon|midnight)$/.exec(
      text,
    ) ?? [];
  if (!time) refuse(`"${text}" does not say at what time of day.`);
  const [clock] = casual.parse(/^\d/.test(time) ? `at ${time.replace(/(?<=\d)\.(?=\d)/, ':')}` : time);
  if (!clock?.start.isCertain('hour')) refuse(`"${time}" is not a time of day.`);
  assertHalfOfDay(clock);
  const at = `${clock.start.get('minute')} ${clock.start.get('hour')}`;

  const dayOfMonth = /^month(?:ly)? on (?:the )?(\d{1,2}|last)(?:st|nd|rd|th)?(?: day)?$/.exec(days)?.[1];
  if (Number(dayOfMonth) > 28) refuse('Not every month has that day. Say "on the last day", or use cron.');
  if (dayOfMonth) return cronIn(`${at} ${dayOfMonth === 'last' ? 'L' : dayOfMonth} * *`);
  const named = days
    .replace(/^week(ly)? on /, '')
    .replace(/^daily$/, 'day')
    .split(/,? and |, ?| /);
  return cronIn(
    `${at} * * ${named.map((name) => dayIn(name) ?? refuse(`Hero does not know which days "${days}" means.`)).join()}`,
  );
}

/** As cron writes it. */
function dayIn(word: string): string | undefined {
  const name = word.replace(/s$/, '');
  const index = name.length >= 3 ? DAYS.findIndex((day) => day.startsWith(name)) : -1;
  return DAY_GROUPS.get(name) ?? (index === -1 ? undefined : `${index}`);
}

function momentIn(text: string, timeZone: string, now: number): Timing {
  const [found, ...others] = readTimes(text, timeZone, now);
  const leftOver = text.replace(found?.text ?? '', '').replace(/\b(at|on)\b|[ .,]/g, '');
  if (!found || others.length > 0 || leftOver !== '' || found.end)
    refuse(`Hero does not understand "${text}" as one time.`);
  if (found.tags().has('parser/SlashDateFormatParser'))
    refuse(`In "${text}", the day and the month could be either way round. Name the month.`);
  const isRelative =
    found.tags().has('result/relativeDate') && !found.tags().has('parser/ENTimeExpressionParser');
  if (!isRelative && !found.start.isCertain('hour')) refuse(`"${text}" does not say at what time of day.`);
  if (!isRelative) assertHalfOfDay(found);
  return { type: 'once', at: isRelative ? found.date().getTime() : instantOf(found, timeZone) };
}

/** A bare hour from 1 to 6 is ambiguous. From 7 on, it is read on the 24-hour clock. */
function assertHalfOfDay({ start, text }: ParsedResult): void {
  const hour = start.get('hour') ?? 0;
  if (hour >= 1 && hour <= 6 && !start.isCertain('meridiem') && !new RegExp(`(^|[ t])0${hour}`).test(text))
    refuse(`"${text}" could be by day or by night. Add am or pm, or write 0${hour}:00 or ${hour + 12}:00.`);
}

function readTimes(text: string, timeZone: string, now: number): ParsedResult[] {
  return casual.parse(
    text,
    { instant: new Date(now), timezone: offsetMinutes(timeZone, now) },
    { forwardDate: true },
  );
}

function offsetMinutes(timeZone: string, at: number): number {
  const name = new Date(at).toLocaleString('en-US', { timeZone, timeZoneName: 'longOffset' });
  const [, sign = '+', hours = '0', minutes = '0'] = /GMT([+-])(\d+):(\d+)/.exec(name) ?? [];
  return Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes));
}

/** chrono takes today's offset for every day, so a time on the wall clock is placed by croner. */
function instantOf({ start }: ParsedResult, timeZone: string): number {
  if (start.isCertain('timezoneOffset')) return start.date().getTime();
  const [year = 0, month = 1, ...rest] = (['year', 'month', 'day', 'hour', 'minute', 'second'] as const).map(
    (part) => start.get(part) ?? 0,
  );
  const onTheWall = new Date(Date.UTC(year, month - 1, ...rest)).toISOString().slice(0, 19);
  return new Cron(onTheWall, { timezone: timeZone }).getOnce()?.getTime() ?? start.date().getTime();
}

/** When a usage limit ends, if its message names that. A time with no zone is this machine's. */
export function resetTimeIn(message: string, machineZone: string, now: number): number | undefined {
  const words = /\b(?:resets?|try again)\s+((?:at|in|on|after)\s+)?([^\n·|]*\d[^\n·|]*)/gi;
  for (const [, lead = '', rest = ''] of message.slice(0, 2000).matchAll(words)) {
    const named = /\(([A-Za-z_]+\/[\w/+-]+|UTC)\)/.exec(rest)?.[1];
    const zone = named && isTimeZone(named) ? named : machineZone;
    // The time is given to the minute, so it may have just passed.
    const [found] = readTimes(
      `${lead}${rest.replace(/\(.*/, '')}`,
      zone,
      /^(in|after)/i.test(lead) ? now : now - 120_000,
    );
    if (found) return found.start.isCertain('hour') ? instantOf(found, zone) : found.date().getTime();
  }
  return undefined;
}

export function isTimeZone(name: string): boolean {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone: name }));
  } catch {
    return false;
  }
}
