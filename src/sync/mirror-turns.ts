import { randomUUID } from 'node:crypto';
import type { LocalEvent } from '../runtimes/local.js';
import type { RuntimeEvent } from '../runtimes/runtime.js';
import type { SessionRecord } from '../sessions/record.js';
import { recordReport } from '../sessions/runtime-events.js';
import type { Position } from './position.js';

/** Journals a local event as a runtime of Hero's own would tell it, and keeps `position.steps` in line. */
export function mirrorEvent(record: SessionRecord, event: LocalEvent, position: Position): void {
  const tell = (told: RuntimeEvent): void => recordReport(record, [told], undefined);
  const inTurn = (): string => {
    const turnId = record.session.turnId ?? randomUUID();
    tell({ kind: 'turn.started', turnId });
    return turnId;
  };

  switch (event.type) {
    case 'prompt':
      tell({ kind: 'session.changed', facts: { branch: event.branch } });
      tell({ kind: 'prompt.typed', text: event.text });
      inTurn();
      return;

    case 'message':
      tell({ kind: 'message', turnId: inTurn(), messageId: event.id, markdown: event.markdown });
      return;

    case 'step': {
      const { id, status, output, title = position.steps[id] } = event;
      if (title === undefined) return;
      if (status === 'running') position.steps[id] = record.store.redact(title);
      else delete position.steps[id];
      tell({ kind: 'step', turnId: inTurn(), stepId: id, title, status, output });
      return;
    }

    case 'end': {
      const { turnId } = record.session;
      const unfinished = Object.entries(position.steps);
      position.steps = {};
      if (!turnId) return;
      for (const [stepId, title] of unfinished)
        tell({ kind: 'step', turnId, stepId, title, status: 'failed' });
      tell({ kind: 'turn.ended', turnId, outcome: event.outcome, error: event.error });
    }
  }
}
