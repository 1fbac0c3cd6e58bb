import { expect, test } from 'vitest';
import { sha256 } from '../../../src/domain/digest.js';
import { FORMAT } from '../../../src/runtimes/claude/checkpoint.js';
import { CheckpointCodec } from '../../../src/runtimes/kit/checkpoint.js';
import { scratch } from '../../support/scratch.js';

test('a checkpoint of release 0.1 is read whole, and stored again without its words', () => {
  const codec = new CheckpointCodec(FORMAT, scratch());
  const sent = { inputId: 3, digest: 'd', at: 1 };
  const kept = {
    cursor: 40,
    turn: { id: 't', startedAt: 1, unfinished: [{ id: 'm', pieces: [{ index: 0, text: 'hunter2' }] }] },
    requests: [{ id: 'r', type: 'plan', at: 2, hookPid: 9, input: { plan: 'hunter2' }, grants: [] }],
    lastAnswer: 'hunter2',
  };

  const state = codec.decode({
    ...kept,
    toldMessages: ['earlier'],
    dialog: { id: 'dialog-1', gist: 'hunter2' },
    sent: [{ ...sent, fate: 'queued' }],
  });
  expect(state).toMatchObject({
    ...kept,
    emittedMessages: ['earlier'],
    dialog: { id: 'dialog-1', digest: sha256('hunter2') },
    sent: [{ ...sent, status: 'queued' }],
  });

  const stored = JSON.stringify(codec.encode(state));
  expect(stored).not.toContain('hunter2');
  expect(codec.decode(JSON.parse(stored))).toEqual(state);
});
