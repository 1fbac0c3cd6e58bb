import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fold } from '../../src/api/conversation.js';

const HERO = { via: 'hero', id: 'daemon' };

function entry(event, links = {}) {
  const queued = 'inputId' in event && {
    event: { kind: 'input.queued', inputId: event.inputId, text: 'hi' },
  };
  return { seq: 1, at: 1, actor: HERO, event, ...(queued && { queued }), ...links };
}

function foldAll(events, conversation = {}) {
  return events.flatMap((event) => fold(conversation, entry(event)));
}

const kindsOf = (events) => events.map(({ kind }) => kind);
const input = (what, inputId, more = {}) => ({ kind: `input.${what}`, inputId, ...more });
const step = (stepId, status) => ({ kind: 'step', turnId: 't', stepId, title: `Run ${stepId}`, status });
const STARTED = { kind: 'turn.started', turnId: 't', inputs: [1] };
const ENDED = { kind: 'turn.ended', turnId: 't', outcome: 'done' };

test('a turn answers the inputs that it took in, and not one that was only held', () => {
  const events = foldAll([
    STARTED,
    input('joined', 2, { turnId: 't' }),
    input('queued', 3),
    input('held', 3, { why: 'request' }),
    ENDED,
  ]);
  expect(events.at(-1).turn.inputs).toEqual([1, 2]);
});

test('an input that is offered twice stands in the conversation once', () => {
  const offers = [input('dispatched', 1), input('held', 1), input('dispatched', 1), input('accepted', 1)];
  expect(kindsOf(foldAll(offers)).filter((kind) => /sent|delivered/.test(kind))).toEqual([
    'input.sent',
    'input.delivered',
  ]);
});

test('an input that was refused is never taken for delivered', () => {
  const events = foldAll([input('dispatched', 1), input('refused', 1, { secret: true })]);
  expect(kindsOf(events)).not.toContain('input.delivered');
});

test('a step counts once, and one that never ended stays among those running', () => {
  const events = foldAll([STARTED, step('a', 'running'), step('a', 'failed'), step('b', 'running'), ENDED]);
  const { progress, runningSteps } = events.at(-1).turn;
  expect([progress, runningSteps]).toEqual([{ steps: 2, failed: 1, latest: 'Run b' }, { b: 'Run b' }]);
});

test('a step that ends after its turn opens no other, while one that a reader begins with does', () => {
  const late = foldAll([STARTED, ENDED, step('a', 'done'), { kind: 'turn.started', turnId: 'next' }]);
  expect(kindsOf(late)).toEqual(['turn.started', 'turn.ended', 'step', 'turn.started']);
  expect(foldAll([step('a', 'done'), ENDED]).at(-1).turn.progress.steps).toBe(1);
});

test.each([
  [{ kind: 'session.state', from: 'closing', to: 'closed' }, 'interrupted'],
  [{ kind: 'session.ended' }, 'interrupted'],
  [{ kind: 'turn.started', turnId: 'next' }, 'done'],
])('a turn that is left open is ended by %o', (event, outcome) => {
  expect(foldAll([STARTED, event]).slice(1)).toMatchObject([
    { kind: 'turn.ended', outcome, turn: { id: 't' } },
    event,
  ]);
});

test('a settled request comes with what was asked, and who answered', () => {
  const asked = { request: { type: 'plan' }, given: { answer: { type: 'deny' }, by: { id: 'UOWNER' } } };
  expect(fold({}, entry({ kind: 'request.closed', requestId: 'r', how: 'answered' }, { asked }))).toEqual([
    { kind: 'request.settled', requestId: 'r', how: 'answered', ...asked },
  ]);
});

test('a reader that stores its state as JSON, at any point, sees what one that never stopped sees', () => {
  const event = fc.oneof(
    fc.constantFrom(STARTED, ENDED, { kind: 'session.ended' }),
    fc.tuple(fc.constantFrom('a', 'b'), fc.constantFrom('running', 'done')).map((args) => step(...args)),
    fc
      .tuple(fc.constantFrom('queued', 'held', 'dispatched', 'accepted', 'joined'), fc.nat(3))
      .map(([what, id]) => input(what, id, { turnId: 't' })),
  );
  fc.assert(
    fc.property(fc.array(event), fc.array(event), (before, after) => {
      const conversation = {};
      foldAll(before, conversation);
      const stored = JSON.parse(JSON.stringify(conversation));
      expect(foldAll(after, stored)).toEqual(foldAll(after, conversation));
    }),
    { seed: 1 },
  );
});
