import { z } from 'zod';
import { stateInWords } from '../../api/describe.js';
import { isLive } from '../../domain/session.js';
import { assertNotPaused, confirmation, sessionVerb } from './command.js';

export const pause = sessionVerb({
  name: 'pause',
  summary: 'Suspend its processes and hold its input',
  access: 'owner',
  needsProgram: true,
  input: z.object({}),
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.state === 'paused') return { text: `\`${session.id}\` is already paused.` };
    await sessions.pause(session.id, caller);
    return confirmation(context, `Paused \`${session.id}\`.`);
  },
});

export const resume = sessionVerb({
  name: 'resume',
  summary: 'Continue a paused session, or revive a stopped one',
  access: 'owner',
  input: z.object({}),
  async run(context) {
    const { sessions, session, caller } = context;
    if (isLive(session.state) && session.state !== 'paused') {
      return { text: `\`${session.id}\` is ${session.state}, so there is nothing to resume.` };
    }
    await sessions.resume(session.id, caller);
    return confirmation(context, `Resumed \`${session.id}\`.`);
  },
});

export const stop = sessionVerb({
  name: 'stop',
  summary: 'End its processes and keep the conversation',
  access: 'owner',
  needsProgram: true,
  worksOnFullDisk: true,
  input: z.object({}),
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.state === 'closed' || session.state === 'archived') {
      return { text: `\`${session.id}\` is already ${stateInWords(session)}.` };
    }
    await sessions.stop(session.id, caller);
    return confirmation(context, `Stopped \`${session.id}\`. A reply or \`resume\` revives it.`);
  },
});

export const end = sessionVerb({
  name: 'end',
  summary: 'Close it for good',
  access: 'owner',
  input: z.object({}),
  async run(context) {
    const { sessions, session, caller } = context;
    if (session.endedAt) return { text: `\`${session.id}\` has already ended.` };
    await sessions.end(session.id, caller);
    return confirmation(context, `Ended \`${session.id}\`.`);
  },
});

export const interrupt = sessionVerb({
  name: 'interrupt',
  summary: 'Interrupt the running turn or command',
  access: 'owner',
  once: true,
  needsProgram: true,
  worksOnFullDisk: true,
  input: z.object({}),
  async run(context) {
    const { sessions, session } = context;
    assertNotPaused(session);
    const interrupted = await sessions.interrupt(session.id);
    return interrupted
      ? confirmation(context, `Interrupted \`${session.id}\`.`)
      : { text: 'Nothing is running.' };
  },
});
