import { expect, test } from 'vitest';
import { emptyCheckpoint } from '../../../src/runtimes/claude/checkpoint.js';
import { translate } from '../../../src/runtimes/claude/translate.js';
import { Change } from '../../../src/runtimes/kit/recorder.js';

test('a queued reply is reported as read after several late prompts have shared a turn ahead of it', () => {
  const change = new Change({ ...emptyCheckpoint(), queue: [{ digest: 'd', at: 1, inputId: 8, misses: 0 }] });
  const fire = (hook_event_name, prompt_id, fields, dequeues?) =>
    translate(
      change,
      { id: prompt_id, at: 5, hook: { hook_event_name, prompt_id, ...fields } },
      '/',
      dequeues,
    );

  for (const id of ['a', 'b', 'c']) fire('UserPromptSubmit', id, { prompt: id });
  fire('Stop', 'c', {});
  const opening = { how: 'opening', digest: 'd', at: 4, promptId: 'd' };
  fire('MessageDisplay', 'd', { message_id: 'm', index: 0, final: true, delta: 'hi' }, [opening]);

  expect(change.events).toContainEqual({ kind: 'input.read', id: 8 });
});
