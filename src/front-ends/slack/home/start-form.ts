import type { types } from '@slack/bolt';
import { z } from 'zod';
import { plain } from '../render/blocks.js';
import { field, labelOf } from '../render/controls.js';

export const START_FORM = 'home:start';

/** Slack's limit for a menu. */
const MOST_OPTIONS = 100;

const choice = z.object({ selected_option: z.object({ value: z.string() }).nullish() });
const submission = z.object({
  user: z.object({ id: z.string() }),
  trigger_id: z.string(),
  view: z.object({
    state: z.object({
      values: z.object({
        repo: z.object({ repo: choice }),
        runtime: z.object({ runtime: choice }),
        prompt: z.object({ prompt: z.object({ value: z.string().nullish() }) }),
      }),
    }),
  }),
});

export function renderStartForm(repos: string[], runtimes: string[]): types.ModalView {
  const options = optionsOf(repos);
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
        options: optionsOf(runtimes),
        placeholder: plain("The repo's default"),
      }),
      field('prompt', 'First prompt', { type: 'plain_text_input', multiline: true }),
    ],
  };
}

/** Who submitted the form, and the input for `start`. */
export function readStartForm(body: unknown) {
  const { user, trigger_id, view } = submission.parse(body);
  const { repo, runtime, prompt } = view.state.values;
  const input = {
    repo: repo.repo.selected_option?.value,
    runtime: runtime.runtime.selected_option?.value,
    prompt: prompt.prompt.value?.trim() || undefined,
  };
  return { user: user.id, trigger: trigger_id, input };
}

function optionsOf(names: string[]): types.PlainTextOption[] {
  return names.slice(0, MOST_OPTIONS).map((name) => ({ text: labelOf(name), value: name }));
}
