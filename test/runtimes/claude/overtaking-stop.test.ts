import { expect, test } from 'vitest';
import { emptyCheckpoint } from '../../../src/runtimes/claude/checkpoint.js';
import { addPiece, endTurn, stopTurn } from '../../../src/runtimes/claude/turns.js';
import { Change } from '../../../src/runtimes/kit/recorder.js';

test('a Stop that gives up on the last piece of two text blocks repeats none of the last block', () => {
  const change = new Change(emptyCheckpoint());
  const piece = { prompt_id: 'p', message_id: 'm', index: 0, final: false, delta: 'first\nsecond 1\n' };
  addPiece(change, { id: 'a', at: 1, hook: piece });
  stopTurn(change, {
    id: 'b',
    at: 2,
    hook: { prompt_id: 'p', last_assistant_message: 'second 1\nsecond 2' },
  });
  endTurn(change, { outcome: 'done' });

  const messages = change.events.filter(({ kind }) => kind === 'message').map(({ markdown }) => markdown);
  expect(messages).toEqual(['first\nsecond 1\nsecond 2']);
});
