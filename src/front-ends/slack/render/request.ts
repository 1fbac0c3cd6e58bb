import type { RequestOutcome } from '../../../api/conversation.js';
import type { Answer, Question, Request } from '../../../domain/request.js';
import { count, hasMoreInvisible, headOf, oneLine, shorten, visible } from '../../../domain/text.js';
import {
  aside,
  type Block,
  buttonRow,
  choiceButtons,
  choiceFields,
  code,
  commandButton,
  escapeText,
  feedbackForm,
  ownAnswerField,
  PAGE_CHARS,
  plainAside,
  quote,
  type Rendered,
  type RequestRef,
  section,
  submitButton,
  summary,
  whoAndWhere,
  words,
} from './blocks.js';
import { MARKDOWN_CHARS, markdownPages } from './markdown.js';
import { quietLine } from './notice.js';

const REMARK_CHARS = 800;
const EXCERPT_CHARS = 1200;
const QUESTIONS_CHARS = 6000;
const ONE_CLICK_OPTIONS = 10;
/** Writing out more invisible characters than this would hold up every session. */
const MOST_INVISIBLE = 20_000;

/** Enough of a plan to fill its card, and to tell that there is more. */
const PLAN_CHARS = 3 * MARKDOWN_CHARS;
const NOT_WRITTEN_OUT = `⚠️ It has over ${count(MOST_INVISIBLE, 'invisible character')}, too many to write out. The file holds them as they are, so it may not read as it would run.`;

interface Attachment {
  name: string;
  text: string;
  warning?: string;
}

/** What takes time to work out for a long request. */
interface Layout {
  file?: Attachment;
  planPage?: Block[];
}

/** The file and the card of one request are asked for apart. */
const layouts = new WeakMap<Request, Layout>();

/** The whole of a request that is too long for its card. It must be in the thread before the card is. */
export function attachmentOf(request: Request): Attachment | undefined {
  return layoutOf(request).file;
}

function layoutOf(request: Request): Layout {
  const layout =
    layouts.get(request) ??
    (request.type === 'plan' ? planLayout(request.markdown) : { file: fileOf(request) });
  layouts.set(request, layout);
  return layout;
}

function planLayout(markdown: string): Layout {
  const [planPage, nextPage] = markdownPages(headOf(markdown, PLAN_CHARS));
  const hasMore = nextPage || markdown.length > PLAN_CHARS;
  return { planPage, file: hasMore ? { name: 'plan.md', text: markdown } : undefined };
}

function fileOf(request: Exclude<Request, { type: 'plan' }>): Attachment | undefined {
  switch (request.type) {
    case 'approval': {
      const name = request.format === 'diff' ? 'change.diff' : 'request.txt';
      if (hasMoreInvisible(request.detail, MOST_INVISIBLE))
        return { name, text: request.detail, warning: NOT_WRITTEN_OUT };
      const text = visible(request.detail);
      return text.length > PAGE_CHARS ? { name, text } : undefined;
    }
    case 'question': {
      const text = request.questions.map(questionText).join('\n\n');
      return text.length > QUESTIONS_CHARS ? { name: 'questions.txt', text } : undefined;
    }
    case 'dialog':
      return request.screen.length > 2 * PAGE_CHARS
        ? { name: 'screen.txt', text: request.screen }
        : undefined;
  }
}

/** `call` is the mention that goes in front. */
export function renderOpenRequest(request: Request, to: RequestRef, call: string): Rendered {
  const title = titleOf(request);
  return {
    text: call + summary(title),
    blocks: [section(`${call}*${escapeText(title)}*`), ...bodyOf(request, to), ...controlsOf(request, to)],
  };
}

export function renderSettledRequest(request: Request, outcome: RequestOutcome): Rendered {
  // Each key press posts the screen anew, so the old ones shrink to a line.
  if (request.type === 'dialog') return quietLine(`Closed or changed: ${headingOf(request.screen)}`);

  const title = titleOf(request);
  const tookEffect = !outcome.how || outcome.how === 'answered';
  const answer = tookEffect || outcome.how === 'withdrawn' ? outcome.given?.answer : undefined;
  const said =
    answer?.type === 'answers' ? answer.answers.map((one) => one.join(', ')).join('\n') : undefined;
  const detail = answer?.type === 'deny' ? answer.reason : said;
  const forSession = answer?.type === 'allow' && answer.scope === 'session' && tookEffect;
  const granted = forSession && request.type === 'approval' && request.sessionScope;
  return {
    text: summary(`Closed: ${title}`),
    blocks: [
      section(`*${escapeText(title)}*`),
      ...bodyOf(request),
      section(verdictOf(request, outcome)),
      ...(granted ? [plainAside(`That covers: ${shorten(granted, REMARK_CHARS)}`)] : []),
      ...(detail ? [quote(shorten(detail, EXCERPT_CHARS))] : []),
    ],
  };
}

function titleOf(request: Request): string {
  switch (request.type) {
    case 'approval':
      return oneLine(request.title, 300) || 'Approval needed';
    case 'plan':
      return 'A plan to approve';
    case 'question':
      return request.questions.length === 1 ? 'A question' : count(request.questions.length, 'question');
    case 'dialog':
      return 'A dialog in the terminal';
  }
}

