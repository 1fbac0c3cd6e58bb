import { z } from 'zod';
import type { Usage } from '../../domain/session.js';
import type { Change } from './checkpoint.js';

/** Its token counts cover only the last call, so totals come from the transcript. */
export const statusLineSchema = z.object({
  session_id: z.string(),
  model: z.object({ id: z.string().min(1).max(200) }),
  cost: z.object({ total_cost_usd: z.number() }).optional(),
  context_window: z.object({ used_percentage: z.number().nullish() }).optional(),
});

export type StatusLine = z.output<typeof statusLineSchema>;

export function setModel({ state, events }: Change, model: string): void {
  if (state.model !== model) events.push({ kind: 'session.changed', facts: { model } });
  state.model = model;
}

export function noteUsage(change: Change, line: StatusLine | undefined): void {
  const { state } = change;
  if (!line || line.session_id !== state.conversation?.id) return;
  setModel(change, line.model.id);

  const usage = {
    inputTokens: state.conversation.inputTokens,
    outputTokens: state.conversation.outputTokens,
    contextPercent: line.context_window?.used_percentage ?? 0,
    costUsd: line.cost?.total_cost_usd ?? 0,
  } satisfies Usage;
  if (Object.entries(usage).every(([name, value]) => (state.usage[name] ?? 0) === value)) return;

  state.usage = usage;
  change.events.push({ kind: 'session.changed', facts: { usage } });
}
