// Each function of the daemon that works on outside text, with the longest text that reaches it.

import { commandLineIn, parseWords } from '../../../src/api/verbs.js';
import { HeroError } from '../../../src/domain/errors.js';
import { LONGEST_MARKDOWN, markdownTokens } from '../../../src/domain/markdown.js';
import { oneLine, straighten, withoutControls } from '../../../src/domain/text.js';
import { refuseCompletion } from '../../../src/engine/bridge/guards.js';
import { Drafts } from '../../../src/engine/journal/journal.js';
import { piecesOf } from '../../../src/engine/journal/search.js';
import { confirmationNote, requestNote } from '../../../src/front-ends/personal/notes.js';
import {
  bearsMarker,
  inert,
  isCopyOf,
  notePieces,
  replyPieces,
} from '../../../src/front-ends/personal/wording.js';
import { repoNamedIn } from '../../../src/front-ends/slack/receive/choices.js';
import { typedText } from '../../../src/front-ends/slack/receive/typed-text.js';
import { code, countThatMerge, splitText } from '../../../src/front-ends/slack/render/blocks.js';
import { renderNotice } from '../../../src/front-ends/slack/render/notice.js';
import { asBareText, asPlainBlocks } from '../../../src/front-ends/slack/render/plain-text.js';
import { attachmentOf, renderOpenRequest } from '../../../src/front-ends/slack/render/request.js';
import {
  breakOutput,
  onAnswer,
  onAnswerDraft,
  onOutput,
  onTerminalDraft,
} from '../../../src/front-ends/slack/thread/output.js';
import { Thread } from '../../../src/front-ends/slack/thread/thread.js';
import { LineTerminal } from '../../../src/host/capture/line-terminal.js';
import { wholePrefixLength } from '../../../src/host/capture/spool.js';
import { redactFile } from '../../../src/host/files/redact-file.js';
import { denialsIn } from '../../../src/host/sandbox/denials.js';
import { harmOf } from '../../../src/policy/destructive.js';
import { createRedactor, endsInsideKey, hideRestOfKey, redactedJson } from '../../../src/policy/redaction.js';
import { fenceUntrusted } from '../../../src/policy/untrusted.js';
import { DUMMY_TOKENS } from '../../../test/support/dummy-secrets.js';
import { FRAGMENTS, OWN_SECRET } from '../../../test/support/hostile-text.js';

/** Runs one call, and counts its time. Of an asynchronous one, the longest stretch between two turns counts. */
export type Timer = <Result>(call: () => Result) => Result;

export interface Subject {
  name: string;
  fragments: string[];
  /** The longest text, and any length below it at which the function works otherwise. */
  lengths: number[];
  run(text: string, timed: Timer): unknown;
}

const INPUT = 100_000;
const OUTPUT_ENTRY = 256 * 1024;
const MESSAGE = 2_000_000;
/** A stored string is redacted whole and at once, so a longer one can pass the target. */
const REDACTED = 1_000_000;
const FILE = 20_000_000;
const SLACK_MESSAGE = 40_000;
const SPOOL_SLICE = 4096;
const MARKDOWN = [3000, 9000, 27_000, LONGEST_MARKDOWN, MESSAGE];

const { markdown, output, secrets, shell, slack, terminal } = FRAGMENTS;
const redact = createRedactor([OWN_SECRET, ...Object.values(DUMMY_TOKENS)]);

function subject(name: string, fragments: string[], lengths: number[], call: (text: string) => unknown) {
  return { name, fragments, lengths, run: (text, timed) => timed(() => call(text)) } satisfies Subject;
}

/** A thread in a turn. Its messages are serialised, as storing them does, and go nowhere. */
function newThread() {
  const turn = { id: 't', runningSteps: {}, streaming: {}, finishedMessages: [] };
  const parts = { put: (_id, _key, part) => JSON.stringify(part), remove() {}, get() {}, mayBeShown() {} };
  return new Thread({ id: 's', streaming: 'live' }, { serial: 0, conversation: {}, turn }, parts);
}

