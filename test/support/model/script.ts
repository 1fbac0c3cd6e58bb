/** Holds a stream half way. `reached` settles when the stream waits at it. */
export function gate() {
  let open: () => void;
  let reach: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const reached = new Promise<void>((resolve) => {
    reach = resolve;
  });
  return {
    reached,
    open: () => open(),
    pass() {
      reach();
      return opened;
    },
  };
}

export type Gate = ReturnType<typeof gate>;

export interface ScriptedQuestion {
  question: string;
  header?: string;
  options: (string | { label: string; description?: string })[];
  multiple?: boolean;
}

export type Step =
  | { say: string }
  | { stream: string[]; gate?: Gate }
  | { run: string; escalate?: boolean }
  | { write: { path: string; content: string } }
  | { ask: ScriptedQuestion[] }
  | { plan: string }
  | { mcp: { server: string; tool: string; input?: object } }
  | { tool: { name: string; input: unknown; namespace?: string } }
  | { fail: number; error?: object };

/** A conversation as either provider sends it, without what the CLI adds of its own. */
export type HistoryItem =
  | { type: 'prompt'; text: string }
  | { type: 'assistant' }
  | { type: 'result'; id: string; text: string; isError: boolean };

export interface ModelRequest {
  provider: 'anthropic' | 'openai';
  kind: 'turn' | 'title' | 'compaction';
  conversation: string;
  model: string;
  /** The newest user prompt. */
  prompt: string;
  prompts: string[];
  /** The results of tool calls since the newest prompt. */
  toolResults: { id: string; text: string; isError: boolean }[];
  body;
}

export type Response = Step | Step[] | ((request: ModelRequest) => Step | Step[] | Promise<Step | Step[]>);

export interface Rule {
  match: string | RegExp;
  responses: Response[];
}

/** The steps that answer a request. They follow from its history alone, so a retry gets the same. */
export async function stepsFor(
  rules: Rule[],
  request: ModelRequest,
  history: HistoryItem[],
  titles: Map<string, string>,
): Promise<Step[]> {
  if (request.kind === 'title') {
    const [, title = ''] = [...titles].find(([words]) => request.prompt.includes(words)) ?? [];
    return [{ say: JSON.stringify({ title }) }];
  }
  if (request.kind === 'compaction') return [{ say: '<summary>A scripted summary.</summary>' }];

  const rule = rules.findLast(({ match }) =>
    typeof match === 'string' ? request.prompt.includes(match) : request.prompt.search(match) >= 0,
  );
  if (!rule) return [{ say: `You said: ${request.prompt}` }];

  const turn = sinceNewestPrompt(history);
  const callsAnswered = turn.filter((item, at) => item.type === 'result' && turn[at - 1]?.type !== 'result');
  const response = rule.responses[callsAnswered.length] ?? { say: 'Done.' };
  return [typeof response === 'function' ? await response(request) : response].flat();
}

export function sinceNewestPrompt(history: HistoryItem[]) {
  return history.slice(history.findLastIndex((item) => item.type === 'prompt') + 1);
}

/** The pieces of a text step. A gate holds back the second half. */
export async function* piecesOf(step) {
  const pieces = step.stream ?? [step.say];
  const half = Math.ceil(pieces.length / 2);
  yield* pieces.slice(0, half);
  await step.gate?.pass();
  yield* pieces.slice(half);
}

export function optionsOf(question: ScriptedQuestion) {
  return question.options
    .map((option) => (typeof option === 'string' ? { label: option } : option))
    .map((option) => ({ description: option.label, ...option }));
}
