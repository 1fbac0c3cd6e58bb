import type { types } from '@slack/bolt';
import type { RequestOutcome } from '../../../api/conversation.js';
import { AUTONOMY, requestSubject, requestTitle, verdictOf } from '../../../api/describe.js';
import { type Answer, FIELD_CHARACTERS, type Question, type Request } from '../../../domain/request.js';
import { dialogKeys } from '../../../domain/terminal.js';
import { count, hasMoreInvisible, headOf, oneLine, shorten, visible } from '../../../domain/text.js';
import {
  aside,
  type Block,
  button,
  buttonRow,
  code,
  commandButton,
  escapeText,
  FEEDBACK,
  FIELD_PREFIX,
  field,
  frontEndName,
  labelOf,
  nameOf,
  PAGE_CHARS,
  plain,
  plainAside,
  quote,
  type Rendered,
  section,
  summary,
  words,
} from './blocks.js';
import { MARKDOWN_CHARS, markdownPages } from './markdown.js';
import { quietLine } from './notice.js';

const REMARK_CHARS = 800;
const EXCERPT_CHARS = 1200;
const QUESTIONS_CHARS = 6000;
const FIELD_LABEL_CHARS = 150;
const ONE_CLICK_OPTIONS = 10;
const OPTIONS_IN_A_GROUP = 10;
/** Writing out more invisible characters than this would hold up every session. */
const MOST_INVISIBLE = 20_000;

/** Enough of a plan to fill its card, and to tell that there is more. */
const PLAN_CHARS = 3 * MARKDOWN_CHARS;
const NOT_WRITTEN_OUT = `⚠️ It has over ${count(MOST_INVISIBLE, 'invisible character')}, too many to write out. The file holds them as they are, so it may not read as it would run.`;

const TEXT_AREA = { type: 'plain_text_input', multiline: true } as const;

/** Names a request, as the verbs `answer` and `key` take it. */
interface RequestRef {
  session: string;
  request: string;
}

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
    case 'proposal': {
      const text = visible(request.block ?? '');
      return text.length > PAGE_CHARS ? { name: 'details.txt', text } : undefined;
    }
    case 'question': {
      const { message = '' } = request.form ?? {};
      if (request.form)
        return message.length > PAGE_CHARS ? { name: 'message.txt', text: message } : undefined;
      const text = request.questions.map(questionText).join('\n\n');
      return text.length > QUESTIONS_CHARS ? { name: 'questions.txt', text } : undefined;
    }
    case 'dialog':
      return request.screen.length > 2 * PAGE_CHARS
        ? { name: 'screen.txt', text: request.screen }
        : undefined;
  }
}

export function renderOpenRequest(request: Request, to: RequestRef, mention: string): Rendered {
  const title = titleOf(request);
  return {
    text: mention + summary([title, requestSubject(request)].filter(Boolean).join(': ')),
    blocks: [section(`${mention}*${escapeText(title)}*`), ...bodyOf(request, to), ...controlsOf(request, to)],
  };
}

export function renderSettledRequest(request: Request, outcome: RequestOutcome): Rendered {
  // Each key press posts the screen anew, so the old ones shrink to a line.
  if (request.type === 'dialog')
    return quietLine(`Closed or changed: ${shorten(requestSubject(request), 100) || 'a dialog'}`);

  const title = titleOf(request);
  const tookEffect = !outcome.how || outcome.how === 'answered';
  const answer = tookEffect || outcome.how === 'withdrawn' ? outcome.given?.answer : undefined;
  const said = answer?.type === 'answers' ? answersInWords(request, answer.answers) : undefined;
  const detail = answer?.type === 'deny' ? answer.reason : said;
  const forSession = answer?.type === 'allow' && answer.scope === 'session' && tookEffect;
  const granted = forSession && request.type === 'approval' && request.sessionScope;
  return {
    text: summary(`Closed: ${title}`),
    blocks: [
      section(`*${escapeText(title)}*`),
      ...bodyOf(request),
      section(outcomeOf(request, outcome)),
      ...(granted ? [plainAside(`That covers: ${shorten(granted, REMARK_CHARS)}`)] : []),
      ...(detail ? [quote(shorten(detail, EXCERPT_CHARS))] : []),
    ],
  };
}

