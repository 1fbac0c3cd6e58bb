import { z } from 'zod';

export interface Question {
  text: string;
  header?: string;
  /** Free text is always a valid answer too. */
  options: { label: string; description?: string }[];
  multiple: boolean;
}

/** Something that a runtime waits for a person to settle. */
export type Request =
  | {
      type: 'approval';
      /** A few words: "Run a command", "Edit src/app.ts". */
      title: string;
      /** All that would be done, never cut. */
      detail: string;
      format: 'command' | 'diff' | 'text';
      /** The agent's own explanation. */
      reason?: string;
      /** Hero's caution, such as that this leaves the sandbox. */
      warning?: string;
      /** What "Allow for session" would cover. Without it, that choice is not offered. */
      sessionScope?: string;
    }
  | { type: 'question'; questions: Question[] }
  | { type: 'plan'; markdown: string }
  /** A dialog that only the screen shows. Keys answer it; a changed screen is a new request. */
  | { type: 'dialog'; screen: string };

export const answerSchema = z.discriminatedUnion('type', [
  /** For an approval or a plan. */
  z.object({ type: z.literal('allow'), scope: z.enum(['once', 'session']).default('once') }),
  /** For anything but a dialog. On a plan, the reason is the feedback. */
  z.object({ type: z.literal('deny'), reason: z.string().optional() }),
  /** One list of labels or free text for each question, in order. */
  z.object({ type: z.literal('answers'), answers: z.array(z.array(z.string().min(1)).min(1)) }),
]);

export type Answer = z.output<typeof answerSchema>;
