import { z } from 'zod';

export interface Question {
  text: string;
  header?: string;
  /** Free text is a valid answer too, except in a form. */
  options: { label: string; description?: string }[];
  multiple: boolean;
  /** Set for each question of a form. */
  field?: FormField;
}

export interface FormField {
  /** Its key in the form's result. */
  name: string;
  type: 'string' | 'number' | 'integer' | 'boolean' | 'array';
  hint?: string;
  optional?: boolean;
  /** The answer that it starts with. */
  initial?: string[];
  /** What each of the question's options stands for. */
  values?: (string | boolean)[];
  /** Bounds on a number, on the length of a text, or on how many options are chosen. */
  min?: number;
  max?: number;
  format?: string;
}

/** Something that Hero itself offers to do, such as a push. It happens only on a click, and exactly as shown. */
export interface Proposal {
  type: 'proposal';
  title: string;
  /** Plain text in which `backticks` mark code. `block` is shown verbatim. */
  text: string;
  block?: string;
  warnings?: string[];
  /** Texts that can be edited before the click. */
  fields?: Field[];
  /** The labels of the ways to go ahead, the usual one first. */
  choices: string[];
  /** The label of the button that does nothing, if that is not `Cancel`. */
  decline?: string;
  /** Going ahead destroys something. */
  danger?: boolean;
  /** Only an admin may go ahead. */
  adminOnly?: boolean;
  /** The choices that only an admin may make. */
  adminChoices?: string[];
}

export interface Field {
  name: string;
  label: string;
  /** At most `FIELD_CHARACTERS`. */
  value: string;
  multiline?: boolean;
  optional?: boolean;
}

/** What a text field of a chat message can hold. */
export const FIELD_CHARACTERS = 3000;

/** Something that a runtime, or a feature of Hero, waits for a person to settle. */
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
      /** Its card offers to switch the session to `autonomous`. */
      offersAutonomy?: boolean;
    }
  | Proposal
  /** With `form`, an MCP server asks. A form may have no fields, and may be declined. */
  | { type: 'question'; questions: Question[]; form?: { server: string; message: string } }
  | { type: 'plan'; markdown: string }
  /** A dialog that only the screen shows. Keys answer it; a changed screen is a new request. */
  | {
      type: 'dialog';
      screen: string;
      /** Set if one of its options spends money: the only keys that someone who is no admin may press. */
      freeKeys?: string[];
    };

export const answerSchema = z.discriminatedUnion('type', [
  /** For an approval, a plan or a proposal. A proposal's `choice` and `fields` default to what it shows. */
  z.object({
    type: z.literal('allow'),
    scope: z.enum(['once', 'session']).default('once'),
    choice: z.string().optional(),
    fields: z.record(z.string(), z.string().max(FIELD_CHARACTERS, 'is too long')).optional(),
  }),
  /** For anything but a dialog. On a plan, the reason is the feedback. */
  z.object({ type: z.literal('deny'), reason: z.string().optional() }),
  /** One list of labels or free text for each question, in order. It is empty for a form's field that is left out. */
  z.object({ type: z.literal('answers'), answers: z.array(z.array(z.string().min(1))) }),
]);

export type Answer = z.output<typeof answerSchema>;
