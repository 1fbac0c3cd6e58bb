import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { type HistoryItem, optionsOf, piecesOf } from './script.js';

const REMINDER = /<system-reminder>[\s\S]*?<\/system-reminder>\n?/g;
const NOT_A_PROMPT = /^(\[Request interrupted|<command-|<local-command-|This session is being continued)/;
/** How Claude Code passes on a prompt that arrived while a tool ran. */
const MID_TURN_PROMPT =
  /The user sent a new message while you were working:\n([\s\S]*?)\n\n(?:This is how Claude Code|IMPORTANT: After completing)/g;

const ERROR_TYPES = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  429: 'rate_limit_error',
  529: 'overloaded_error',
};

const blocksOf = (content) =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
const textOf = (content) =>
  blocksOf(content)
    .map((block) => block.text ?? '')
    .join('\n');
const newId = (prefix) => `${prefix}_${randomUUID().replaceAll('-', '')}`;

function itemsOf(role, block): HistoryItem[] {
  if (role === 'assistant') return [{ type: 'assistant' }];

  const whole = block.type === 'tool_result' ? textOf(block.content) : (block.text ?? '');
  const text = whole.replace(REMINDER, '');
  const midTurn = [...whole.matchAll(MID_TURN_PROMPT)].map(
    (found) => ({ type: 'prompt', text: found[1] }) as const,
  );

  if (block.type === 'tool_result') {
    return [{ type: 'result', id: block.tool_use_id, text, isError: block.is_error === true }, ...midTurn];
  }
  if (midTurn.length > 0 || role !== 'user' || !text.trim() || NOT_A_PROMPT.test(text.trim())) return midTurn;
  return [{ type: 'prompt', text }];
}

/** Claude Code shows the plan file that it named, not the tool's input. Writing it here keeps a plan one step. */
function proposePlan(plan, body) {
  const path = JSON.stringify(body.messages)
    .match(/(?<= )\/[^"\\ ]*\/plans\/[\w-]+\.md/g)
    ?.at(-1);
  if (!path)
    throw new Error('Claude Code takes a plan only in plan mode. Call the tool EnterPlanMode first.');
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, plan);
  return { name: 'ExitPlanMode', input: {} };
}

function toolCall(step, body) {
  if (step.run) {
    const escalation = step.escalate ? { dangerouslyDisableSandbox: true } : {};
    return { name: 'Bash', input: { command: step.run, ...escalation } };
  }
  if (step.write)
    return { name: 'Write', input: { file_path: step.write.path, content: step.write.content } };
  if (step.plan) return proposePlan(step.plan, body);
  if (step.mcp) return { name: `mcp__${step.mcp.server}__${step.mcp.tool}`, input: step.mcp.input ?? {} };
  if (step.ask) {
    const questions = step.ask.map((question) => ({
      question: question.question,
      header: question.header ?? 'Question',
      options: optionsOf(question),
      multiSelect: question.multiple ?? false,
    }));
    return { name: 'AskUserQuestion', input: { questions } };
  }
  if (step.tool) return step.tool;
  throw new Error(`Not a step: ${JSON.stringify(step)}`);
}

const asksForTitle = (body) => Boolean(body.output_config?.format?.schema?.properties?.title);

/** The Anthropic Messages API, as Claude Code uses it. */
export const anthropic = {
  name: 'anthropic' as const,
  keyOf: (headers) => headers['x-api-key'],
  conversationOf: (headers) => headers['x-claude-code-session-id'] ?? '',
  historyOf: (body): HistoryItem[] =>
    body.messages.flatMap(({ role, content }) => blocksOf(content).flatMap((block) => itemsOf(role, block))),

  kindOf(body, prompt) {
    if (asksForTitle(body)) return 'title';
    return /create a detailed summary of (the|this) conversation/.test(prompt) ? 'compaction' : 'turn';
  },

  errorBody: (status, error) => ({
    type: 'error',
    error: { type: ERROR_TYPES[status] ?? 'api_error', message: `Scripted failure ${status}`, ...error },
  }),

  async *events(steps, body) {
    // A title is asked for at a time of the CLI's choosing, so it is free, and costs can be compared exactly.
    const [input, output] = asksForTitle(body) ? [0, 0] : [1200, 30];
    const usage = { input_tokens: input, output_tokens: Math.min(output, 1) };
    const message = {
      id: newId('msg'),
      type: 'message',
      role: 'assistant',
      model: body.model,
      content: [],
      usage,
    };
    yield { type: 'message_start', message };

    let stopReason = 'end_turn';
    for (const [index, step] of steps.entries()) {
      if ('say' in step || 'stream' in step) {
        yield { type: 'content_block_start', index, content_block: { type: 'text', text: '' } };
        for await (const text of piecesOf(step)) {
          yield { type: 'content_block_delta', index, delta: { type: 'text_delta', text } };
        }
      } else {
        const { name, input } = toolCall(step, body);
        const delta = { type: 'input_json_delta', partial_json: JSON.stringify(input) };
        const block = { type: 'tool_use', id: newId('toolu'), name, input: {} };
        yield { type: 'content_block_start', index, content_block: block };
        yield { type: 'content_block_delta', index, delta };
        stopReason = 'tool_use';
      }
      yield { type: 'content_block_stop', index };
    }

    yield { type: 'message_delta', delta: { stop_reason: stopReason }, usage: { output_tokens: output } };
    yield { type: 'message_stop' };
  },
};
