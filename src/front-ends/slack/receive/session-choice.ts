import type { types } from '@slack/bolt';
import { z } from 'zod';
import { stateInWords } from '../../../api/describe.js';
import type { AmbiguousSession } from '../../../api/engine.js';
import type { Rendered } from '../render/blocks.js';
import { buttonRow, labelOf, MOST_BUTTONS, VALUE_CHARS } from '../render/controls.js';
import { renderNotice } from '../render/notice.js';

const ACTION_PREFIX = 'choose-session:';

const clickSchema = z.object({
  actions: z.tuple([z.object({ action_id: z.string().startsWith(ACTION_PREFIX), value: z.string() })]),
});

/** Asks which session `line` is meant for, with a button for each of the most recently used. */
export function renderChoice({ choices, message }: AmbiguousSession, line: string): Rendered {
  const question = renderNotice({ text: message });
  if (choices.length === 0 || line.length > VALUE_CHARS) return question;

  const buttons = choices
    .toSorted((a, b) => b.activeAt - a.activeAt)
    .slice(0, MOST_BUTTONS)
    .map(
      (session): types.Button => ({
        type: 'button',
        action_id: ACTION_PREFIX + session.id,
        text: labelOf([session.id, session.runtime, session.repo, stateInWords(session)].join(' · ')),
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
