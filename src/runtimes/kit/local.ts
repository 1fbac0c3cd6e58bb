import type { EventOf } from '../../domain/events.js';

/** What one line of a transcript tells. */
export type LocalEvent =
  /** `inherited`: a fork copied it from the conversation that it came from. */
  | { type: 'prompt'; text: string; cwd: string; branch?: string; inherited?: boolean }
  | { type: 'message'; id: string; markdown: string }
  /** The end of a step may leave out the title that its start gave. */
  | { type: 'step'; id: string; title?: string; status: EventOf<'step'>['status']; output?: string }
  | { type: 'end'; outcome: EventOf<'turn.ended'>['outcome']; error?: string };

export interface Reading {
  /** When the line was written. */
  at: number;
  events: LocalEvent[];
  /** JSON that is given back with the next line. It holds nothing that anyone said. */
  memory: unknown;
}

export interface LocalConversation {
  id: string;
  /** The path of a file of JSON lines. */
  transcript: string;
}

/** How to follow the conversations that the user holds with a program outside Hero. Nothing here writes a file. */
export interface LocalConversations {
  /** The folder under which the program keeps its transcripts. It may not exist yet. */
  root(env: Record<string, string>): string;
  /** Whether a folder, given as its names under the root, may lead to transcripts from one of these repos. */
  mayHold(names: string[], repoPaths: string[]): boolean;
  /** The id of the conversation, if this is the name of a transcript. */
  idOf(fileName: string): string | undefined;
  /** Nothing for a record that it does not know. Subagents and the program's own threads give no events. */
  read(record: unknown, memory: unknown): Reading | undefined;
  /** Whether a process has the conversation open. True when in doubt. */
  isOpen(id: string, env: Record<string, string>): Promise<boolean>;
  /** The checkpoint from which `launch` goes on with a conversation: on a fork of it, if it is still open. */
  checkpointFor(conversation: LocalConversation): unknown;
  /** The conversation that one of Hero's own sessions is in. */
  idIn(checkpoint: unknown): string | undefined;
  /** Whether the session with this folder has entered the conversation, though no checkpoint says so yet. */
  hasEntered?(sessionDir: string, id: string): Promise<boolean>;
}

export function takeoverNotice(how: 'resumed' | 'forked'): EventOf<'notice'> {
  const text =
    how === 'resumed'
      ? 'The local session has ended, so Hero resumed its conversation here.'
      : 'The local session may still be running, so Hero forked its conversation and left it alone. This thread no longer mirrors it: its next prompt opens a new thread.';
  return { kind: 'notice', level: 'info', text };
}
