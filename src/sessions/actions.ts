import { HeroError } from '../domain/errors.js';
import type { ActionOutcome, Driver, Receipt } from '../runtimes/runtime.js';
import type { Action } from '../store/input-table.js';
import type { SessionRecord } from './record.js';

/** Has the runtime carry out an action, and tells the thread. */
export async function perform(record: SessionRecord, driver: Driver, action: Action): Promise<Receipt> {
  try {
    const done = begin(driver, action);
    if (!done) return { status: 'refused', why: `A ${record.session.runtime} session cannot do that.` };
    if ((await done) === 'busy') return { status: 'held', why: 'busy' };
  } catch (error) {
    if (error instanceof HeroError) return { status: 'refused', why: error.message };
    throw error;
  }
  if (action.type === 'model') record.change({ model: action.model });
  record.tell('info', outcomeOf(action));
  return { status: 'accepted' };
}

function begin(driver: Driver, action: Action): Promise<ActionOutcome> | undefined {
  switch (action.type) {
    case 'model':
      return driver.setModel?.(action.model);
    case 'plan':
      return driver.setPlanMode?.(action.on);
    case 'clear':
      return driver.clear?.();
    case 'compact':
      return driver.compact?.();
  }
}

function outcomeOf(action: Action): string {
  switch (action.type) {
    case 'model':
      return `This session now uses \`${action.model}\`.`;
    case 'plan':
      return action.on
        ? 'Plan mode is on until you approve a plan, or send `!plan off`.'
        : 'Plan mode is off.';
    case 'clear':
      return 'Cleared. The agent goes on with a fresh context.';
    case 'compact':
      return 'Compacted the conversation.';
  }
}