function showRequest(request) {
  return [attachmentOf(request), renderOpenRequest(request, { session: 's', request: 'r' }, '')];
}

const approval = (text) => ({ type: 'approval', title: text.slice(0, INPUT), detail: text, format: 'text' });

function question(text) {
  const options = ['a', 'b'].map((label) => ({ label: label + text.slice(0, INPUT) }));
  return { type: 'question', questions: [{ text, options, multiple: false }] };
}

/** A refusal is an answer like any other. */
function unlessRefusal(error: unknown): void {
  if (!(error instanceof HeroError)) throw error;
}

function refusable(call: () => unknown): void {
  try {
    call();
  } catch (error) {
    unlessRefusal(error);
  }
}

/** A message from Slack's composer, in which every few characters have a style or a part of their own. */
function composed(text: string) {
  const leaves = splitText(text, 8).map((piece, at) => ({
    type: 'text',
    text: piece,
    style: { bold: at % 2 },
  }));
  const parts = leaves.map((leaf) => ({ type: 'rich_text_quote', elements: [leaf] }));
  const elements = [{ type: 'rich_text_section', elements: leaves }, ...parts];
  return { text, blocks: [{ type: 'rich_text', elements }] };
}

const HIDDEN_PATHS = Array.from({ length: 40 }, (_, index) => `/home/user/.ssh${index || ''}`);
const POLICY = {
  hidden: HIDDEN_PATHS,
  frozen: [],
  readable: ['/usr'],
  writable: ['/src'],
  limiter: ['prlimit'],
};
const SYNTAX = { words: ['[repo]', '[prompt...]'], flags: { all: {}, model: { value: '<name>' } } };

