import { randomUUID } from 'node:crypto';
import { type HistoryItem, optionsOf, piecesOf } from './script.js';

const NOT_A_PROMPT =
  /^(<(environment_context|turn_aborted|user_shell_command|user_instructions|skill)>|# AGENTS\.md instructions|Another language model started)/;

const ERROR_CODES = {
  400: 'invalid_request',
  401: 'invalid_api_key',
  429: 'rate_limit_exceeded',
  529: 'server_is_overloaded',
};

const partsOf = (content) =>
  typeof content === 'string' ? [content] : (content ?? []).map((part) => part.text ?? '');
const newId = (prefix) => `${prefix}_${randomUUID().replaceAll('-', '')}`;

function itemsOf(item): HistoryItem[] {
  if (item.type?.endsWith('_output')) {
    return [{ type: 'result', id: item.call_id, text: partsOf(item.output).join('\n'), isError: false }];
  }
  if (item.role === 'assistant' || item.type?.endsWith('_call')) return [{ type: 'assistant' }];
  if (item.role !== 'user') return [];
  return partsOf(item.content)
    .filter((text) => text && !NOT_A_PROMPT.test(text))
    .map((text) => ({ type: 'prompt', text }));
}

/** A tool whose input is a string is a free-form one. */
function call(name, input) {
  const ids = { id: newId('fc'), call_id: newId('call'), name };
  return typeof input === 'string'
    ? { type: 'custom_tool_call', ...ids, input }
    : { type: 'function_call', ...ids, arguments: JSON.stringify(input) };
}

function toolCall(step) {
  if (step.run) {
    const escalation = { sandbox_permissions: 'require_escalated', justification: 'The script asks for it.' };
    return call('exec_command', { cmd: step.run, ...(step.escalate ? escalation : {}) });
  }
  if (step.write) {
    const lines = step.write.content.replace(/\n$/, '').split('\n');
    const patch = [`*** Add File: ${step.write.path}`, ...lines.map((line) => `+${line}`)];
    return call('apply_patch', ['*** Begin Patch', ...patch, '*** End Patch'].join('\n'));
  }
  if (step.mcp) {
    const { server, tool, input = {} } = step.mcp;
    return call('exec', `text(await tools.mcp__${server}__${tool}(${JSON.stringify(input)}))`);
  }
  if (step.ask) {
    const questions = step.ask.map((question, at) => ({
      id: `q${at + 1}`,
      question: question.question,
      header: question.header ?? 'Question',
      options: optionsOf(question),
    }));
    return call('request_user_input', { questions });
  }
  if (step.tool) return { ...call(step.tool.name, step.tool.input), namespace: step.tool.namespace };
  throw new Error(`Not a step: ${JSON.stringify(step)}`);
}

async function* messageEvents(step) {
  const item = { type: 'message', role: 'assistant', id: newId('msg') };
  yield { type: 'response.output_item.added', item: { ...item, content: [] } };

  let text = '';
  for await (const delta of piecesOf(step)) {
    text += delta;
    yield { type: 'response.output_text.delta', item_id: item.id, delta };
  }
  yield { type: 'response.output_item.done', item: { ...item, content: [{ type: 'output_text', text }] } };
}

/** The OpenAI Responses API, as Codex uses it. */
export const openai = {
  name: 'openai' as const,
  keyOf: (headers) => headers.authorization?.replace(/^Bearer /, ''),
  conversationOf: (headers, body) => headers['thread-id'] ?? body.prompt_cache_key ?? '',
  historyOf: (body): HistoryItem[] => body.input.flatMap(itemsOf),

  kindOf(body, prompt) {
    if (body.text?.format?.schema?.properties?.title) return 'title';
    return prompt.includes('CONTEXT CHECKPOINT COMPACTION') ? 'compaction' : 'turn';
  },

  errorBody: (status, error) => ({
    error: { code: ERROR_CODES[status], message: `Scripted failure ${status}`, ...error },
  }),

  async *events(steps) {
    const id = newId('resp');
    yield { type: 'response.created', response: { id } };

    for (const step of steps) {
      if ('say' in step || 'stream' in step) yield* messageEvents(step);
      else if (step.plan) yield* messageEvents({ say: `<proposed_plan>\n${step.plan}\n</proposed_plan>` });
      else yield { type: 'response.output_item.done', item: toolCall(step) };
    }

    const usage = { input_tokens: 1200, output_tokens: 30, total_tokens: 1230 };
    yield { type: 'response.completed', response: { id, usage } };
  },
};