function verdictOf(request: Request, { given, how }: RequestOutcome): string {
  if (how === 'terminal') return '⌨️ Answered at the terminal.';
  if (how === 'expired') return '⌛ Expired: the agent stopped waiting, and went on without an answer.';
  if (how === 'unknown') return 'No longer open. Hero has lost the record of its answer.';
  if (how === 'withdrawn')
    return `↩️ Withdrawn before ${given ? 'the answer took effect' : 'anyone answered'}.`;
  if (!given) return '✅ Answered.';

  const who = whoAndWhere(given.by);
  const { answer } = given;
  if (answer.type === 'answers') return `✅ Answered by ${who}:`;
  if (answer.type === 'deny') return `${request.type === 'plan' ? '✏️ Sent back' : '🚫 Denied'} by ${who}.`;
  if (request.type === 'plan') return `✅ Approved by ${who}.`;
  return `✅ Allowed${answer.scope === 'session' ? ' for the session' : ''} by ${who}.`;
}

/** With `to`, each question has its fields. */
function bodyOf(request: Request, to?: RequestRef): Block[] {
  const { file, planPage = [] } = layoutOf(request);
  const remark = file
    ? [
        aside(
          `⚠️ Only the start is shown. Read all ${count(file.text.length, 'character')} in \`${file.name}\`, above.`,
        ),
        ...(file.warning ? [plainAside(file.warning)] : []),
      ]
    : [];
  switch (request.type) {
    case 'approval': {
      const detail = file
        ? headOf(visible(headOf(request.detail, EXCERPT_CHARS)), EXCERPT_CHARS)
        : visible(request.detail);
      return [
        ...(request.reason ? [words(shorten(request.reason, REMARK_CHARS))] : []),
        ...(detail ? [code(detail)] : []),
        ...remark,
        ...(request.warning ? [words(`⚠️ ${shorten(request.warning, REMARK_CHARS)}`)] : []),
      ];
    }
    case 'plan':
      return [...planPage, ...remark];
    case 'dialog':
      return [code(headOf(narrowed(request.screen), 2 * PAGE_CHARS)), ...remark];
    case 'question': {
      const room = file ? Math.floor(QUESTIONS_CHARS / request.questions.length) : QUESTIONS_CHARS;
      const asked = request.questions.flatMap((question, index) => [
        words(shorten(questionText(question), room)),
        ...(to ? fieldsOf(question, index, request.questions.length === 1 ? to : undefined) : []),
      ]);
      return [...asked, ...remark];
    }
  }
}

/** A terminal is far wider than a phone, where each of its rules would take several lines. */
function narrowed(screen: string): string {
  return screen
    .replace(/([─━═╌▔▁])\1{30,}/g, (rule) => rule.slice(0, 30))
    .replace(/\n{3,}/g, '\n\n')
    .replace(/^\n+/, '')
    .trimEnd();
}

function headingOf(screen: string): string {
  return oneLine(screen.split('\n').find((line) => /\p{L}/u.test(line)) ?? 'a dialog', 100).trim();
}

function questionText({ header, text, options }: Question): string {
  const lines = options.map(({ label, description }) =>
    description && description !== label ? `• ${label}: ${description}` : `• ${label}`,
  );
  return [header ? `${header}: ${text}` : text, ...lines].join('\n');
}

function fieldsOf(question: Question, index: number, lone?: RequestRef): Block[] {
  const { multiple, options } = question;
  const oneClick = lone && !multiple && options.length > 0 && options.length <= ONE_CLICK_OPTIONS;
  const choices = oneClick ? [choiceButtons(lone, question)] : choiceFields(question, index);
  return [...choices, ownAnswerField(question, index)];
}

function controlsOf(request: Request, to: RequestRef): Block[] {
  const answer = (label: string, answer: Answer, style?: 'primary' | 'danger') =>
    commandButton(label, 'answer', { ...to, answer }, style);
  switch (request.type) {
    case 'approval': {
      const scope = request.sessionScope;
      return [
        buttonRow([
          answer('Allow', { type: 'allow', scope: 'once' }, 'primary'),
          ...(scope ? [answer('Allow for session', { type: 'allow', scope: 'session' })] : []),
          answer('Deny', { type: 'deny' }, 'danger'),
        ]),
        ...(scope ? [plainAside(`Allow for session covers: ${shorten(scope, REMARK_CHARS)}`)] : []),
      ];
    }
    case 'plan':
      return [
        buttonRow([answer('Approve', { type: 'allow', scope: 'once' }, 'primary')]),
        ...feedbackForm(to),
        aside('`!execute` runs it in a fresh context. `!interrupt` drops it.'),
      ];
    case 'question':
      return [buttonRow([submitButton(to)])];
    case 'dialog':
      return [
        buttonRow(keysFor(request.screen).map((key) => commandButton(key, 'key', { ...to, keys: [key] }))),
        aside('Each button presses that key. `!key` presses others.'),
      ];
  }
}

function keysFor(screen: string): string[] {
  const numbered = screen.match(/(?<!\S)[1-9](?=\. )/g) ?? [];
  const yesOrNo = /\by\/n\b/i.test(screen) ? ['y', 'n'] : [];
  return ['Up', 'Down', 'Enter', 'Escape', ...new Set(numbered), ...yesOrNo];
}