export const SUBJECTS: Subject[] = [
  subject('An answer', markdown, MARKDOWN, (text) =>
    onAnswer(newThread(), { messageId: 'm', markdown: text }),
  ),
  subject("An answer's draft", markdown, [27_000, MESSAGE], (text) => {
    const thread = newThread();
    onAnswerDraft(thread, thread.state.turn, { messageId: 'm', text });
  }),
  subject('A plan', markdown, MARKDOWN, (text) => showRequest({ type: 'plan', markdown: text })),
  subject("The dashboard's Markdown", markdown, MARKDOWN, markdownTokens),
  subject('An approval', output, [MESSAGE], (text) => showRequest(approval(text))),
  subject('A question', output, [MESSAGE], (text) => showRequest(question(text))),
  subject('A dialog', output, [OUTPUT_ENTRY], (screen) => showRequest({ type: 'dialog', screen })),
  subject('A notice', output, [MESSAGE], (text) => renderNotice({ text, block: text })),
  subject('Terminal output', output, [OUTPUT_ENTRY], (text) => {
    const thread = newThread();
    onTerminalDraft(thread, thread.state.turn, { type: 'tail', text });
    breakOutput(thread);
    onOutput(thread, { seq: 1 }, { kind: 'output', text });
  }),
  subject('Load counting', markdown, [10_000], (text) =>
    countThatMerge([{ text: '', blocks: [{ type: 'markdown', text }] }]),
  ),
  subject('Splitting', output, [MESSAGE], (text) => splitText(text, 3500)),
  subject('Plain-text fallbacks', output, [SLACK_MESSAGE], (text) =>
    [asPlainBlocks, asBareText].map((plainer) => plainer({ text: '', blocks: [code(text)] })),
  ),
  subject('One line of a text', output, [MESSAGE], (text) => oneLine(text, 200)),
  subject('Control characters', output, [INPUT], withoutControls),

  subject('Incoming mrkdwn', slack, [INPUT], (text) =>
    typedText({ text }, { inputKind: 'commands', botUserId: 'U1' }),
  ),
  {
    name: 'Incoming rich text',
    fragments: slack,
    lengths: [SLACK_MESSAGE / 5, SLACK_MESSAGE],
    run(text, timed) {
      const message = composed(text);
      timed(() => typedText(message, { inputKind: 'prose' }));
    },
  },
  subject('The repo that a message names', slack, [INPUT], (text) => repoNamedIn(text, [{ name: 'a' }])),
  subject('Command words', shell, [INPUT], (text) =>
    refusable(() => parseWords(commandLineIn(text) ?? text, SYNTAX)),
  ),
  subject('The destructive-command guard', shell, [10_000, INPUT], (text) => harmOf(straighten(text))),
  subject("The guard on an agent's inputs", [...shell, ...secrets], [12_000, INPUT], (text) => {
    const journal = { read: () => Array(4).fill({ event: { kind: 'input.queued', text } }) };
    refusable(() => refuseCompletion({ journal, redact }, 's', text.slice(0, 12_000)));
  }),
  subject("Other people's messages", slack, [SLACK_MESSAGE], (text) =>
    fenceUntrusted(Array(50).fill({ author: text, text })),
  ),

  subject('Redaction', secrets, [REDACTED], (text) => redact(text, true)),
  {
    name: 'Redaction of 10,000 short strings',
    fragments: secrets,
    lengths: [300_000],
    run(text, timed) {
      const strings = Array.from({ length: 10_000 }, (_, at) => text.slice(30 * at, 30 * at + 30));
      timed(() => redactedJson(strings, redact));
    },
  },
  {
    name: 'Redaction of a growing draft',
    fragments: secrets,
    lengths: [MESSAGE],
    run(text, timed) {
      const drafts = new Drafts(redact);
      for (let end = text.length / 10; end <= text.length; end += text.length / 10) {
        const draft = { type: 'message', text: text.slice(0, end) };
        timed(() => [drafts.set('s', draft), drafts.get('s')]);
      }
    },
  },
  subject('A private key across entries', secrets, [OUTPUT_ENTRY], (text) => [
    hideRestOfKey(text),
    endsInsideKey(text, true),
  ]),
  {
    name: 'Redaction of a file',
    fragments: secrets,
    lengths: [FILE],
    run(text, timed) {
      const content = Buffer.from(text);
      return timed(() => redactFile(content.subarray(0, FILE), redact)).catch(unlessRefusal);
    },
  },

  subject('Sandbox denials', output, [OUTPUT_ENTRY], (text) => denialsIn(text, POLICY, { repo: 'a' })),
  subject('Search pieces', output, [OUTPUT_ENTRY, MESSAGE], (text) => piecesOf(1, text)),
  subject('Personal mode: a reply', slack, [MESSAGE], (text) => replyPieces(text, true)),
  subject('Personal mode: a reply to confirm', slack, [MESSAGE], (text) =>
    notePieces(inert(confirmationNote({ sender: 'a', text, answer: text }, 'code'))),
  ),
  subject('Personal mode: a request', output, [MESSAGE], (text) =>
    requestNote(approval(text), 's', () => 'code'),
  ),
  subject('Personal mode: a message read back', slack, [SLACK_MESSAGE], (text) => [
    bearsMarker(text),
    isCopyOf(text, text),
  ]),
  {
    name: 'The terminal',
    fragments: terminal,
    lengths: [8 * SPOOL_SLICE],
    run(text, timed) {
      const reader = new LineTerminal(() => {});
      const bytes = Buffer.from(text);
      for (let from = 0, end = SPOOL_SLICE; end <= bytes.length; end += SPOOL_SLICE) {
        timed(() => {
          const whole = from + wholePrefixLength(bytes.subarray(from, end));
          reader.write(bytes.toString('utf8', from, whole));
          from = whole;
        });
        timed(() => [reader.view(), reader.snapshot()]);
      }
      timed(() => reader.takeAll());
    },
  },
];