function answersInWords(request: Request, answers: string[][]): string {
  const fields = request.type === 'question' && request.form ? request.questions : [];
  return answers
    .map(
      (given, index) =>
        (fields[index] && given.length > 0 ? `${fields[index].text}: ` : '') + given.join(', '),
    )
    .filter(Boolean)
    .join('\n');
}

function titleOf(request: Request): string {
  return oneLine(requestTitle(request), 300);
}

function outcomeOf(request: Request, { given, how }: RequestOutcome): string {
  if (how === 'terminal') return '⌨️ Answered at the terminal.';
  if (how === 'expired') return '⌛ Expired: the agent stopped waiting, and went on without an answer.';
  if (how === 'unknown') return 'No longer open. Hero has lost the record of its answer.';
  if (how === 'withdrawn' && request.type === 'proposal') return '↩️ No longer open.';
  if (how === 'withdrawn')
    return `↩️ Withdrawn before ${given ? 'the answer took effect' : 'anyone answered'}.`;
  if (!given) return '✅ Answered.';

  const { answer, by } = given;
  const where = by.via === 'slack' ? '' : ` from ${frontEndName(by)}`;
  const who = by.via === 'hero' ? 'Hero' : nameOf(by.id) + where;
  const { verdict, choice } = verdictOf(request, answer);
  if (choice) return `✅ ${who} chose *${escapeText(choice)}*.`;
  if (answer.type === 'deny') return `${request.type === 'plan' ? '✏️' : '🚫'} ${verdict} by ${who}.`;
  return `✅ ${verdict} by ${who}${answer.type === 'answers' ? ':' : '.'}`;
}

