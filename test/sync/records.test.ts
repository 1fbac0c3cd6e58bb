import { describe, expect, it } from 'vitest';
import { claudeLocal } from '../../src/runtimes/claude/local.js';
import { codexLocal } from '../../src/runtimes/codex/local.js';

const timestamp = '2026-01-01T10:00:00.000Z';

function promptsIn(local, records) {
  let memory: unknown;
  return records.flatMap((record) => {
    const reading = local.read(record, memory);
    memory = reading?.memory ?? memory;
    return reading?.events.map(({ text }) => text) ?? [];
  });
}

describe("Claude Code's transcripts", () => {
  const prompts = (more) =>
    promptsIn(claudeLocal, [
      { type: 'user', uuid: 'u1', timestamp, cwd: '/repo', message: { content: 'hello' }, ...more },
    ]);

  it.each([{ isSidechain: true }, { isMeta: true }, { entrypoint: 'sdk-ts' }])(
    'show a prompt, but not with %j',
    (mark) => expect([prompts({}), prompts(mark)]).toEqual([['hello'], []]),
  );

  it("are not looked for in subagents' folders or files", () => {
    expect(claudeLocal.mayHold(['-repo'], ['/repo'])).toBe(true);
    expect(claudeLocal.mayHold(['-repo', 'subagents'], ['/repo'])).toBe(false);
    expect(claudeLocal.idOf('agent-a1b2c3.jsonl')).toBeUndefined();
  });
});

describe("Codex's transcripts", () => {
  const item = { type: 'UserMessage', id: 'i1', content: [{ type: 'text', text: 'hello' }] };
  const prompts = (more) =>
    promptsIn(codexLocal, [
      { type: 'session_meta', timestamp, payload: { id: 't1', cwd: '/repo', source: 'cli', ...more } },
      { type: 'event_msg', timestamp, payload: { type: 'item_completed', turn_id: 't2', item } },
    ]);

  it.each([
    ['a subagent', { source: { subagent: 'review' } }],
    ['a title thread', { thread_source: 'thread_title' }],
  ])("show the user's prompt, and not that of %s", (_what, mark) =>
    expect([prompts({}), prompts(mark)]).toEqual([['hello'], []]),
  );
});
