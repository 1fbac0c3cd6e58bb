import type { types } from '@slack/bolt';
import { z } from 'zod';
import type { HeroError } from '../../../domain/errors.js';
import type { Rendered } from '../render/blocks.js';
import { buttonRow, labelOf, MOST_BUTTONS, VALUE_CHARS } from '../render/controls.js';
import { renderNotice } from '../render/notice.js';

const ACTION_PREFIX = 'choose-session:';

const clickSchema = z.object({
  actions: z.tuple([z.object({ action_id: z.string().startsWith(ACTION_PREFIX), value: z.string() })]),
});

/** Asks which session `line` is meant for, with a button for each of the most recently used. */
export function renderChoice({ choices = [], message }: HeroError, line: string): Rendered {
  const question = renderNotice({ text: message });
  if (choices.length === 0 || line.length > VALUE_CHARS) return question;

  const buttons = choices.slice(0, MOST_BUTTONS).map(
    ({ id, label }): types.Button => ({
      type: 'button',
      action_id: ACTION_PREFIX + id,
      text: labelOf(label),
      value: line,
    }),
  );
  return { ...question, blocks: [...question.blocks, buttonRow(buttons)] };
}

/** The choice that a click makes, if it is on one of those buttons. */
export function choiceOf(click: unknown): { sessionId: string; line: string } | undefined {
  const action = clickSchema.safeParse(click).data?.actions[0];
  return action && { sessionId: action.action_id.slice(ACTION_PREFIX.length), line: action.value };
}