/** With `to`, each question has its fields. */
function bodyOf(request: Request, to?: RequestRef): Block[] {
  const { file, planPage = [] } = layoutOf(request);
  const remark: Block[] = [];
  if (file) {
    const size = count(file.text.length, 'character');
    remark.push(aside(`⚠️ Only the start is shown. Read all ${size} in \`${file.name}\`, above.`));
    if (file.warning) remark.push(plainAside(file.warning));
  }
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
    case 'proposal': {
      const { text, block = '', warnings = [], fields = [] } = request;
      const inputs = fields.map(({ name, label, value, multiline, optional = false }) => {
        const element = {
          type: 'plain_text_input',
          multiline,
          ...(value && { initial_value: value }),
        } as const;
        return field(`${FIELD_PREFIX}${name}`, label, element, optional);
      });
      return [
        words(shorten(visible(text), PAGE_CHARS)),
        ...(block ? [code(file ? headOf(file.text, EXCERPT_CHARS) : visible(block))] : []),
        ...remark,
        ...warnings.map((warning) => words(`⚠️ ${shorten(visible(warning), REMARK_CHARS)}`)),
        ...(to ? inputs : []),
      ];
    }
    case 'plan':
      return [...planPage, ...remark];
    case 'dialog':
      return [code(headOf(narrowed(request.screen), 2 * PAGE_CHARS)), ...remark];
    case 'question': {
      if (request.form) {
        const message = words(shorten(visible(request.form.message), file ? EXCERPT_CHARS : PAGE_CHARS));
        return [message, ...remark, ...(to ? request.questions.map(formField) : [])];
      }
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

function questionText({ header, text, options }: Question): string {
  const lines = options.map(({ label, description }) =>
    description && description !== label ? `• ${label}: ${description}` : `• ${label}`,
  );
  return [header ? `${header}: ${text}` : text, ...lines].join('\n');
}

function fieldsOf({ multiple, options }: Question, index: number, lone?: RequestRef): Block[] {
  const ownAnswer = field(
    `text-${index}`,
    options.length > 0 ? 'Or in your own words' : 'Your answer',
    TEXT_AREA,
  );
  // One click answers a lone question that takes one choice.
  if (lone && !multiple && options.length > 0 && options.length <= ONE_CLICK_OPTIONS) {
    const buttons = options.map(({ label }, option) => button(label, { form: 'choice', ...lone, option }));
    return [buttonRow(buttons), ownAnswer];
  }

  const choices = options.map(({ label }, at) => ({ text: labelOf(label), value: `${at}` }));
  const type = multiple ? 'checkboxes' : 'radio_buttons';
  const groups: Block[] = [];
  for (let at = 0; at < choices.length; at += OPTIONS_IN_A_GROUP) {
    const label = at > 0 ? 'More choices' : multiple ? 'Choose any' : 'Choose one';
    groups.push(
      field(`choice-${index}-${at}`, label, { type, options: choices.slice(at, at + OPTIONS_IN_A_GROUP) }),
    );
  }
  return [...groups, ownAnswer];
}

/** Its ids are those of a question's fields, so both are read alike. */
function formField({ text, options, multiple, field: about }: Question, index: number): Block {
  const { initial = [], hint, optional = false } = about ?? {};
  const label = oneLine(text, FIELD_LABEL_CHARS);
  const withHint = (block: types.InputBlock): Block =>
    hint ? { ...block, hint: plain(oneLine(hint, FIELD_LABEL_CHARS)) } : block;
  if (options.length === 0) {
    const [value] = initial;
    const element = {
      type: 'plain_text_input',
      ...(value && { initial_value: headOf(value, FIELD_CHARACTERS) }),
    } as const;
    return withHint(field(`text-${index}`, label, element, optional));
  }

  const choices = options.map((option, at) => ({ text: labelOf(option.label), value: `${at}` }));
  const chosen = choices.filter((_choice, at) => initial.includes(options[at]?.label ?? ''));
  const isShort = choices.length <= OPTIONS_IN_A_GROUP;
  const element = multiple
    ? ({
        type: isShort ? 'checkboxes' : 'multi_static_select',
        ...(chosen[0] && { initial_options: chosen }),
      } as const)
    : ({ type: isShort ? 'radio_buttons' : 'static_select', initial_option: chosen[0] } as const);
  return withHint(field(`choice-${index}-0`, label, { ...element, options: choices }, optional));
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
        ...(request.offersAutonomy
          ? [
              buttonRow([
                commandButton(AUTONOMY.label, 'profile', { session: to.session, name: 'autonomous' }),
              ]),
              plainAside(AUTONOMY.effect),
            ]
          : []),
      ];
    }
    case 'proposal': {
      const style = request.danger ? 'danger' : 'primary';
      const choices = request.choices.map((choice, index) =>
        button(choice, { form: 'proposal', ...to, choice }, index === 0 ? style : undefined),
      );
      return [buttonRow([...choices, answer(request.decline ?? 'Cancel', { type: 'deny' })])];
    }
    case 'plan':
      return [
        buttonRow([answer('Approve', { type: 'allow', scope: 'once' }, 'primary')]),
        field(FEEDBACK, 'Or say what to change', TEXT_AREA),
        buttonRow([button('Send feedback', { form: 'feedback', ...to })]),
        aside('`!execute` runs it in a fresh context. `!interrupt` drops it.'),
      ];
    case 'question':
      return [
        buttonRow([
          button('Submit', { form: 'answers', ...to }, 'primary'),
          ...(request.form ? [answer('Decline', { type: 'deny' })] : []),
        ]),
      ];
    case 'dialog':
      return [
        buttonRow(dialogKeys(request.screen).map((key) => commandButton(key, 'key', { ...to, keys: [key] }))),
        aside('Each button presses that key. `!key` presses others.'),
        ...(request.freeKeys
          ? [
              plainAside(
                `An option here spends money, so only an admin may press other keys than ${request.freeKeys.join(', ')}.`,
              ),
            ]
          : []),
      ];
  }
}
