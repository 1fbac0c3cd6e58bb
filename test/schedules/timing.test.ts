import fc from 'fast-check';
import { expect, it } from 'vitest';
import { nextTimes, parseTiming, resetTimeIn, timingInWords } from '../../src/engine/schedules/timing.js';

const ZONE = 'America/New_York';
/** A Friday, 10:00 there. The clocks go forward on Sunday 14 March, and back on 7 November. */
const NOW = Date.parse('2027-03-12T15:00:00Z');
const onTheWall = (time, timeZone = ZONE) => new Date(time).toLocaleString('sv', { timeZone }).slice(5, 19);
const runs = (when, most = 3, now = NOW) => nextTimes(parseTiming(when, ZONE, now), ZONE, now, most);

it.each([
  ['in 10 seconds', 'once', ['03-12 10:00:10']],
  ['In 2 Hours', 'once', ['03-12 12:00:00']],
  ['in 48 hours', 'once', ['03-14 11:00:00']],
  ['tomorrow at 9', 'once', ['03-13 09:00:00']],
  ['monday at 9', 'once', ['03-15 09:00:00']],
  ['in 3 days at 9am', 'once', ['03-15 09:00:00']],
  ['at 03:00', 'once', ['03-13 03:00:00']],
  ['2027-04-01 17:30', 'once', ['04-01 17:30:00']],
  ['tomorrow at 9 UTC', 'once', ['03-13 04:00:00']],
  [
    'every weekday at 8:30',
    'at 08:30, Monday through Friday',
    ['03-15 08:30:00', '03-16 08:30:00', '03-17 08:30:00'],
  ],
  [
    'Every Mon and thursday at 5 pm',
    'at 17:00, only on Monday and Thursday',
    ['03-15 17:00:00', '03-18 17:00:00', '03-22 17:00:00'],
  ],
  ['daily at noon', 'at 12:00, every day', ['03-12 12:00:00', '03-13 12:00:00', '03-14 12:00:00']],
  [
    'every month on the last day at 9',
    'at 09:00, on the last day of the month',
    ['03-31 09:00:00', '04-30 09:00:00', '05-31 09:00:00'],
  ],
  ['every 90 minutes', 'every 90 minutes', ['03-12 11:30:00', '03-12 13:00:00', '03-12 14:30:00']],
  ['hourly', 'every hour', ['03-12 11:00:00', '03-12 12:00:00', '03-12 13:00:00']],
  [' 0  9 * * MON ', 'at 09:00, only on Monday', ['03-15 09:00:00', '03-22 09:00:00', '03-29 09:00:00']],
])('reads "%s"', (when, words, times) => {
  expect(timingInWords(parseTiming(when, ZONE, NOW))).toBe(words);
  expect(runs(when).map((time) => onTheWall(time))).toEqual(times);
});

it.each([
  ['tomorrow', 'what time of day'],
  ['tomorrow morning', 'what time of day'],
  ['every monday', 'what time of day'],
  ['at 3', 'by day or by night'],
  ['every day at 4:30', 'by day or by night'],
  ['3/4 at 9', 'either way round'],
  ['soon', 'does not understand'],
  ['tomorrow at 9 or 10', 'does not understand'],
  ['tomorrow at 25', 'does not understand'],
  ['every other day at 9', 'which days'],
  ['every month on the 31st at 9', 'Not every month'],
  ['2 hours ago', 'in the past'],
  ['0 0 30 2 *', 'never comes'],
  ['61 * * * *', 'not valid cron'],
  ['every 10 seconds', 'once a minute'],
  ['*/5 * * * * *', 'once a minute'],
  ['in 9 years', 'five years'],
])('refuses "%s", with examples', (when, why) => {
  expect(() => parseTiming(when, ZONE, NOW)).toThrow(new RegExp(`${why}.*For example: "in 2 hours"`));
});

it('runs a daily time once on each day, whatever daylight saving does to it', () => {
  const changes = [
    [ZONE, '2027-03-12', '2027-11-05'],
    ['Europe/Berlin', '2027-03-26', '2027-10-29'],
    ['Australia/Lord_Howe', '2027-04-02', '2027-10-01'],
  ].flatMap(([zone, ...days]) => days.map((day) => [zone, Date.parse(day)]));
  const times = fc.tuple(
    fc.constantFrom(...changes),
    fc.integer({ min: 0, max: 4 }),
    fc.constantFrom(0, 15, 30, 59),
  );
  fc.assert(
    fc.property(times, ([[zone, from], hour, minute]) => {
      const found = nextTimes({ type: 'cron', pattern: `${minute} ${hour} * * *` }, zone, from, 5);
      const days = found.map((time) => Date.parse(`2027-${onTheWall(time, zone).slice(0, 5)}`) / 86_400_000);
      expect(days.map((day) => day - days[0])).toEqual([0, 1, 2, 3, 4]);
    }),
    { seed: 1, numRuns: 60 },
  );
});

it('places a single time that daylight saving removes or doubles', () => {
  expect(runs('march 14 at 2:30am').map((time) => onTheWall(time).slice(0, 8))).toEqual(['03-14 03']);
  expect(runs('november 7 at 1:30am')).toHaveLength(1);
});

it.each([
  ["You've hit your limit · resets 3pm (Europe/London)", '03-12 10:00:00'],
  ['Your limit will reset at 5:30pm (America/New_York).', '03-12 17:30:00'],
  ['Weekly limit reached · resets Mar 16 at 10am', '03-16 10:00:00'],
  ['Reply once it resets, raise the limit.\nCodex said: Try again at 9:59 AM.', '03-12 09:59:00'],
  ['Try again at Mar 20th, 2027 3:05 PM.', '03-20 15:05:00'],
  ['or try again in 2 hours 5 minutes.', '03-12 12:05:00'],
  ['Send your message again when it resets, or try again later.', undefined],
])('finds the end of a limit in "%s"', (message, time) => {
  const found = resetTimeIn(message, ZONE, NOW);
  expect(found && onTheWall(found)).toBe(time);
});
