import { expect, test } from 'vitest';
import { confirmationNote, requestNote } from '../../src/front-ends/personal/notes.js';
import { replyPieces } from '../../src/front-ends/personal/wording.js';

test('an endless answer is cut, says so, and is confirmed as it would be sent', () => {
  const answer = 'word '.repeat(100_000);
  const sent = replyPieces(answer, false).join(' ');
  expect(sent.length).toBeLessThan(100_100);
  expect(sent).toMatch(/too long to send\)$/);
  expect(
    confirmationNote({ sender: 'U1', scope: 'dm', text: 'Hi', answer }, 'c1').includes(`\n${sent}\n\`\`\``),
  ).toBe(true);
});

test('a command whose end lies behind a long blank gets no code', () => {
  for (const blanks of [15_000, 50_000]) {
    const request = { type: 'approval', title: 'Run', detail: `ls${' '.repeat(blanks)}; rm x` };
    expect(requestNote(request, 's', expect.unreachable)).toContain('too long to show');
  }
});
